#include "tests/simulation/accidents.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "tests/simulation/directory.hpp"

namespace bloomery::sim {
namespace {

// What docs/guarantee.md allows a mark, to reach etcd.
constexpr Duration mark_window = 1500ms;

bool leaves_a_current_replica(const ClusterView& view, const std::set<NodeId>& restored) {
  return std::ranges::none_of(view.records, [&](const ShardRecord& record) {
    return std::ranges::all_of(record.in_sync, [&](NodeId id) { return restored.contains(id); });
  });
}

}  // namespace

void Accidents::play() {
  if (random_.percent(15)) {
    lose_every_log();
  } else if (cluster_.view().replicas > 2 && random_.percent(25)) {
    lose_leader_in_power_cut();
  } else if (cluster_.view().replicas > 1) {
    restore_older_copies();
  } else if (random_.percent(70)) {
    damage_sole_journal();
  } else {
    damage_sole_database();
  }
  clients_.settle();
}

void Accidents::work_for(Duration least, Duration most) {
  const Duration span = random_.between(least, most);
  clients_.run_for(span);
  world_.run_for(span);
}

void Accidents::endure() {
  work_for(2s, 3s);
  clients_.ask_for_every_key();
  world_.run_for(random_.between(500ms, 2s));
}

NodeProcess& Accidents::some_leader() {
  return cluster_.node(random_.one_of(cluster_.view().records).leader);
}

Drive::Image Accidents::copy_of(NodeProcess& node) {
  if (random_.percent(40)) return node.disk().copy();
  node.stop();
  require(world_.run_until([&] { return !node.running(); }, 10s), "{} does not stop", node.name());
  Drive::Image image = node.disk().copy();
  node.start();
  return image;
}

void Accidents::restore_older_copies() {
  std::map<NodeId, Drive::Image> copies;
  work_for(0s, 500ms);
  for (const NodeId id : cluster_.members()) {
    if (random_.percent(70)) copies[id] = copy_of(cluster_.node(id));
  }
  work_for(200ms, 2s);
  clients_.settle();
  world_.run_for(mark_window);

  std::set<NodeId> restored;
  for (const auto& [id, image] : copies) {
    restored.insert(id);
    if (!leaves_a_current_replica(cluster_.view(), restored)) restored.erase(id);
  }
  const auto down_percent = random_.one_of<std::uint64_t>({0, 50, 100, 100});
  for (const NodeId id : cluster_.members()) {
    if (restored.contains(id) || random_.percent(down_percent)) cluster_.node(id).crash();
  }
  for (const NodeId id : restored) {
    world_.trace("faults", "an older copy is restored, at {}", cluster_.node(id).name());
    cluster_.node(id).disk().restore(copies.at(id));
    cluster_.node(id).start();
  }
  if (!restored.empty())
    world_.count(restored.size() > 1 ? "accident: older copies restored" : "accident: older copy restored");
  endure();
}

// What the others had not synced is then on one disk only, and must not have been acknowledged (R6).
void Accidents::lose_leader_in_power_cut() {
  const NodeId leader = some_leader().id();
  world_.trace("faults", "the power goes, and node{} stays down", leader);
  world_.count("accident: leader lost in a power cut");
  cluster_.etcd.takes_marks = false;  // or they would keep the others from leading, whatever was acknowledged
  for (const NodeId id : cluster_.members()) {
    if (id != leader) cluster_.node(id).disk().stall(Simulation::forever, true, true);
  }
  work_for(200ms, node::timing::drop_follower);
  for (const NodeId id : cluster_.members()) {
    NodeProcess& node = cluster_.node(id);
    node.crash();
    node.disk().mend();
    if (id != leader) node.start();
  }
  cluster_.etcd.takes_marks = true;
  endure();
}

// The checkpoints stay where they are, so a node that erased its own has lost them.
void Accidents::lose_every_log() {
  world_.trace("faults", "every log is unreadable");
  world_.count("accident: every log unreadable");
  work_for(0s, 1s);
  std::map<NodeId, Drive::Image> good;
  for (const NodeId id : cluster_.members()) {
    NodeProcess& node = cluster_.node(id);
    node.crash();
    good[id] = node.disk().copy();
    node.disk().remove(Directory::log);
    node.start();
  }
  endure();
  for (const auto& [id, image] : good) {
    cluster_.node(id).crash();
    cluster_.node(id).disk().restore(image, Directory::log);
  }
}

namespace {

bool stops_only_some_shards(World& world, const Drive& drive, std::uint32_t shards) {
  Drive trial{world};
  trial.restore(drive.copy());
  node::MemoryBudget budget{limits::mib << 10U};
  const std::unique_ptr<Directory> directory = Directory::open(world, trial, {shards, 4096});
  for (ShardId shard = 0; shard < shards; ++shard) {
    if (!directory->storage().recover(shard, shards, budget).value().damage.empty()) return true;
  }
  return false;
}

}  // namespace

void Accidents::damage_sole_journal() {
  work_for(0s, 500ms);
  NodeProcess& node = some_leader();
  Drive& drive = node.disk();
  if (random_.percent(70)) {
    // Just after a write, only the record itself may show that it was synced.
    clients_.run_for(1s);
    static_cast<void>(world_.run_until([&] { return drive.has_unsynced_sectors(); }, 1s));
    world_.run_for(1ms);
  }
  const bool flips = random_.percent(50);
  // Zeros over a record that a power cut has kept out of the note are a write that never happened (R19).
  node.kill();
  if (flips && random_.percent(70)) drive.lose_power();
  const Drive::Image good = drive.copy();
  flips ? drive.flip_bit_in_file(Directory::journal) : drive.zero_sectors(Directory::journal);
  world_.trace("faults", "the only journal has {}, at {}", flips ? "a flipped bit" : "lost writes",
               node.name());
  // The other shards would take writes meanwhile, which the good copy lacks.
  if (stops_only_some_shards(world_, drive, cluster_.view().shards)) {
    world_.count("accident: an indexed record of the only journal damaged");
    return drive.restore(good, Directory::log);
  }
  const std::uint64_t set_aside = world_.tally[Directory::set_aside];
  node.start();
  endure();
  if (world_.tally[Directory::set_aside] == set_aside)
    return world_.count("accident: harmless to the only journal");
  world_.count("accident: the only journal damaged");
  node.crash();
  drive.restore(good, Directory::log);
}

void Accidents::damage_sole_database() {
  NodeProcess& node = some_leader();
  node.crash();
  const std::function<void()> undo = node.disk().flip_bit_in_database(Directory::pages);
  world_.trace("faults", "the only checkpoint has a flipped bit, at {}", node.name());
  node.start();
  if (!undo) return;
  world_.count("accident: the only checkpoint damaged");
  endure();
  node.crash();
  undo();
}

}  // namespace bloomery::sim
