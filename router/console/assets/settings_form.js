import { fill, h } from "./dom.js";
import { filterTypes, layoutChoices, layoutOf, settings } from "./filter_types.js";
import { field } from "./widgets.js";

/** @import { Settings } from "./api.js" */
/** @import { Setting } from "./filter_types.js" */

/**
 * Takes 1e6, 1,000,000 and 1 000 000, and a unit such as that of 0.1% or 7d. A decimal comma is refused, not read as a group.
 * @param {string} text @param {Setting} setting
 */
export function parseNumber(text, { label, hint, units = {} }) {
  const unit = Object.keys(units).find((name) => text.toLowerCase().endsWith(name));
  const digits = (unit ? text.slice(0, -unit.length) : text).trim();
  const isGrouped = /^[1-9]\d{0,2}([,_\s]\d{3})+$/.test(digits);
  const number = Number(isGrouped ? digits.replace(/\D/g, "") : digits);
  if (digits === "" || !Number.isFinite(number)) {
    throw new Error(
      `${label} is "${text}", which is not a number${text.includes(",") ? " (decimals take a point)" : ""}. ${hint}.`,
    );
  }
  if (unit === "m" && text.endsWith("M"))
    throw new Error(
      `${label} is "${text}", which is ambiguous. Write minutes as in 6min, and months in days.`,
    );
  // Rounded, so that 0.07% is the 0.0007 that a script would send.
  return unit ? Number((number * units[unit]).toPrecision(12)) : number;
}

/** The choice of a type and a layout, and a field for each setting that bears on them. */
export class SettingsForm {
  element = h("div", { class: "fields" });
  #type = h(
    "select",
    {
      onchange: () => {
        this.#offerLayouts();
        this.#draw();
      },
    },
    ...Object.keys(filterTypes).map((name) => h("option", {}, name)),
  );
  #layout = h("select", { onchange: () => this.#draw() });
  /** @type {Record<string, HTMLInputElement>} */
  #inputs = {};
  #forPlan;

  /** @param {{forPlan?: boolean, initial?: Settings}} options */
  constructor({ forPlan = false, initial = {} }) {
    this.#forPlan = forPlan;
    if (initial.type) this.#type.value = `${initial.type}`;
    this.#offerLayouts();
    if (initial.layout) this.#layout.value = `${initial.layout}`;
    for (const [name, setting] of Object.entries(settings)) {
      const value = initial[name] ?? setting.initial;
      this.#inputs[name] =
        typeof value === "boolean"
          ? h("input", { type: "checkbox", checked: value })
          : h("input", { value, placeholder: setting.placeholder, autocomplete: "off" });
    }
    this.#draw();
  }

  get layout() {
    return layoutOf({ type: this.#type.value, layout: this.#layout.value || undefined });
  }

  /** Throws if a field holds no number. @returns {Settings} */
  read() {
    /** @type {Settings} */
    const values = { type: this.#type.value };
    // The server picks the default, since a cluster in the middle of an upgrade has an older one.
    if (this.#layout.selectedIndex > 0) values.layout = this.#layout.value;
    for (const name of this.#names()) {
      const input = this.#inputs[name];
      if (input.type === "checkbox") values[name] = input.checked;
      else if (input.value.trim()) values[name] = parseNumber(input.value.trim(), settings[name]);
    }
    return values;
  }

  #names() {
    return [...this.layout.settings, "ttl_seconds"].filter(
      (name) => !(this.#forPlan && settings[name].unplanned),
    );
  }

  #offerLayouts() {
    fill(this.#layout, ...layoutChoices(this.#type.value).map((name) => h("option", {}, name)));
  }

  #draw() {
    const focused = [this.#type, this.#layout].find((select) => select === document.activeElement);
    fill(
      this.element,
      field("Type", this.#type, filterTypes[this.#type.value].about),
      this.#layout.value && field("Layout", this.#layout, this.layout.about),
      ...this.#names().map((name) => field(settings[name].label, this.#inputs[name], settings[name].hint)),
    );
    focused?.focus();
  }
}
