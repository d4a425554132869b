import { exportFilter, mergeFilter, replaceFilter, setExpiry } from "./api.js";
import { openLikeDialog } from "./create_dialog.js";
import { h } from "./dom.js";
import { filterTypes, settings } from "./filter_types.js";
import { parseNumber } from "./settings_form.js";
import { card, choice, field, nameInput, openDialog } from "./widgets.js";

/** @typedef {(filter: import("./api.js").Summary, changed: () => void) => void} Action */

/** @type {Action} */
function expire(filter, changed) {
  const setting = settings.ttl_seconds;
  const time = h("input", { required: true, autocomplete: "off" });
  const submit = async () => {
    const text = time.value.trim();
    await setExpiry(filter, text.toLowerCase() === "never" ? null : parseNumber(text, setting));
    changed();
  };
  openDialog(
    { title: "Expiry", action: "Set", submit },
    h(
      "p",
      {},
      filter.expires_at ? `This filter expires at ${filter.expires_at}.` : "This filter has no expiry.",
    ),
    field(setting.label, time, `${setting.hint}; or the word never`),
  );
}

/** @type {Action} */
function merge(filter, changed) {
  const from = nameInput();
  openDialog(
    { title: "Merge", action: "Merge", submit: () => mergeFilter(filter, from.value).then(changed) },
    field(
      "Other filter",
      from,
      "Its keys are added to this one, and it stays. It needs the same settings and seed",
    ),
  );
}

/** @type {Action} */
function replace(filter, changed) {
  const from = nameInput();
  const submit = () => replaceFilter(filter, from.value).then(changed);
  openDialog(
    { title: "Replace this filter?", action: "Replace", danger: true, submit },
    field(
      "Other filter",
      from,
      "It takes this name and loses its own. This filter's keys will be gone for good",
    ),
  );
}

/** @type {Action} */
function download(filter) {
  const format = choice(filterTypes[filter.type].formats);
  const submit = async (/** @type {AbortSignal} */ closed) => {
    const href = URL.createObjectURL(await exportFilter(filter, format.value, closed));
    h("a", { href, download: `${filter.name}.${format.value}` }).click();
    URL.revokeObjectURL(href);
  };
  openDialog(
    { title: "Export", action: "Download", onlyReads: true, submit },
    field("Format", format, "The browser holds the whole file; for a large filter, use bloomery export"),
  );
}

/** @param {() => import("./api.js").Summary} shown as it was last seen @param {() => void} changed */
export function filterActions(shown, changed) {
  /** @type {(label: string, action: Action) => HTMLElement} */
  const button = (label, action) => h("button", { onclick: () => action(shown(), changed) }, label);
  return card(
    "Manage",
    h(
      "div",
      { class: "actions" },
      button("Expiry…", expire),
      button("New like this…", ({ name }) => openLikeDialog(name)),
      filterTypes[shown().type].merges && button("Merge…", merge),
      button("Replace…", replace),
      button("Export…", download),
    ),
  );
}
