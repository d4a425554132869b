#include "node/state_machine/evictor.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace bloomery::node {
namespace {

constexpr std::size_t sampled_at_once = 512;
constexpr std::size_t samples_per_tick = 16;

// What leaves is hashed first, and the thread must not miss a heartbeat.
constexpr std::uint64_t evicted_bytes_per_tick = 64 * limits::mib;

struct Victim {
  ShardCache* cache = nullptr;
  EvictionCandidate candidate;
};

std::uint64_t over(const MemoryBudget& memory, std::uint64_t mark) {
  const std::uint64_t needed = memory.used() + memory.total(MemoryBudget::Tally::demanded);
  return needed - std::min(needed, mark);
}

std::uint64_t surplus(const ThreadContext& context) {
  const std::uint64_t ceiling = context.memory.filter_ceiling();
  return over(context.memory, std::min(context.tuning.resident_bytes,
                                       ceiling - std::min(ceiling / 8, context.tuning.headroom_bytes)));
}

// The older half of a sample, oldest first.
std::vector<Victim> pick(std::span<ShardCache* const> shards) {
  std::vector<Victim> victims;
  for (ShardCache* cache : shards) {
    for (EvictionCandidate& candidate : cache->shard.state.sample(sampled_at_once / shards.size() + 1)) {
      victims.push_back({cache, std::move(candidate)});
    }
  }
  std::ranges::stable_sort(victims, {}, [](const Victim& victim) { return victim.candidate.used_at; });
  if (victims.size() >= sampled_at_once / 2) victims.resize(victims.size() / 2);
  return victims;
}

void evict_from(ShardCache& cache, const CacheKey& key, CacheCounts& counts) {
  cache.shard.evict(key);
  ++(std::holds_alternative<FilterId>(key) ? counts.filters_evicted : counts.names_evicted);
}

// They take no part of the budget, but they are slow, and take space on the disk.
void evict_borrowed(ThreadContext& context, ShardCache& cache) {
  for (const EvictionCandidate& candidate : cache.shard.state.sample(sampled_at_once)) {
    if (!candidate.borrowed || context.time.since(candidate.used_at) <= 10 * context.tuning.idle) continue;
    if (candidate.changed) return cache.checkpoints.hurry();
    if (cache.checkpoints.settled()) return evict_from(cache, candidate.key, context.cache);
  }
}

}  // namespace

bool memory_is_tight(const ThreadContext& context) {
  return surplus(context) > 0 ||
         (context.time.heartbeat_due() && context.memory.total(MemoryBudget::Tally::borrowed) > 0);
}

void make_room(ThreadContext& context, std::span<ShardCache* const> shards) {
  for (ShardCache* cache : shards) {
    if (context.time.heartbeat_due() && cache->shard.state.partitions().usage().borrowed_bytes() > 0)
      evict_borrowed(context, *cache);
  }
  if (surplus(context) == 0) return;

  const MemoryBudget& memory = context.memory;
  const bool full = over(memory, memory.filter_ceiling()) > 0;
  std::uint64_t saving_bytes = 0;  // can leave once their checkpoints are synced

  const auto is_small = [&context](const EvictionCandidate& candidate) {
    return candidate.bytes <= context.tuning.small_filter_bytes;
  };

  // A large filter is dear to fetch again, so one that is in use goes only for somebody who waits.
  const auto may_go = [&](const EvictionCandidate& candidate) {
    const Duration idle = context.time.since(candidate.used_at);
    if (is_small(candidate)) return idle > (full ? Duration{} : context.tuning.idle);
    const bool awaited = (memory.total(MemoryBudget::Tally::demanded) > 0 || memory.exhausted()) &&
                         over(memory, memory.filter_ceiling()) > saving_bytes;
    return idle > (awaited ? timing::heartbeat : 10 * context.tuning.idle);
  };

  // A round has a fixed cost that dwarfs a small filter's, so those wait until many can share it, or nothing
  // else can go. Rounds that begin together also share their syncs.
  std::vector<ShardCache*> unsaved;  // once for each small victim that has changed
  const auto save_small_victims = [&unsaved] {
    for (ShardCache* cache : unsaved) cache->checkpoints.hurry();
  };

  std::uint64_t evicted_bytes = 0;
  bool freed = true;
  for (std::size_t samples = 0; samples < samples_per_tick && std::exchange(freed, false); ++samples) {
    const std::vector<Victim> victims = pick(shards);
    unsaved.clear();
    for (const auto& [cache, candidate] : victims) {
      if (candidate.changed && is_small(candidate) && may_go(candidate)) unsaved.push_back(cache);
    }
    if (unsaved.size() >= victims.size() / 4) save_small_victims();
    for (const auto& [cache, candidate] : victims) {
      if (surplus(context) == 0 || evicted_bytes >= evicted_bytes_per_tick) return;
      if (!may_go(candidate)) continue;
      if (!candidate.changed && cache->checkpoints.settled()) {
        evict_from(*cache, candidate.key, context.cache);
        evicted_bytes += candidate.bytes;
        freed = true;
      } else if (saving_bytes < surplus(context)) {
        saving_bytes += candidate.bytes;
        if (candidate.changed && !is_small(candidate)) cache->checkpoints.hurry();
      }
    }
  }
  if (surplus(context) > 0) save_small_victims();
}

}  // namespace bloomery::node
