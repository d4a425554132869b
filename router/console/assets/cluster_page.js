import { cluster as loadCluster } from "./api.js";
import { ChangeLog, stateTones } from "./cluster_changes.js";
import { h, update } from "./dom.js";
import { counted, whole } from "./format.js";
import { Refresher } from "./refresher.js";
import { badge, card, figure, heading, Problem, table } from "./widgets.js";

/** @import { Cluster, ClusterNode, Shard } from "./api.js" */

// Well under the two seconds that a failover takes.
const refreshMs = 400;
const markedMs = 10_000;

/** What a node is to a shard, by the class of its square. */
const roles = {
  leader: "leader",
  promoted: "new leader",
  follower: "in sync",
  joining: "due a copy",
  none: "no copy",
};

/** @param {ClusterNode} node */
const runs = (node) => stateTones[node.state] !== "bad";

/** Empty for a node that answers. @param {ClusterNode} node */
function silence(node) {
  if (runs(node) || node.age_ms === undefined) return "";
  if (node.age_ms === null) return "Has never answered this router";
  return `Last answered ${whole(node.age_ms / 1000)} s ago`;
}

/** @param {ClusterNode} node @param {Cluster} cluster @param {(shard: Shard) => boolean} hasNewLeader */
function nodeCard(node, cluster, hasNewLeader) {
  const due = new Set(
    cluster.moves.filter((move) => move.joining.includes(node.name)).map((move) => move.shard),
  );
  /** @param {Shard} shard @returns {keyof roles} */
  const roleIn = (shard) => {
    if (shard.leader === node.name) return hasNewLeader(shard) ? "promoted" : "leader";
    return shard.in_sync.includes(node.name) ? "follower" : due.has(shard.id) ? "joining" : "none";
  };
  const leads = cluster.shards.filter((shard) => shard.leader === node.name).length;
  const holds = cluster.shards.filter((shard) => shard.in_sync.includes(node.name)).length;
  return h(
    "section",
    { class: runs(node) ? "card node" : "card node down", "aria-label": `Node ${node.name}` },
    h(
      "div",
      { class: "between" },
      h("h2", { class: "literal" }, node.name),
      badge(node.state, stateTones[node.state]),
    ),
    h(
      "small",
      { class: "literal" },
      [node.address, node.zone, node.drained && !runs(node) && "drained"].filter(Boolean).join(" · "),
    ),
    silence(node) && h("small", {}, silence(node)),
    h(
      "div",
      { class: cluster.shards.length > 128 ? "squares dense" : "squares", "aria-hidden": "true" },
      ...cluster.shards.map((shard) =>
        h("i", { class: roleIn(shard), title: `Shard ${shard.id}: ${roles[roleIn(shard)]}` }),
      ),
    ),
    h("p", {}, `Leads ${whole(leads)}, in sync on ${whole(holds)}`),
  );
}

/** @param {Cluster} cluster */
function survey(cluster) {
  const running = new Set(cluster.nodes.filter(runs).map((node) => node.name));
  /** @param {Shard} shard */
  const copies = (shard) => shard.in_sync.filter((name) => running.has(name)).length;
  return {
    running: running.size,
    serving: cluster.shards.filter(
      (shard) => shard.available ?? (running.has(shard.leader ?? "") && copies(shard) > cluster.replicas / 2),
    ).length,
    replicated: cluster.shards.filter((shard) => copies(shard) >= cluster.replicas).length,
  };
}

/** @param {Cluster} cluster @returns {[string, string]} */
function verdict(cluster) {
  const { serving, replicated } = survey(cluster);
  if (cluster.etcd_lost) return ["etcd has lost its data: run bloomery cluster recover", "bad"];
  if (cluster.healthy) return ["Healthy", "good"];
  const etcdAway = cluster.etcd?.reachable === false;
  if (cluster.shards.length === 0 && etcdAway) return ["Unknown: etcd does not answer", "bad"];
  if (cluster.shards.length === 0) return ["Waiting for nodes to join", "warn"];
  if (serving < cluster.shards.length)
    return [`${counted(cluster.shards.length - serving, "shard")} not serving`, "bad"];
  if (etcdAway) return ["etcd does not answer", "warn"];
  if (cluster.etcd?.alarms.length) return [`etcd has the alarm ${cluster.etcd.alarms.join(", ")}`, "bad"];
  return [
    replicated === cluster.shards.length && cluster.moves.length > 0 ? "Rebalancing" : "Degraded",
    "warn",
  ];
}

