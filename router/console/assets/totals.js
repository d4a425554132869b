import { dropFilters, totalUsage } from "./api.js";
import { h, update } from "./dom.js";
import { counted, size, whole } from "./format.js";
import { figure, form, openDialog, Problem } from "./widgets.js";

/** @import { Usage } from "./api.js" */

/** @param {Usage | undefined} usage @param {string} unknown what stands in place of a figure without it */
function figuresOf(usage, unknown) {
  return [
    figure("Filters", usage ? whole(usage.filters) : unknown, null),
    figure("Keys", usage ? whole(usage.count) : unknown, null),
    figure("Memory", usage ? size(usage.bytes) : unknown, h("small", {}, "if all are loaded")),
    figure(
      "Checks",
      usage ? whole(usage.checks) : unknown,
      h("small", {}, usage ? counted(usage.hits, "hit") : unknown),
    ),
  ];
}

/** The totals of the filters under a prefix, and the way to drop them all. */
export class Totals {
  #prefix = "";
  #figures = h("dl", { class: "figures" });
  #note = h("small", { class: "literal" });
  #news = h("p", { class: "problem news", role: "status" });
  #drop = h("button", { class: "danger" }, "Drop all…");
  #recount;

  /** @param {AbortSignal} closed @param {() => void} recount */
  constructor(closed, recount) {
    this.#recount = recount;
    const problem = new Problem();
    // The totals on the page may be hours old, so the question has its own.
    const ask = async () => {
      const prefix = this.#prefix;
      this.#confirmDrop(prefix, await totalUsage(prefix, closed));
    };
    this.element = h(
      "section",
      { class: "stack totals", "aria-label": "Totals" },
      this.#figures,
      h(
        "div",
        { class: "between" },
        this.#note,
        h("button", { onclick: recount }, "Refresh"),
        form(problem, ask, this.#drop),
      ),
      problem.element,
      this.#news,
    );
  }

  /** Until the next `show` or `fail`. @param {string} prefix */
  expect(prefix) {
    if (prefix !== this.#prefix) update(this.#news);
    this.#prefix = prefix;
    this.#draw(undefined, "…", "Counting…");
  }

  /** @param {Usage} usage */
  show(usage) {
    const which = this.#prefix ? `Names that start with “${this.#prefix}”` : "All filters";
    this.#draw(usage, "", `${which}, as of ${new Date().toLocaleTimeString()}`);
  }

  /** @param {string} reason */
  fail(reason) {
    this.#draw(undefined, "–", `No totals: ${reason}`);
  }

  /** @param {Usage | undefined} usage @param {string} unknown @param {string} note */
  #draw(usage, unknown, note) {
    update(this.#figures, ...figuresOf(usage, unknown));
    update(this.#note, note);
    this.#drop.hidden = !this.#prefix || !usage?.filters;
  }

  /** @param {string} prefix @param {Usage} usage */
  #confirmDrop(prefix, usage) {
    const submit = async () => {
      // A drop that fails may have dropped some.
      const { dropped } = await dropFilters(prefix).finally(this.#recount);
      update(this.#news, `Dropped ${counted(dropped, "filter")}.`);
    };
    openDialog(
      { title: `Drop ${counted(usage.filters, "filter")}?`, action: "Drop all", danger: true, submit },
      h(
        "p",
        {},
        "Every filter whose name starts with “",
        h("strong", { class: "literal" }, prefix),
        `” will be gone for good, with ${counted(usage.count, "key")} in all.`,
      ),
      h("small", {}, "Templates stay, so an add under one makes its filter again."),
    );
  }
}
