import { h } from "./dom.js";
import { field } from "./widgets.js";

/** @import { TokenSettings } from "./api.js" */

const rights = {
  check: "Check keys, and describe and list filters",
  write: "Add keys, and create, change and drop filters",
  export: "Export filters",
  metrics: "Read the metrics and the cluster's state",
  admin: "Everything, also tokens and changes to the cluster",
};

const mebibyte = 2 ** 20;

/** A token's rights, prefixes and quota. */
export class TokenForm {
  /** @param {TokenSettings} initial */
  constructor({ can, prefixes, max_bytes: most }) {
    this.boxes = Object.keys(rights).map((value) =>
      h("input", { type: "checkbox", value, checked: can.includes(value) }),
    );
    this.prefixes = h(
      "textarea",
      { rows: 2, autocapitalize: "off", spellcheck: "false" },
      prefixes?.join("\n"),
    );
    this.quota = h("input", {
      type: "number",
      min: 0,
      step: "any",
      value: most === null ? "" : most / mebibyte,
    });
    const hints = Object.values(rights);
    this.element = h(
      "div",
      { class: "token-form" },
      ...this.boxes.map((box, at) => field(box.value, box, hints[at])),
      field("Prefixes", this.prefixes, "One a line, such as “shop/”. With none, it is for every name"),
      field("Quota in MiB", this.quota, "What the filters under them may take together. Empty for no limit"),
    );
  }

  /** @returns {TokenSettings} */
  read() {
    const can = this.boxes.filter((box) => box.checked).map((box) => box.value);
    if (can.length === 0) throw new Error("Tick at least one right.");
    const prefixes = this.prefixes.value.split("\n").filter((line) => line.trim() !== "");
    return {
      can,
      prefixes: prefixes.length > 0 ? prefixes : null,
      max_bytes: this.quota.value === "" ? null : Math.round(this.quota.valueAsNumber * mebibyte),
    };
  }
}