/** @param {Cluster} cluster */
function figuresOf(cluster) {
  const { running, serving, replicated } = survey(cluster);
  /** @param {string} label @param {number} part @param {number} all @param {string} note */
  const share = (label, part, all, note) =>
    figure(label, `${whole(part)} of ${whole(all)}`, h("small", {}, note));
  return [
    share("Nodes", running, cluster.nodes.length, "that answer"),
    share("Shards serving", serving, cluster.shards.length, "with a leader and a majority"),
    share(
      "Fully replicated",
      replicated,
      cluster.shards.length,
      `on ${counted(cluster.replicas, "node")} each`,
    ),
    figure("Shards unsettled", whole(cluster.moves.length), h("small", {}, "due to gain or lose a copy")),
  ];
}

/** @param {Shard} shard */
function shardRow({ id, epoch, leader, in_sync: inSync }) {
  return h(
    "tr",
    {},
    ...[id, epoch, leader ?? "none", inSync.join(", ")].map((value) => h("td", {}, `${value}`)),
  );
}

/** @type {import("./main.js").Page} */
export function clusterPage(_query, closed) {
  /** @type {Cluster | undefined} */
  let shown;
  /** @type {Map<number, number>} */
  const leaderChangedAt = new Map();
  /** @param {Shard} shard */
  const hasNewLeader = (shard) => performance.now() - (leaderChangedAt.get(shard.id) ?? -Infinity) < markedMs;
  let drawn = "";

  const problem = new Problem();
  const health = h("span", { role: "status" });
  const figures = h("dl", { class: "figures" });
  const problems = h("div", { class: "problem", role: "status" });
  const nodes = h("div", { class: "nodes" });
  const changes = new ChangeLog();
  const shardRows = h("tbody");
  const legend = h(
    "p",
    { class: "legend" },
    "A square is a shard:",
    ...Object.entries(roles).map(([role, words]) => h("span", {}, h("i", { class: role }), words)),
  );
  const live = h("div", { class: "stack" }, problems, figures, nodes, legend);

  /** @param {Cluster} before @param {Cluster} after */
  function noteChanges(before, after) {
    for (const shard of after.shards) {
      const oldLeader = before.shards.at(shard.id)?.leader;
      if (oldLeader && oldLeader !== shard.leader) leaderChangedAt.set(shard.id, performance.now());
    }
    changes.note(before, after);
  }

  /** @param {Cluster} cluster */
  function draw(cluster) {
    // A large cluster has tens of thousands of squares, and seldom changes.
    const picture = JSON.stringify(
      [cluster, cluster.shards.map(hasNewLeader), cluster.nodes.map(silence)],
      (key, value) => (key === "age_ms" ? undefined : value),
    );
    if (picture === drawn) return;
    drawn = picture;
    const byName = cluster.nodes.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    update(problems, ...(cluster.problems ?? []).map((sentence) => h("div", {}, sentence)));
    update(figures, ...figuresOf(cluster));
    update(nodes, ...byName.map((node) => nodeCard(node, cluster, hasNewLeader)));
    update(shardRows, ...cluster.shards.map(shardRow));
  }

  new Refresher({ closed, problem, everyMs: refreshMs }, async (signal) => {
    const cluster = await loadCluster(signal).catch((error) => {
      if (signal.aborted) throw error;
      live.classList.add("stale");
      update(health, badge("Unknown", "plain"));
      throw error;
    });
    live.classList.remove("stale");
    update(health, badge(...verdict(cluster)));
    if (shown) noteChanges(shown, cluster);
    shown = cluster;
    draw(cluster);
  });

  return [
    heading("Cluster", health),
    problem.element,
    live,
    card(
      "Changes since you opened this page",
      h("div", { role: "log", class: "scroll", tabindex: 0 }, changes.element),
    ),
    h(
      "details",
      { class: "card" },
      h("summary", {}, "Every shard"),
      table(["Shard", "Epoch", "Leader", "In sync"], shardRows),
    ),
  ];
}
