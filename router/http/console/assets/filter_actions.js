import { exportFilter, mergeFilter, replaceFilter, setExpiry } from "./api.js";
import { openLikeDialog } from "./create_dialog.js";
import { h } from "./dom.js";
import { filterTypes, settings } from "./filter_types.js";
import { parseNumber } from "./settings_form.js";
import { card, choice, field, nameInput, openDialog } from "./widgets.js";

/** @typedef {(filter: import("./api.js").Summary, changed: () => void) => void} Action */

/** @type {Action} */
function expire({ name }, changed) {
  const setting = settings.ttl_seconds;
  const time = h("input", { placeholder: setting.placeholder, autocomplete: "off" });
  const submit = async () => {
    const text = time.value.trim();
    await setExpiry(name, text ? parseNumber(text, setting) : null);
    changed();
  };
  openDialog(
    { title: "Expiry", action: "Set", submit },
    field(setting.label, time, `${setting.hint}. Empty means never`),
  );
}

/** @type {Action} */
function merge({ name }, changed) {
  const from = nameInput();
  openDialog(
    { title: "Merge", action: "Merge", submit: () => mergeFilter(name, from.value).then(changed) },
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
function download({ name, type }) {
  const format = choice(filterTypes[type].formats);
  const submit = async () => {
    const href = URL.createObjectURL(await exportFilter(name, format.value));
    h("a", { href, download: `${name}.${format.value}` }).click();
    URL.revokeObjectURL(href);
  };
  openDialog(
    { title: "Export", action: "Download", submit },
    field("Format", format, "The browser holds the whole file; for a large filter, use bloomery export"),
  );
}

/** @param {import("./api.js").Summary} filter @param {() => void} changed */
export function filterActions(filter, changed) {
  /** @type {(label: string, action: Action) => HTMLElement} */
  const button = (label, action) => h("button", { onclick: () => action(filter, changed) }, label);
  return card(
    "Manage",
    h(
      "div",
      { class: "actions" },
      button("Expiry…", expire),
      button("New like this…", ({ name }) => openLikeDialog(name)),
      filterTypes[filter.type].merges && button("Merge…", merge),
      button("Replace…", replace),
      button("Export…", download),
    ),
  );
}
