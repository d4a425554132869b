#include "node/serving/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "node/serving/admission.hpp"

namespace bloomery::node {
namespace {

constexpr ShardTime unlogged_between_sweeps = 2s;
constexpr ShardTime least_unlogged = 1s;
constexpr ShardTime most_unlogged = 60s;
constexpr std::size_t entries_at_once = 256;
constexpr std::size_t rotations_at_once = 256;
constexpr std::size_t woken_at_once = 64;

// When time alone will next call for an entry; max() if it never will.
ShardTime next_due(const ShardState& state) {
  const auto soonest = [](const auto& dues) { return dues.empty() ? ShardTime::max() : dues.begin()->first; };
  return std::min({soonest(state.catalog().expiries()), soonest(state.partitions().usage().rotations()),
                   state.schedule().next_due()});
}

// What its next rotation takes beyond the memory of the layer that it replaces.
std::uint64_t bytes_to_rotate(const Partition& partition) {
  if (!partition.transition() || !partition.has_bits()) return 0;
  const std::uint64_t next = partition.next_first_layer().bytes();
  return next - std::min(next, partition.state->layers().front().geometry.bytes());
}

}  // namespace

// Replies and claims are forgotten only as logged time passes. And time that is not logged is lost with its
// leader, so each term, however short, logs most of its length (R3).
ShardTime Scheduler::next_logging_of_time(ShardTime now) const {
  const ShardState& state = shard_.state();
  ShardTime next = state.needs_sweeps() ? state.time() + unlogged_between_sweeps : ShardTime::max();
  if (next_due(state) != ShardTime::max())
    next = std::min(next, state.time() + std::clamp((now - started_) / 8, least_unlogged, most_unlogged));
  return next;
}

void Scheduler::on_tick() {
  if (shard_.state().applied().index != shard_.replica.log().last().index || leader_.shortage()) return;
  const ShardTime now = leader_.time();
  if (now >= next_logging_of_time(now)) proposer_.propose(command::NoOp{}, [](const Response&) {});
}

Duration Scheduler::idle_for() const {
  const ShardTime now = leader_.time();
  return std::min({next_due(shard_.state()), next_logging_of_time(now), now + timing::longest_idle}) - now;
}

void Scheduler::advance() {
  const ShardTime due = next_due(shard_.state());
  if (due == ShardTime::max()) return;
  const ShardTime now = leader_.time();
  if (now < due || !leader_.serves()) return;
  if (expiring_ == 0 && !rotating_ && !reviewer_.behind()) wake(now);
  if (expiring_ == 0 && reviewer_.ready()) expire(now);
  if (!rotating_) rotate(now);
}

// What is cold and due comes back, and is then due like the rest.
void Scheduler::wake(ShardTime now) {
  const Schedule& schedule = shard_.state().schedule();
  if (schedule.next_due() > now) return;
  if (schedule.items().empty()) return shard_.machine.cache().fetcher.want_schedule();
  CacheKeys keys;
  for (const auto& [due, key] : schedule.items()) {
    if (due > now || keys.size() == woken_at_once) break;
    keys.push_back(key);
  }
  shard_.machine.cache().fetcher.want(keys);
}

void Scheduler::expire(ShardTime now) {
  const Catalog& catalog = shard_.state().catalog();
  std::vector<Descriptor> perhaps_idle;
  for (const auto& [due, name] : catalog.expiries()) {
    if (due > now || expiring_ + perhaps_idle.size() == entries_at_once) break;
    CatalogEntry entry = catalog.resident().find(name)->entry();
    if (entry.ends().value_or(ShardTime::max()) > now) {
      perhaps_idle.push_back(std::move(entry.descriptor));
      continue;
    }
    ++expiring_;
    proposer_.propose(command::Expire{std::string{name}}, [this](const Response&) { --expiring_; });
  }
  if (!perhaps_idle.empty()) reviewer_.review(perhaps_idle);
}

void Scheduler::rotate(ShardTime now) {
  command::Rotate rotate;
  std::uint64_t bytes = 0;
  for (const auto& [due, partition] : shard_.state().partitions().usage().rotations()) {
    if (due > now || rotate.partitions.size() == rotations_at_once) break;
    const Partition& held = *shard_.state().partitions().find(partition);
    const std::uint64_t more = bytes_to_rotate(held);
    if (more > shard_.context.memory.limit() / 4096) {
      if (rotate.partitions.empty()) return rotate_to_larger(partition, more);
      break;
    }
    rotate.partitions.push_back(partition);
    // Every replica must have all of them in memory at once.
    bytes += held.footprint() + more;
    if (bytes > shard_.context.memory.limit() / 64) break;
  }
  if (rotate.partitions.empty()) return;
  rotating_ = true;
  proposer_.propose(std::move(rotate), [this](const Response&) { rotating_ = false; });
}

// Old keys must leave even if there is no memory, and the rate must hold (R2). So capacity gives way.
void Scheduler::rotate_to_larger(PartitionId id, std::uint64_t bytes) {
  const Partition& partition = *shard_.state().partitions().find(id);
  const filter::LayerGeometry wanted = partition.next_first_layer();
  rotating_ = true;
  proposer_.propose_with_memory(
      command::Rotate{{id}}, bytes, extent_of(shard_, id, bytes), timing::room_wait,
      [this, id, goal = partition.goal, wanted, room = wanted.bytes() - bytes](const Response& response) {
        rotating_ = std::holds_alternative<Error>(response);
        if (!rotating_) return;
        proposer_.propose(command::Rotate{{id}, filter::smaller_first_layer(goal, wanted, room)},
                          [this](const Response&) { rotating_ = false; });
      });
}

}  // namespace bloomery::node
