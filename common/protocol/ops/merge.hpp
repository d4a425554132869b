#pragma once

#include "common/filter/core/merge.hpp"
#include "common/protocol/ops/pieces.hpp"

// With a piece of another filter.
namespace bloomery {

Outcome obstacle_to_merge(const auto& shard, const request::LoadPiece& load) {
  if (load.bytes_to_load(shard)) return std::nullopt;
  const auto* held = shard.partitions().find(load.filter, load.piece.partition);
  if (held == nullptr || !held->has_bits()) return response::NoPartition{};
  return make_error(
      ErrorCode::incompatible,
      "the filters have grown layers of different sizes, as one did so under a lower --max-memory; "
      "give filters that are to be merged the capacity of their union");
}

}  // namespace bloomery

namespace bloomery::command {

struct MergePiece {
  Ticket ticket;
  request::LoadPiece load;

  [[nodiscard]] bool valid() const { return load.valid(); }
  void needs(auto& need) const {
    load.needs(need);
    need.earlier_reply(ticket, {}, load.target());
  }

  // With a `range`, its partition takes no hash twice under one ticket, and may answer with a PieceFates.
  Response apply(auto& shard, std::optional<filter::HashRange> range = {}) const {
    const auto* held = shard.partitions().find(load.filter, load.piece.partition);
    const bool retired =
        held != nullptr && held->handover().retired && held->position < shard.applied().index;
    // An add that was logged just before may have grown a layer where the piece brings one.
    if (Outcome obstacle = retired ? std::nullopt : obstacle_to_merge(shard, load)) return *obstacle;
    if (ticket.deadline <= shard.time()) return response::Expired{};
    if (!held->goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
    // No patch would bring its keys to the halves.
    if (held->handover().lower_half != 0 || held->handover().sealed) return response::Busy{};
    auto attempt = shard.partitions().replies().attempt(ticket, {}, shard.time(), shard.version());
    attempt.partition = load.target();
    if (const auto had = range ? held->merged_range(attempt) : std::nullopt; had && had->overlaps(*range))
      return response::PieceFates{{{true, had}}};
    if (retired)
      return !range && held->has_taken(attempt) ? Response{response::Success{}} : response::NoPartition{};
    bool fitted = true;
    shard.partitions().alter(load.target(), shard.applied().index, [&](auto& partition) {
      fitted = partition.unite(attempt, load.piece, range);
      note_add(partition, shard);
    });
    if (fitted) return response::Success{};
    return make_error(ErrorCode::filter_full,
                      "the filter filled up during the merge, and has only some of the other's keys");
  }
};

}  // namespace bloomery::command

namespace bloomery::request {

struct PreviewMerge {
  LoadPiece load;

  using Reply = response::Gain;
  static constexpr Traits traits{leader_only, read_only, idempotent, with_pages, refused_in_loss};

  [[nodiscard]] bool valid() const { return load.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return load.weight(); }
  void needs(auto& need) const { load.needs(need); }

  Outcome serve(auto& leader) const {
    if (Outcome obstacle = obstacle_to_merge(leader.shard(), load)) return obstacle;
    const auto& partition = *leader.shard().partitions().find(load.target());
    if (!partition.goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
    return Reply{partition.state->layers(), partition.state->keys_gained(load.piece)};
  }
};

// Fails with filter_full.
struct MergePiece {
  LoadPiece load;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_pages, refused_in_loss};

  [[nodiscard]] bool valid() const { return load.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return load.weight(); }
  void needs(auto& need) const { load.needs(need); }

  Outcome serve(auto& leader) const {
    if (const auto* held = leader.shard().partitions().find(load.filter, load.piece.partition)) {
      if (held->handover().retired) return leader.propose(command::MergePiece{leader.ticket(), load});
      if (held->handover().lower_half != 0) return response::Busy{};
    }
    if (Outcome obstacle = obstacle_to_merge(leader.shard(), load)) return obstacle;
    return leader.propose(command::MergePiece{leader.ticket(), load},
                          load.bytes_to_load(leader.shard()).value(), load.target());
  }
};

}  // namespace bloomery::request
