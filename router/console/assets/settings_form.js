import { fill, h } from "./dom.js";
import { filterTypes, layoutChoices, layoutOf, lifetimeSettings, settings } from "./filter_types.js";
import { field } from "./widgets.js";

/** @import { Settings } from "./api.js" */
/** @import { Setting } from "./filter_types.js" */

/**
 * Takes 1e6, 1,000,000 and 1 000 000, and a unit such as that of 0.1% or 7d. A decimal comma is refused, not read as a group.
 * @param {string} text @param {Setting} setting
 */
function parseNumber(text, { label, hint, units = {} }) {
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

/** Null if the field is empty, or says "never" where that may be. @param {HTMLInputElement} input @param {Setting} setting */
export function readNumber(input, setting) {
  const text = input.value.trim();
  const isNever = setting.placeholder === "never" && text.toLowerCase() === "never";
  return text === "" || isNever ? null : parseNumber(text, setting);
}

/** As a person would type it: 30d, and not 2592000. @param {number} number @param {Setting} setting */
function typed(number, { units = {} }) {
  const fitting = Object.entries(units).filter(
    ([name, one]) => name !== "w" && (one < 1 || number % one === 0),
  );
  const [unit, one] = fitting.at(-1) ?? [];
  return one ? `${Number((number / one).toPrecision(12))}${unit}` : `${number}`;
}

/** @param {Setting} setting @param {string | number | boolean} value */
export function settingInput(setting, value) {
  if (typeof value === "boolean") return h("input", { type: "checkbox", checked: value });
  const text = typeof value === "number" ? typed(value, setting) : value;
  return h("input", { value: text, placeholder: setting.placeholder, autocomplete: "off" });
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

  /** @param {{forPlan?: boolean, initial?: Settings}} options what `initial` leaves to the server stays so */
  constructor({ forPlan = false, initial }) {
    this.#forPlan = forPlan;
    if (initial?.type) this.#type.value = `${initial.type}`;
    this.#offerLayouts();
    if (initial?.layout) this.#layout.value = `${initial.layout}`;
    for (const [name, setting] of Object.entries(settings)) {
      const mayBeEmpty = initial && this.#names().includes(name) && typeof setting.initial === "string";
      this.#inputs[name] = settingInput(setting, initial?.[name] ?? (mayBeEmpty ? "" : setting.initial));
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
      const value = input.type === "checkbox" ? input.checked : readNumber(input, settings[name]);
      if (value !== null) values[name] = value;
    }
    return values;
  }

  #names() {
    return [...this.layout.settings, ...lifetimeSettings].filter(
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
