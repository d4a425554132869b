// What the console knows about each type of filter. Its forms and pages are drawn from these tables, and the
// server alone judges the values.

/**
 * @typedef {object} Setting
 * @property {string} label
 * @property {string} hint
 * @property {string | boolean} initial a boolean makes it a checkbox; an empty text leaves it to the server
 * @property {string} [placeholder]
 * @property {boolean} [rate] whether it may be typed as a percentage
 * @property {boolean} [unplanned] whether it has no bearing on the size
 */

/** @type {Record<string, Setting>} */
export const settings = {
  capacity: { label: "Capacity", hint: "Expected keys, such as 1e6", initial: "1,000,000" },
  error_rate: { label: "Error rate", hint: "A ceiling, such as 0.001 or 0.1%", initial: "1%", rate: true },
  expansion: { label: "Expansion", hint: "Growth from one layer to the next", initial: "", placeholder: "2" },
  partitions: { label: "Partitions", hint: "Fixed for life", initial: "", placeholder: "by size" },
  seed: { label: "Seed", hint: "Of the hash", initial: "", placeholder: "random", unplanned: true },
  grow: { label: "Grow", hint: "Or else refuse keys when full", initial: true },
};

/**
 * By the name of the route. `yes` and `no` are the words and the tone for each answer.
 * @type {Record<string, {label: string, field: string, yes: [string, string], no: [string, string]}>}
 */
export const operations = {
  check: { label: "Check", field: "present", yes: ["probably present", "good"], no: ["absent", "plain"] },
  add: { label: "Add", field: "added", yes: ["added", "good"], no: ["probably there already", "plain"] },
};

/** @type {Record<string, {about: string, settings: string[], operations: string[]}>} */
export const filterTypes = {
  bloom: {
    about: "Keys stay for good",
    settings: ["capacity", "error_rate", "expansion", "partitions", "seed", "grow"],
    operations: ["check", "add"],
  },
};
