import { ApiError, describeFilter } from "./api.js";
import { h, update } from "./dom.js";
import { chosenLayout } from "./filter_types.js";
import { duration, filterLink, rate, short, since, size, whole } from "./format.js";
import { rebuildBadge } from "./rebuilds.js";
import { badge, fillBar, rateCeiling, table } from "./widgets.js";

/** @import { Description, Summary } from "./api.js" */

const columns = ["Keys", "Fill", "Error rate today", "Memory", "Checks", "Idle for"];

class Row {
  #figures = columns.map((label) => h("td", { "data-label": label }, "…"));

  /** @param {Summary} filter */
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

  /** @param {Description} filter */
  show(filter) {
    const [keys, filled, errors, memory, checks, idle] = this.#figures;
    const idleSince = filter.last_add_at ?? filter.created_at;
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
    update(checks, filter.checks === undefined ? "–" : whole(filter.checks));
    update(
      idle,
      idleSince ? since(idleSince) : "–",
      filter.idle_seconds ? h("small", {}, `of ${duration(filter.idle_seconds)}`) : null,
    );
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    try {
      this.show(await describeFilter(this.name, signal));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const [keys, filled, ...others] = this.#figures;
      for (const cell of [keys, ...others]) update(cell, "–");
      update(filled, badge(error.code.replaceAll("_", " "), "bad"));
    }
  }
}

/** The table of the list of filters. */
export class FilterRows {
  #body = h("tbody");
  /** @type {Map<string, Row>} */
  #rows = new Map();
  element = table(["Name", ...columns], this.#body);

  constructor() {
    this.element.hidden = true;
  }

  /** Gives each filter its row, in this order. @param {Summary[]} filters */
  arrange(filters) {
    const shown = this.#rows;
    this.#rows = new Map(
      filters.map((filter) => {
        const key = `${filter.id} ${filter.name}`;
        return [key, shown.get(key) ?? new Row(filter)];
      }),
    );
    for (const [key, row] of shown) if (!this.#rows.has(key)) row.element.remove();
    const rows = [...this.#rows.values()];
    // A row that is in its place is not moved, which would take the focus from it.
    rows.forEach(({ element }, index) => {
      const occupant = this.#body.children.item(index);
      if (element !== occupant) this.#body.insertBefore(element, occupant);
    });
    this.element.hidden = rows.length === 0;
    return rows;
  }
}
