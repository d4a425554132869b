import { h, update } from "./dom.js";
import { layoutOf } from "./filter_types.js";
import { percent, rate } from "./format.js";

/** @import { Child } from "./dom.js" */

let fields = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** For the name of a filter, or a prefix of names. */
export const nameInput = () =>
  h("input", { required: true, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });

/** @param {string[]} options */
export const choice = (options) => h("select", {}, ...options.map((name) => h("option", {}, name)));

/** @param {string} title @param {Child[]} beside */
export function heading(title, ...beside) {
  document.title = `${title} · Bloomery`;
  return h("div", { class: "heading" }, h("h1", { tabindex: -1 }, title), ...beside);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {string} label @param {string} value @param {Child} note */
export function figure(label, value, note) {
  return h("div", { class: "card figure" }, h("dt", {}, label), h("dd", {}, h("strong", {}, value), note));
}

/** @param {string} text @param {string} tone `good`, `warn`, `bad` or `plain` */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string[]} columns @param {HTMLElement} body */
export function table(columns, body) {
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...columns.map((name) => h("th", { scope: "col" }, name)))),
    body,
  );
}

/** @param {import("./api.js").Description} filter */
export const fillOf = (filter) => filter.fill ?? filter.count / filter.capacity;

/** @param {import("./api.js").Description} filter */
export function fillBar(filter) {
  const { count, grow } = filter;
  const isBound = layoutOf(filter).countsRepeats && count > 0;
  const share = Math.min(fillOf(filter), isBound && !grow ? 1 : Infinity);
  const tone = share < 1 ? "" : grow || isBound ? "warn" : "bad";
  return h(
    "span",
    { class: `fill ${tone}` },
    h("progress", { value: Math.min(share, 1), "aria-label": "Fill" }),
    h("span", {}, isBound && "≤\u00a0", percent(share, 2)),
  );
}

/** @param {import("./api.js").Description} filter */
export function rateCeiling(filter) {
  const wasChosen = layoutOf(filter).settings.includes("error_rate");
  return h(
    "small",
    {},
    wasChosen ? `at most ${rate(filter.error_rate_bound ?? filter.error_rate)}` : "from 64-bit hashes",
  );
}

/** Shows how the latest attempt failed, and nothing after a success. */
export class Problem {
  element = h("p", { class: "problem", role: "alert" });

  /** @param {() => Promise<unknown>} work */
  async attempt(work) {
    try {
      await work();
      update(this.element);
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      if (error.name !== "AbortError") update(this.element, error.message);
    }
  }
}

/**
 * A form that runs one submission at a time, and only one for a double click or a key that is held down.
 * @param {Problem} problem @param {(button: string) => Promise<unknown>} submit @param {Child[]} children
 */
export function form(problem, submit, ...children) {
  const element = h("form", {}, ...children);
  element.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
  });
  element.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement))
      event.preventDefault();
  });
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    await problem.attempt(() => submit(event.submitter?.getAttribute("value") ?? ""));
    element.ariaBusy = "false";
  });
  return element;
}

/**
 * A modal dialog that stays open, with the reason, if `submit` fails. A change that was sent cannot be called
 * back, so the dialog cannot be closed until it has ended. One that `onlyReads` can, which aborts the signal.
 * @param {{title: string, action: string, danger?: boolean, onlyReads?: boolean,
 *   submit: (closed: AbortSignal) => Promise<unknown>}} options
 * @param {Child[]} children
 */
export function openDialog({ title, action, danger = false, onlyReads = false, submit }, ...children) {
  const problem = new Problem();
  const closed = new AbortController();
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const note = h("small", { role: "status", hidden: true }, "Under way; it can no longer be cancelled.");

  async function run() {
    cancel.disabled = !onlyReads;
    note.hidden = onlyReads;
    try {
      await submit(closed.signal);
    } finally {
      cancel.disabled = false;
      note.hidden = true;
    }
    dialog.close();
  }

  function onclose() {
    // A browser lets a second Escape through, whatever the page says.
    if (cancel.disabled && dialog.isConnected) return dialog.showModal();
    closed.abort();
    dialog.remove();
  }

  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose, oncancel: (event) => cancel.disabled && event.preventDefault() },
    form(
      problem,
      run,
      h("h2", {}, title),
      ...children,
      problem.element,
      h(
        "div",
        { class: "actions end" },
        note,
        cancel,
        h("button", { class: danger ? "primary danger" : "primary" }, action),
      ),
    ),
  );
  // Not in the page, so that Back does not hide a change that goes on.
  document.body.append(dialog);
  dialog.showModal();
}
