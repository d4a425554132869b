#include "node/serving/admission.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

std::uint64_t bytes_here(const HostedShard& shard, const Extent& extent) {
  return extent.bytes_on(shard.context.self, shard.id, shard.context.view->records);
}

// What all the hashes of one origin take, with their replies, to judge by the filter's partitions in this
// shard. At least one of those must have bits.
std::uint64_t mean_origin_bytes(const ShardState& state, FilterId filter) {
  constexpr std::uint64_t whole = std::uint64_t{1} << filter::Span::max_depth;
  std::uint64_t bytes = 0;
  std::uint64_t covered = 0;
  for (const auto& [id, partition] : state.partitions().of(filter)) {
    bytes += partition.footprint();
    if (!partition.has_bits()) continue;
    bytes -= Partition::overhead_bytes;  // an Extent adds it
    covered += whole >> partition.state->layers().front().geometry.depth;
  }
  INVARIANT(covered > 0);
  return bytes * whole / covered;
}

// As after the limit was lowered.
std::optional<Error> too_large_to_serve(const HostedShard& shard, FilterId filter) {
  const ShardState& state = shard.state();
  const std::uint64_t limit = shard.context.memory.limit();
  const bool overfull = state.partitions().usage().borrowed_bytes() > 0 || state.bytes() > limit;
  if (!overfull && !shard.machine.cache().fetcher.awaits_memory()) return std::nullopt;
  if (!state.knows(filter)) return shard.machine.cache().fetcher.obstacle(filter);

  const auto held = state.partitions().of(filter);
  const auto first =
      std::ranges::find_if(held, [](const auto& partition) { return partition.second.has_bits(); });
  if (!overfull || first == held.end()) return std::nullopt;
  const std::uint64_t needed = bytes_here(shard, extent_of(shard, first->first));
  return needed > limit ? std::optional{does_not_fit(needed, limit)} : std::nullopt;
}

// Until the filters are marked a leader that came from an accepted loss takes only what marking them needs
// (R20), and until it has a majority, no client's write (R12).
std::optional<Response> refusal_after_loss(const HostedShard& shard, const request::Traits& traits) {
  const EpochHistory& history = shard.state().history();
  if (history.loss == 0 || traits.open_loss == request::allowed_in_loss) return std::nullopt;
  if (history.loss_open) {
    return make_error(
        ErrorCode::unavailable,
        "shard {} has lost keys, and its filters are not yet marked; let `bloomery cluster recover "
        "--accept-loss` finish, or run it again",
        shard.id);
  }
  if (traits.is_write() && shard.record().in_sync.size() < shard.context.view->majority())
    return response::Busy{};
  return std::nullopt;
}

std::optional<Error> damage_of(FilterId filter, const LoadedShard& shard) {
  const auto found = shard.damaged.find(filter);
  if (found == shard.damaged.end()) return std::nullopt;
  // A router that has not heard of its drop must look the name up again (R4).
  if (shard.state.partitions().of(filter).empty()) return std::nullopt;
  return make_error(ErrorCode::unavailable,
                    "{}; drop or replace this filter, or stop the server and run `bloomery repair`",
                    found->second);
}

// Those that would take no new entry are not counted, so that a full node still renews claims.
std::size_t new_claims(const Partition& partition, Hashes hashes, std::size_t keys) {
  std::vector<filter::Answer> present(keys);
  partition.state->check(hashes, present);
  const ClaimTable* claims = partition.claims();
  std::size_t count = 0;
  for (std::size_t key = 0; key < keys; ++key) {
    const bool has_entry = claims != nullptr && claims->contains(hashes[key * (hashes.size() / keys)]);
    if (!has_entry && present[key] == filter::Answer::no) ++count;
  }
  return count;
}

// The `need` of a request. What only applying it needs is fetched then.
struct RequestNeeds {
  HostedShard& shard;
  Admission& admission;

  void name(const std::string& name) const {
    if (!shard.state().catalog().touch(name)) admission.to_fetch.emplace_back(name);
  }
  void name_to_drop(const std::string& dropped) const { name(dropped); }

  void filter(FilterId id, Use use) const {
    if (use == Use::when_applied || use == Use::drop || admission.refusal) return;
    if (std::optional<Error> refusal = too_large_to_serve(shard, id)) {
      admission.refusal = *std::move(refusal);
    } else if (!(use == Use::scan ? shard.state().knows(id) : shard.state().partitions().touch(id))) {
      admission.to_fetch.emplace_back(id);
    } else if (std::optional<Error> damage =
                   use != Use::layers ? damage_of(id, shard.machine.cache().shard) : std::nullopt) {
      admission.refusal = *std::move(damage);
    }
  }

  void earlier_reply(const Ticket& ticket, Hashes hashes, PartitionId id) const {
    ShardState& state = shard.state();
    const Partition* partition = state.knows(id.filter) ? state.partitions().find(id) : nullptr;
    if (partition == nullptr || !partition->has_replies()) return;
    Attempt attempt = state.partitions().replies().attempt(ticket, hashes, state.time(), state.version());
    attempt.partition = id;
    state.partitions().replies().lacks(partition->paged_replies(), attempt, admission.to_fetch);
  }
};

}  // namespace

Admission admit(HostedShard& shard, const Request& request) {
  Admission admission{refusal_after_loss(shard, traits_of(request))};
  const RequestNeeds need{shard, admission};
  if (!admission.refusal) std::visit([&need](const auto& op) { op.needs(need); }, request);
  return admission;
}

