import { ApiError, describeFilter, listFilters } from "./api.js";
import { openCreateDialog, openImportDialog } from "./create_dialog.js";
import { h, update } from "./dom.js";
import { chosenLayout } from "./filter_types.js";
import { filterLink, rate, short, size, whole } from "./format.js";
import { rebuildBadge } from "./rebuilds.js";
import { Refresher } from "./refresher.js";
import { badge, fillBar, heading, Problem, rateCeiling, table } from "./widgets.js";

// Each row costs a request at every refresh.
const pageRows = 20;
const refreshMs = 3000;
const typingMs = 150;

class Row {
  #figures = ["Keys", "Fill", "Error rate today", "Memory"].map((label) =>
    h("td", { "data-label": label }, "…"),
  );

  /** @param {import("./api.js").Summary} filter */
  constructor(filter) {
    this.name = filter.name;
    const layout = chosenLayout(filter);
    this.element = h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        h("a", { href: filterLink(filter.name), class: "literal" }, filter.name),
        h("small", {}, filter.type, layout && ` · ${layout}`),
      ),
      ...this.#figures,
    );
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const [keys, filled, errors, memory] = this.#figures;
    try {
      const filter = await describeFilter(this.name, signal);
      update(
        keys,
        whole(filter.count),
        h("small", {}, `of ${short(filter.capacity)}`),
        filter.lost_keys_at && badge("may have lost keys", "bad"),
        rebuildBadge(filter),
      );
      update(filled, fillBar(filter));
      update(errors, rate(filter.estimated_error_rate), rateCeiling(filter));
      update(memory, size(filter.bytes));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      for (const cell of [keys, errors, memory]) update(cell, "–");
      update(filled, badge(error.code.replaceAll("_", " "), "bad"));
    }
  }
}

/** @type {import("./main.js").Page} */
export function filtersPage(query, closed) {
  // The last name of each page before this one. It is kept in the history, so that Back returns to the page.
  /** @type {string[]} */
  let trail = history.state?.trail ?? [];
  /** @type {string | null} */
  let nextAfter = null;
  /** @type {Map<string, Row>} */
  let rows = new Map();

  const problem = new Problem();
  const search = h("input", {
    type: "search",
    value: query.get("prefix") ?? "",
    placeholder: "Names that start with…",
    "aria-label": "Search by prefix",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => turnTo([], typingMs),
  });
  const body = h("tbody");
  const list = table(["Name", "Keys", "Fill", "Error rate today", "Memory"], body);
  const empty = h("p", { class: "empty", role: "status" }, "Loading…");
  const previous = h("button", { onclick: () => turnTo(trail.slice(0, -1)) }, "Previous");
  const next = h("button", { onclick: () => nextAfter !== null && turnTo([...trail, nextAfter]) }, "Next");
  const position = h("span", { role: "status" });
  const pager = h("div", { class: "actions end", hidden: true }, position, previous, next);

  /** @param {string[]} newTrail */
  function turnTo(newTrail, delayMs = 0) {
    trail = newTrail;
    nextAfter = null;
    next.ariaDisabled = "true";
    const prefix = search.value;
    history.replaceState({ trail }, "", prefix ? `#filters?${new URLSearchParams({ prefix })}` : "#filters");
    refresher.after(delayMs);
  }

  function whyEmpty() {
    if (trail.length > 0) return "No more filters.";
    return search.value
      ? `No filter's name starts with “${search.value}”.`
      : "No filters yet. Make one with New filter.";
  }

  const refresher = new Refresher({ closed, problem, everyMs: refreshMs }, async (signal) => {
    const page = await listFilters(
      { prefix: search.value, after: trail.at(-1) ?? "", limit: pageRows },
      signal,
    ).catch((error) => {
      if (!signal.aborted) list.classList.add("stale");
      throw error;
    });
    list.classList.remove("stale");
    const shown = rows;
    rows = new Map(
      page.filters.map((filter) => {
        const key = `${filter.id} ${filter.name}`;
        return [key, shown.get(key) ?? new Row(filter)];
      }),
    );
    // Rows that stay are not moved, which would take the focus from them.
    for (const [key, row] of shown) if (!rows.has(key)) row.element.remove();
    [...rows.values()].forEach(({ element }, index) => {
      if (!element.parentNode) body.insertBefore(element, body.children.item(index));
    });

    list.hidden = rows.size === 0;
    update(empty, rows.size === 0 && whyEmpty());
    nextAfter = page.next;
    pager.hidden = trail.length === 0 && nextAfter === null;
    previous.ariaDisabled = `${trail.length === 0}`;
    next.ariaDisabled = `${nextAfter === null}`;
    update(position, `Page ${trail.length + 1}`);
    await Promise.all([...rows.values()].map((row) => row.load(signal)));
  });

  list.hidden = true;
  return [
    heading(
      "Filters",
      search,
      h("button", { onclick: () => openImportDialog() }, "Import…"),
      h("button", { class: "primary", onclick: () => openCreateDialog() }, "New filter"),
    ),
    problem.element,
    h("div", { class: "card flush filters" }, list, empty),
    pager,
  ];
}
