import { h } from "./dom.js";
import { counted } from "./format.js";

/** @import { Cluster } from "./api.js" */
/** @typedef {{text: string, tone: string, shard?: number}} Change */

const mostLines = 100;
const mergeMs = 3000;

/** @type {Record<string, string>} */
export const stateTones = {
  up: "good",
  down: "bad",
  draining: "warn",
  drained: "plain",
  unreachable: "bad",
  refused: "bad",
};

/** @param {Cluster} before @param {Cluster} after @returns {Change[]} */
function nodeChanges(before, after) {
  const stateBefore = new Map(before.nodes.map((node) => [node.id, node.state]));
  return [
    ...before.nodes
      .filter(({ id }) => !after.nodes.some((node) => node.id === id))
      .map(({ name }) => ({ text: `${name} left the cluster`, tone: "plain" })),
    ...after.nodes
      .filter(({ id, state }) => stateBefore.get(id) !== state)
      .map(({ id, name, state }) => ({
        text: stateBefore.has(id) ? `${name} is ${state}` : `${name} joined the cluster`,
        tone: stateTones[state],
      })),
  ];
}

/** @param {Cluster} before @param {Cluster} after @returns {Generator<Change>} */
function* shardChanges(before, after) {
  for (const { id: shard, leader, in_sync: inSync } of after.shards) {
    const old = before.shards.at(shard);
    if (!old) continue;
    if (leader && old.leader && leader !== old.leader) {
      yield { text: `${leader} took over from ${old.leader}`, tone: "warn", shard };
    }
    for (const name of old.in_sync) {
      if (!inSync.includes(name)) yield { text: `${name} is no longer in sync`, tone: "warn", shard };
    }
    for (const name of inSync) {
      if (!old.in_sync.includes(name)) yield { text: `${name} caught up`, tone: "good", shard };
    }
  }
}

/** What has happened to a cluster, newest first. A change that sweeps over many shards takes one line. */
export class ChangeLog {
  element = h("ol", { class: "changes" });
  /** @type {Map<string, {shards: Set<number>, words: HTMLElement, at: number}>} */
  #sweeps = new Map();

  /** @param {Cluster} before @param {Cluster} after */
  note(before, after) {
    const now = performance.now();
    for (const [text, { at }] of this.#sweeps) if (now - at > mergeMs) this.#sweeps.delete(text);

    for (const { text, tone, shard } of [...nodeChanges(before, after), ...shardChanges(before, after)]) {
      if (shard === undefined) {
        this.#addLine(text, tone);
        continue;
      }
      const { shards, words } = this.#sweeps.get(text) ?? {
        shards: new Set(),
        words: this.#addLine(text, tone),
      };
      words.textContent = `${text} on ${counted(shards.add(shard).size, "shard")}`;
      this.#sweeps.set(text, { shards, words, at: now });
    }
    if (after.healthy && !before.healthy) {
      this.#addLine("The cluster is healthy", "good");
      this.#sweeps.clear();
    }
  }

  /** @param {string} text @param {string} tone */
  #addLine(text, tone) {
    const words = h("span", {}, text);
    this.element.prepend(
      h("li", { class: tone }, h("time", {}, new Date().toLocaleTimeString("en-GB")), words),
    );
    this.element.children.item(mostLines)?.remove();
    return words;
  }
}
