// What the console knows about each type of filter and its layouts. Its forms and pages are drawn from these
// tables, and the server alone judges the values.

import { duration, percent, whole } from "./format.js";

/**
 * @typedef {object} Setting
 * @property {string} label
 * @property {string} hint
 * @property {string | boolean} initial a boolean makes it a checkbox; an empty text leaves it to the server
 * @property {string} [placeholder]
 * @property {Record<string, number>} [units] what may follow the number, in lower case
 * @property {(value: number) => string} [format] for reading, not for editing
 * @property {boolean} [unplanned] whether it has no bearing on the size
 */

const timeUnits = { s: 1, m: 60, min: 60, h: 3600, d: 86400, w: 604800 };

/** @type {Record<string, Setting>} */
export const settings = {
  capacity: { label: "Capacity", hint: "Expected keys, such as 1e6", initial: "1,000,000", format: whole },
  error_rate: {
    label: "Error rate",
    hint: "A ceiling, such as 0.001 or 0.1%",
    initial: "1%",
    units: { "%": 0.01 },
    format: (chance) => percent(chance, 12),
  },
  expansion: { label: "Expansion", hint: "Growth from one layer to the next", initial: "", placeholder: "2" },
  partitions: {
    label: "Partitions",
    hint: "To begin with; rarely needed",
    initial: "",
    placeholder: "by size",
  },
  seed: { label: "Seed", hint: "Of the hash", initial: "", placeholder: "random", unplanned: true },
  grow: { label: "Grow", hint: "Or else refuse keys when full", initial: true },
  window_seconds: {
    label: "Window",
    hint: "How long a key stays, such as 15min or 7d",
    initial: "7d",
    units: timeUnits,
    format: duration,
  },
  ttl_seconds: {
    label: "Expires in",
    hint: "For the whole filter, such as 12h or 30d",
    initial: "",
    placeholder: "never",
    units: timeUnits,
    format: duration,
    unplanned: true,
  },
  idle_seconds: {
    label: "Idle time",
    hint: "Dropped after this long with no add, such as 30d",
    initial: "",
    placeholder: "never",
    units: timeUnits,
    format: duration,
    unplanned: true,
  },
};

/** The settings that every filter may have, whatever its type. */
export const lifetimeSettings = ["ttl_seconds", "idle_seconds"];

/** @param {string} name @param {unknown} value */
export const settingText = (name, value) => settings[name].format?.(Number(value)) ?? `${value}`;

/**
 * By the name of the route. `yes` and `no` are the words and the tone for each answer; a count is a yes
 * unless it is 0.
 * @type {Record<string, {label: string, field: string, yes: [string, string], no: [string, string]}>}
 */
export const operations = {
  check: { label: "Check", field: "present", yes: ["probably present", "good"], no: ["absent", "plain"] },
  count: { label: "Count", field: "counts", yes: ["probably present", "good"], no: ["absent", "plain"] },
  add: { label: "Add", field: "added", yes: ["added", "good"], no: ["probably there already", "plain"] },
  remove: {
    label: "Remove",
    field: "removed",
    yes: ["removed", "good"],
    no: ["absent, and left alone", "plain"],
  },
};

/**
 * @typedef {object} Layout
 * @property {string[]} settings those that bear on it, beside the `lifetimeSettings`
 * @property {string} [about] for the choice among several
 * @property {string} [caution]
 * @property {boolean} [countsRepeats] whether `count` includes repeated adds, which use no capacity
 * @property {boolean} [isTable] whether it stores a value for each distinct key, and takes memory as they come
 */

/**
 * @typedef {object} FilterType
 * @property {string} about
 * @property {Record<string, Layout>} layouts the default first, and the oldest last
 * @property {string[]} operations
 * @property {string[]} formats those of its export
 * @property {boolean} merges
 * @property {{settings: string[], effect: string}} [changes] what can change in place, beside the idle time
 */

const strayRemoves =
  "Remove only keys that were added, and only as often. Any other remove can make added keys absent.";

/** The length of the hash decides the error rate, so no setting does. @type {Layout} */
const wholeHashes = { settings: ["capacity", "partitions", "seed", "grow"], isTable: true };

/** @param {string[]} own @param {Record<string, Layout>} others @returns {Record<string, Layout>} */
function bloomLayouts(own, others = {}) {
  const names = [...own, "capacity", "error_rate", "expansion", "partitions", "seed", "grow"];
  return {
    ordered: { about: "It spreads over the shards as it grows", settings: names },
    ...others,
    scattered: { about: "The first release's; its partitions never split", settings: names },
  };
}

/** @type {Record<string, FilterType>} */
export const filterTypes = {
  bloom: {
    about: "Keys stay for good",
    layouts: bloomLayouts([], {
      redisbloom: {
        about: "Bit for bit RedisBloom's, so that it can move there; slower, and it never splits",
        settings: ["capacity", "error_rate", "expansion", "grow"],
      },
    }),
    operations: ["check", "add"],
    formats: ["bloomery"],
    merges: true,
  },
  set: {
    about: "Keys can be removed; a repeated add or remove changes nothing",
    layouts: { hashes: wholeHashes },
    operations: ["check", "add", "remove"],
    formats: ["bloomery"],
    merges: true,
  },
  counting: {
    about: "Every add is counted, and a remove undoes one",
    layouts: {
      hashes: {
        ...wholeHashes,
        about: "It grows, and removing one key leaves the others alone",
        countsRepeats: true,
      },
      fingerprints: {
        about: "The smallest; it cannot grow, and a stray remove may take another key",
        settings: ["capacity", "error_rate", "partitions", "seed"],
        caution: strayRemoves,
        isTable: true,
        countsRepeats: true,
      },
      counters: {
        about: "A counting Bloom filter; it cannot grow, and a stray remove may take other keys",
        settings: ["capacity", "error_rate", "partitions", "seed"],
        caution: `${strayRemoves} A count that reaches 15 stays there.`,
      },
    },
    operations: ["check", "count", "add", "remove"],
    formats: ["bloomery"],
    merges: true,
  },
  rolling: {
    about: "Keys leave after a window; the capacity is for one window",
    layouts: bloomLayouts(["window_seconds"]),
    operations: ["check", "add"],
    formats: ["bloomery"],
    merges: false,
    changes: {
      settings: ["window_seconds", "capacity", "error_rate"],
      effect:
        "A new window holds for the keys that are added from now on; those that are there stay for the old one " +
        "at least. A new capacity or error rate begins at the next rotation, of which a window has five.",
    },
  },
  classic: {
    about: "The textbook filter, bit for bit Guava's",
    layouts: { guava: { settings: ["capacity", "error_rate"] } },
    operations: ["check", "add"],
    formats: ["bloomery", "guava"],
    merges: true,
  },
};

/** @typedef {{type: string, layout?: string}} Kind */

/** The layouts to choose from: none if the type has only one. @param {string} type */
export function layoutChoices(type) {
  const names = Object.keys(filterTypes[type].layouts);
  return names.length > 1 ? names : [];
}

/** A router that names no layout has only the type's oldest. @param {Kind} kind */
export function layoutOf({ type, layout }) {
  const { layouts } = filterTypes[type];
  return layouts[layout ?? Object.keys(layouts).slice(-1)[0]];
}

/** Its layout, if the type has several. @param {Kind} kind */
export const chosenLayout = ({ type, layout }) => layoutChoices(type).find((name) => name === layout);
