import { counted } from "./format.js";

/** @import { Cluster } from "./api.js" */
/** @typedef {{text: string, tone: string}} Change */

/** @type {Record<string, string>} */
export const stateTones = { up: "good", down: "bad", draining: "warn", drained: "plain" };

/** @param {Cluster} before @param {Cluster} after @returns {Change[]} */
function nodeChanges(before, after) {
  const stateBefore = new Map(before.nodes.map((node) => [node.id, node.state]));
  return [
    ...before.nodes.filter(({ id }) => !after.nodes.some((node) => node.id === id))
      .map(({ name }) => ({ text: `${name} left the cluster`, tone: "plain" })),
    ...after.nodes.filter(({ id, state }) => stateBefore.get(id) !== state).map(({ id, name, state }) => ({
      text: stateBefore.has(id) ? `${name} is ${state}` : `${name} joined the cluster`,
      tone: stateTones[state],
    })),
  ];
}

/** Like changes to many shards are told once. @param {Cluster} before @param {Cluster} after */
function shardChanges(before, after) {
  /** @type {Map<string, Change & {shards: number}>} */
  const changes = new Map();
  /** @param {string} text @param {string} tone */
  const note = (text, tone) => changes.set(text, { text, tone, shards: (changes.get(text)?.shards ?? 0) + 1 });

  for (const shard of after.shards) {
    const old = before.shards.at(shard.id);
    if (!old) continue;
    if (shard.leader && old.leader && shard.leader !== old.leader) note(`${shard.leader} took over from ${old.leader}`, "warn");
    for (const name of old.in_sync) if (!shard.in_sync.includes(name)) note(`${name} is no longer in sync`, "warn");
    for (const name of shard.in_sync) if (!old.in_sync.includes(name)) note(`${name} caught up`, "good");
  }
  return [...changes.values()].map(({ text, tone, shards }) => ({ text: `${text} on ${counted(shards, "shard")}`, tone }));
}

/** What happened between two looks at a cluster. @param {Cluster} before @param {Cluster} after */
export function changesBetween(before, after) {
  const changes = [...nodeChanges(before, after), ...shardChanges(before, after)];
  if (after.healthy && !before.healthy) changes.push({ text: "The cluster is healthy", tone: "good" });
  return changes;
}
