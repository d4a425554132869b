import { ApiError, listFilters, rankFilters, totalUsage } from "./api.js";
import { openCreateDialog, openImportDialog } from "./create_dialog.js";
import { h, update } from "./dom.js";
import { FilterRows } from "./filter_rows.js";
import { listLink, whole } from "./format.js";
import { Refresher } from "./refresher.js";
import { Totals } from "./totals.js";
import { heading, Problem } from "./widgets.js";

// In name order, each row costs a request at every refresh.
const pageRows = 20;
const rankedRows = 100;
const refreshMs = 3000;
const typingMs = 150;
// Totals and a sorted list cost the server a walk over every filter under the prefix. So they wait longer for
// the next letter, and are not refreshed unasked.
const typingBeforeWalkMs = 500;

const orders = {
  "": "By name",
  bytes: "Most memory",
  count: "Most keys",
  fill: "Fullest",
  checks: "Most checked",
  idle: "Longest idle",
};

/** @type {import("./main.js").Page} */
export function filtersPage(query, closed) {
  // The last name of each page before this one. It is kept in the history, so that Back returns to the page.
  /** @type {string[]} */
  let trail = history.state?.trail ?? [];
  /** @type {string | null} */
  let nextAfter = null;

  const problem = new Problem();
  const search = h("input", {
    type: "search",
    value: query.get("prefix") ?? "",
    placeholder: "Names that start with…",
    "aria-label": "Search by prefix",
    autocapitalize: "off",
    spellcheck: "false",
    oninput() {
      turnTo([], typingMs);
      walkAfter(typingBeforeWalkMs);
    },
  });
  const sort = h(
    "select",
    {
      "aria-label": "Order",
      onchange() {
        turnTo([]);
        walkAfter(0);
      },
    },
    ...Object.entries(orders).map(([value, label]) =>
      h("option", { value, selected: value === query.get("sort") }, label),
    ),
  );
  const totals = new Totals(closed, () => {
    if (!sort.value) lister.now();
    walkAfter(0);
  });
  const rows = new FilterRows();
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
    history.replaceState({ trail }, "", listLink(search.value, sort.value));
    lister.after(delayMs);
  }

  /** @param {number} delayMs */
  function walkAfter(delayMs) {
    totals.expect(search.value);
    if (sort.value) rows.element.classList.add("stale");
    walker.after(delayMs);
  }

  function whyEmpty() {
    if (trail.length > 0) return "No more filters.";
    return search.value
      ? `No filter's name starts with “${search.value}”.`
      : "No filters yet. Make one with New filter.";
  }

  /** @param {import("./api.js").Summary[]} filters */
  function showRows(filters) {
    rows.element.classList.remove("stale");
    update(empty, filters.length === 0 && whyEmpty());
    previous.hidden = next.hidden = Boolean(sort.value);
    return rows.arrange(filters);
  }

  /** @param {AbortSignal} signal */
  async function loadPage(signal) {
    const page = await listFilters(
      { prefix: search.value, after: trail.at(-1) ?? "", limit: pageRows },
      signal,
    ).catch((error) => {
      if (!signal.aborted) rows.element.classList.add("stale");
      throw error;
    });
    nextAfter = page.next;
    pager.hidden = trail.length === 0 && nextAfter === null;
    previous.ariaDisabled = `${trail.length === 0}`;
    next.ariaDisabled = `${nextAfter === null}`;
    update(position, `Page ${trail.length + 1}`);
    await Promise.all(showRows(page.filters).map((row) => row.load(signal)));
  }

  /** @param {AbortSignal} signal */
  async function loadRanking(signal) {
    const wanted = { prefix: search.value, sort: sort.value, limit: rankedRows };
    const { filters, usage } = await rankFilters(wanted, signal);
    showRows(filters).forEach((row, index) => row.show(filters[index]));
    pager.hidden = filters.length === usage.filters;
    update(position, `The top ${whole(filters.length)} of ${whole(usage.filters)}`);
    return usage;
  }

  const lister = new Refresher({ closed, problem, everyMs: refreshMs }, async (signal) => {
    if (!sort.value) await loadPage(signal);
  });
  const walkProblem = new Problem();
  const walker = new Refresher({ closed, problem: walkProblem }, async (signal) => {
    try {
      totals.show(await (sort.value ? loadRanking(signal) : totalUsage(search.value, signal)));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // The list by name works without totals, which a cluster lacks until it is upgraded.
      if (!sort.value) return totals.fail(error.message);
      totals.fail("they come with the sorted list.");
      update(empty);
      throw error;
    }
  });

  totals.expect(search.value);
  return [
    heading(
      "Filters",
      h("button", { onclick: () => openImportDialog() }, "Import…"),
      h("button", { class: "primary", onclick: () => openCreateDialog() }, "New filter"),
    ),
    h("div", { class: "search" }, search, sort),
    totals.element,
    problem.element,
    walkProblem.element,
    h("div", { class: "card flush rows filters" }, rows.element, empty),
    pager,
  ];
}
