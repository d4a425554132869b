// What the console knows about each type of filter. Its forms and pages are drawn from these tables, and the
// server alone judges the values.

/**
 * @typedef {object} Setting
 * @property {string} label
 * @property {string} hint
 * @property {string | boolean} initial a boolean makes it a checkbox; an empty text leaves it to the server
 * @property {string} [placeholder]
 * @property {Record<string, number>} [units] what may follow the number, in lower case
 * @property {boolean} [unplanned] whether it has no bearing on the size
 */

const timeUnits = { s: 1, m: 60, min: 60, h: 3600, d: 86400, w: 604800 };

/** @type {Record<string, Setting>} */
export const settings = {
  capacity: { label: "Capacity", hint: "Expected keys, such as 1e6", initial: "1,000,000" },
  error_rate: {
    label: "Error rate",
    hint: "A ceiling, such as 0.001 or 0.1%",
    initial: "1%",
    units: { "%": 0.01 },
  },
  expansion: { label: "Expansion", hint: "Growth from one layer to the next", initial: "", placeholder: "2" },
  partitions: { label: "Partitions", hint: "Fixed for life", initial: "", placeholder: "by size" },
  seed: { label: "Seed", hint: "Of the hash", initial: "", placeholder: "random", unplanned: true },
  grow: { label: "Grow", hint: "Or else refuse keys when full", initial: true },
  window_seconds: {
    label: "Window",
    hint: "How long a key stays, such as 15min or 7d",
    initial: "7d",
    units: timeUnits,
  },
  ttl_seconds: {
    label: "Expires in",
    hint: "For the whole filter, such as 12h or 30d",
    initial: "",
    placeholder: "never",
    units: timeUnits,
    unplanned: true,
  },
};

/**
 * By the name of the route. `yes` and `no` are the words and the tone for each answer.
 * @type {Record<string, {label: string, field: string, yes: [string, string], no: [string, string]}>}
 */
export const operations = {
  check: { label: "Check", field: "present", yes: ["probably present", "good"], no: ["absent", "plain"] },
  add: { label: "Add", field: "added", yes: ["added", "good"], no: ["probably there already", "plain"] },
  remove: {
    label: "Remove",
    field: "removed",
    yes: ["removed", "good"],
    no: ["absent, and left alone", "plain"],
  },
};

/**
 * Every type also takes `ttl_seconds`. `formats` are those of its export.
 * @type {Record<string, {about: string, settings: string[], operations: string[], formats: string[],
 *   merges: boolean, caution?: string}>}
 */
export const filterTypes = {
  bloom: {
    about: "Keys stay for good",
    settings: ["capacity", "error_rate", "expansion", "partitions", "seed", "grow"],
    operations: ["check", "add"],
    formats: ["bloomery"],
    merges: true,
  },
  counting: {
    about: "Keys can be removed",
    settings: ["capacity", "error_rate", "partitions", "seed"],
    operations: ["check", "add", "remove"],
    formats: ["bloomery"],
    merges: true,
    caution: "Remove only keys that were added. Removing any other can make added keys absent.",
  },
  rolling: {
    about: "Keys leave after a window; the capacity is for one window",
    settings: ["window_seconds", "capacity", "error_rate", "expansion", "partitions", "seed", "grow"],
    operations: ["check", "add"],
    formats: ["bloomery"],
    merges: false,
  },
  classic: {
    about: "The textbook filter, bit for bit Guava's",
    settings: ["capacity", "error_rate"],
    operations: ["check", "add"],
    formats: ["bloomery", "guava"],
    merges: true,
  },
};