std::vector<const Partition*> ready_partitions(HostedShard& shard, const FilterShares& keys) {
  PartitionTable& table = shard.state().partitions();
  const auto& damaged = shard.machine.cache().shard.damaged;
  std::vector<const Partition*> ready;
  ready.reserve(keys.shares.size());
  for (const FilterShares::Share& share : keys.shares) {
    const Partition* partition =
        table.touch(share.filter) ? table.find(PartitionId{share.filter, 0}) : nullptr;
    const bool is_ready = partition != nullptr && is_whole_filter(*partition, share) &&
                          !damaged.contains(share.filter) && !too_large_to_serve(shard, share.filter);
    ready.push_back(is_ready ? partition : nullptr);
  }
  return ready;
}

std::optional<Response> lack_of_space(const HostedShard& shard, const Leader& leader) {
  if (const std::optional<DiskShortage> shortage = leader.shortage()) {
    if (leader.majority_has_space()) return response::Busy{};
    return make_error(ErrorCode::out_of_disk,
                      "writes need {} bytes of disk space and {} are free; free some space", shortage->needed,
                      shortage->free);
  }
  if (shard.memory_exhausted()) {
    return make_error(
        ErrorCode::overloaded,
        "recent writes and their replies fill --max-memory; send larger batches, or try again soon");
  }
  return std::nullopt;
}

Result<MemoryBudget::Charge> room_for_claims(const HostedShard& shard, const KeyBatch& keys) {
  MemoryBudget& memory = shard.context.memory;
  const auto fits = [&memory] {
    return memory.total(MemoryBudget::Tally::claims) <= memory.claims_ceiling();
  };
  MemoryBudget::Charge room = memory.count_in(MemoryBudget::Tally::claims, keys.size() * claim_bytes);
  const bool all_fit = fits();
  std::size_t needed = 0;
  std::size_t end = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const Hashes hashes = keys.hashes_of(std::exchange(end, end + slice.keys), slice.keys);
    const Partition& partition = *shard.state().partitions().find({keys.filter.id, slice.partition});
    const std::size_t held = partition.claims() != nullptr ? partition.claims()->size() : 0;
    const bool has_room = all_fit && held + slice.keys <= limits::partition_claims;
    const std::size_t more = has_room ? slice.keys : new_claims(partition, hashes, slice.keys);
    if (more > 0 && held + more > limits::partition_claims) {
      return fail(
          ErrorCode::overloaded,
          "a partition may hold {} claims; add or release claimed keys, or wait for their leases to end",
          limits::partition_claims);
    }
    needed += more;
  }
  room.set(needed * claim_bytes);
  if (all_fit || needed == 0 || fits()) return room;
  const std::uint64_t most = memory.claims_ceiling() / claim_bytes;
  if (needed > most) {
    return fail(ErrorCode::too_large,
                "--max-memory has room for {} claims, and the batch needs {}; send smaller batches", most,
                needed);
  }
  return fail(
      ErrorCode::overloaded,
      "--max-memory has room for {} claims; add or release claimed keys, or wait for their leases to end",
      most);
}

Extent extent_of(const HostedShard& shard, PartitionId id, std::uint64_t bytes) {
  const Partition& partition = *shard.state().partitions().find(id);
  Extent extent = Extent::around(shard.id, shard.context.view->shards, id.index, partition.goal.partitions,
                                 partition.state->layers(), partition.state->bytes() + bytes);
  if (shard.context.view->version != oldest_version) extent.growing = id.filter;
  return extent;
}

std::optional<Error> too_large_to_make(const HostedShard& shard, const Extent& extent) {
  const std::uint64_t needed = bytes_here(shard, extent);
  const std::uint64_t ceiling = shard.context.memory.filter_ceiling();
  return needed > ceiling ? std::optional{out_of_memory(needed, ceiling)} : std::nullopt;
}

bool SplitGauge::is_oversized(PartitionId id) {
  const ShardState& state = shard_.state();
  const Partition* partition = state.knows(id.filter) ? state.partitions().find(id) : nullptr;
  if (partition == nullptr || partition->state->bytes() <= shard_.context.tuning.split_bytes) return false;
  const std::vector<filter::LayerState> layers = partition->state->layers();
  if (partition->handover() != Handover{} || !filter::can_split(partition->goal, layers) ||
      shard_.machine.cache().shard.damaged.contains(id.filter))
    return false;
  // Its halves lie beside it until it is retired, and must not push the rest of the filter out. It cannot
  // speak for the rest: of partitions that differ, the smallest would always seem to fit.
  if (!origin_bytes_) origin_bytes_ = mean_origin_bytes(state, id.filter);
  Extent whole = extent_of(shard_, id);
  whole.partition_bytes = *origin_bytes_ >> layers.front().geometry.depth;
  return bytes_here(shard_, whole) + partition->state->bytes() / 4 * 5 <=
         shard_.context.memory.filter_ceiling();
}

std::uint64_t room_to_grow(const HostedShard& shard, const Extent& extent) {
  // Its own replies count too when the memory is set aside.
  const std::uint64_t ceiling = shard.context.memory.filter_ceiling() / 32 * 31;
  return (ceiling - std::min(ceiling, bytes_here(shard, extent))) /
         extent.partitions_on(shard.context.self, shard.id, shard.context.view->records);
}

}  // namespace bloomery::node
