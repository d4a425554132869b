import { ApiError, clusterMap, listPartitions } from "./api.js";
import { h, update } from "./dom.js";
import { counted, size, whole } from "./format.js";
import { card, Problem, table } from "./widgets.js";

/** @import { ClusterMap, Description, Partition } from "./api.js" */
/** @typedef {{partitions: number, bytes: number, count: number}} Sum */
/** @typedef {Sum & {id: number, leader: string | null, nodes: string[]}} ShardSum */

/** Shards move while a filter stays as it is. */
const idleRefreshMs = 10_000;
const shades = 4;

/** @param {Sum[]} parts @returns {Sum} */
const sum = (parts) => ({
  partitions: parts.reduce((total, part) => total + part.partitions, 0),
  bytes: parts.reduce((total, part) => total + part.bytes, 0),
  count: parts.reduce((total, part) => total + part.count, 0),
});

/** @param {Partition[]} partitions @param {ClusterMap} map @returns {ShardSum[]} */
function byShard(partitions, map) {
  /** @type {Sum[][]} */
  const parts = map.shards.map(() => []);
  for (const { shard, bytes, count } of partitions) parts[shard].push({ partitions: 1, bytes, count });
  return map.shards.map(({ id, leader, in_sync }) => ({ ...sum(parts[id]), id, leader, nodes: in_sync }));
}

/** A row for each node, in which each shard is a stripe. @param {string[]} names @param {ShardSum[]} shards */
function nodeRows(names, shards) {
  const largest = Math.max(1, ...shards.map((shard) => shard.bytes));
  return names.map((name) => {
    /** @param {ShardSum} shard */
    const holds = (shard) => shard.partitions > 0 && shard.nodes.includes(name);
    /** @param {ShardSum} shard */
    const stripe = (shard) =>
      h("i", {
        class: holds(shard) ? `shade-${Math.ceil((shades * shard.bytes) / largest) || 1}` : "none",
        title:
          holds(shard) &&
          `Shard ${shard.id}: ${counted(shard.partitions, "partition")}, ${size(shard.bytes)}`,
      });
    const held = sum(shards.filter(holds));
    return h(
      "li",
      {},
      h("strong", { class: "literal" }, name),
      h("span", { class: shards.length > 128 ? "stripes dense" : "stripes" }, ...shards.map(stripe)),
      h(
        "span",
        {},
        held.partitions ? `${counted(held.partitions, "partition")}, ${size(held.bytes)}` : "none",
      ),
    );
  });
}

/** @param {ShardSum} shard */
function shardRow({ id, leader, partitions, bytes, count }) {
  const cells = [`${id}`, leader ?? "none", whole(partitions), size(bytes), whole(count)];
  return h("tr", {}, ...cells.map((text) => h("td", {}, text)));
}

/** Where a filter lies. Its size depends on the nodes and shards, and not on the number of partitions. */
export class PartitionsCard {
  #problem = new Problem();
  #summary = h("p", { class: "tally" });
  #nodes = h("ul", { class: "placement" });
  #shards = h("tbody");
  #shown = { of: "", at: 0 };

  element = card(
    "Partitions",
    this.#problem.element,
    this.#summary,
    this.#nodes,
    h("small", {}, "Each stripe is a shard. The stronger its colour, the more of the filter it holds."),
    h(
      "details",
      {},
      h("summary", {}, "By shard"),
      h(
        "div",
        { class: "scroll", tabindex: 0 },
        table(["Shard", "Leader", "Partitions", "Memory", "Keys"], this.#shards),
      ),
    ),
  );

  constructor() {
    this.element.hidden = true;
  }

  /** @param {Description} filter @param {AbortSignal} signal */
  async refresh(filter, signal) {
    const of = [filter.id, filter.count, filter.bytes].join();
    if (of === this.#shown.of && Date.now() - this.#shown.at < idleRefreshMs) return;
    await this.#problem.attempt(async () => {
      try {
        const [{ partitions }, map] = await Promise.all([listPartitions(filter, signal), clusterMap(signal)]);
        this.#show(partitions, map);
      } catch (error) {
        // An older router lacks the route.
        if (!(error instanceof ApiError && error.code === "not_found")) throw error;
      }
      this.#shown = { of, at: Date.now() };
    });
    this.element.hidden = !this.#nodes.hasChildNodes() && !this.#problem.element.hasChildNodes();
  }

  /** @param {Partition[]} partitions @param {ClusterMap} map */
  #show(partitions, map) {
    const shards = byShard(partitions, map);
    const used = shards.filter((shard) => shard.partitions > 0);
    const nodes = new Set(used.flatMap((shard) => shard.nodes));
    update(
      this.#summary,
      `${counted(partitions.length, "partition")} in ${counted(used.length, "shard")}, on ${counted(nodes.size, "node")}.`,
    );
    const names = map.nodes.map((node) => node.name);
    update(this.#nodes, ...nodeRows(names, shards));
    update(this.#shards, ...used.map(shardRow));
  }
}
