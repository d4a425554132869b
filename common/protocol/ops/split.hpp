#pragma once

#include "common/protocol/catalog_write.hpp"

// How a partition splits (R23). The home shard decides, and the parent's leader fills the halves.
namespace bloomery::request {

// To the home shard: some partition may be too large.
struct Rebalance {
  std::string name;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    if (leader.shard().catalog().entry(name)) leader.splits().want(name);
    return Reply{};
  }
};

// To the home shard, before a request that needs the map to stay as it is. Answered once no split is under
// way, and then none begins for a moment. Safety does not rest on that.
struct HoldSplits {
  std::string name;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    leader.splits().hold(name);
    const std::optional<Intent> intent = leader.shard().catalog().intent(name);
    const bool splits = leader.splits().is_beginning(name) || (intent && is_part_of_split(intent->step));
    return splits ? Response{response::Busy{}} : Reply{};
  }
};

// From the home shard to the parent's. Success once the parent is sealed, and its halves have all that it
// has. An error other than `unavailable` ends the attempt.
struct Divide {
  FilterRef filter;
  std::uint32_t partition = 0;
  std::uint32_t lower_half = 0;
  ShardId lower_shard = 0;
  ShardId upper_shard = 0;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  [[nodiscard]] PartitionId parent() const { return {filter.id, partition}; }
  [[nodiscard]] bool valid() const { return lower_half > partition; }
  void needs(auto& need) const { need.filter(filter.id, Use::when_applied); }
  Outcome serve(auto& leader) const { return leader.divide(*this); }

  // Only the leader that logs this may fill the halves. Another could not tell which keys they lack, and
  // might write to them when they serve already.
  Response apply(auto& shard) const {
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    // A late copy of an earlier split's last step would unseal the parent.
    shard.fences().raise(home, stamp);
    const auto* held = shard.partitions().find(filter, partition);
    if (held == nullptr || !held->has_bits() || held->handover() != Handover{})
      return make_error(ErrorCode::overloaded, "the partition is gone, or an earlier leader began its split");
    shard.partitions().alter(parent(), shard.applied().index,
                             [this](auto& divided) { divided.set_handover({.lower_half = lower_half}); });
    return Reply{};
  }
};

// From the parent's leader to a half. It has a ticket, since a late repeat could undo what came after it.
struct Fill {
  FilterRef filter;
  std::uint32_t partition = 0;
  std::optional<filter::Piece> piece;
  filter::Patch patch;                 // as of the same moment
  std::optional<Duration> rotates_in;  // with the last, so that the half never rotates before its parent
  std::vector<ClaimedKey> claims;  // once the parent is sealed, each `until` the time that it has left (R26)
  UnixTime last_add_at;            // the parent's
  std::optional<filter::EarlierSettings> earlier;  // with the last, if the parent is in a transition

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_pages, refused_in_loss};

  [[nodiscard]] PartitionId half() const { return {filter.id, partition}; }
  void needs(auto& need) const { need.filter(filter.id, Use::bits); }

  [[nodiscard]] bool valid() const {
    const auto lasts = [](const ClaimedKey& claim) {
      return claim.lease != 0 && is_lease_length(claim.until);
    };
    return patch.valid() && std::ranges::all_of(claims, lasts) &&
           (!piece || (piece->valid() && piece->layers == patch.layers)) &&
           (!rotates_in || (patch.layers.front().geometry.kind().can(filter::Capability::rotate) &&
                            *rotates_in >= Duration{} && *rotates_in <= limits::span));
  }

  [[nodiscard]] std::uint64_t weight() const {
    std::uint64_t bytes = patch.hashes.size() * (sizeof(filter::KeyHash) + sizeof(std::uint32_t)) +
                          claims.size() * sizeof(ClaimedKey);
    if (!piece) return bytes;
    for (const filter::Page& page : piece->pages) bytes += page.bytes.size();
    return bytes;
  }

  // Empty if no partition here can take it.
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const auto& shard) const {
    const auto* held = shard.partitions().find(filter, partition);
    if (held == nullptr || !held->has_bits() || !held->goal.kind().can(filter::Capability::split))
      return std::nullopt;
    const auto bytes =
        piece ? held->state->bytes_to_load(*piece) : held->state->bytes_to_load({.layers = patch.layers});
    if (!bytes) return std::nullopt;
    const bool resizes = held->goal.kind().can(filter::Capability::resize);
    return *bytes + (resizes ? patch.hashes.size() * sizeof(filter::KeyHash) : 0) +
           claims.size() * claim_bytes;
  }

  Outcome serve(auto& leader) const;
};

// To the shards of partitions that have split: what they answered to a client's request (R24).
struct Recall {
  struct Share {
    std::uint32_t partition = 0;
    std::uint32_t keys = 0;
    RequestId id;  // as recall_id() gives it
  };

  FilterRef filter;
  std::vector<Share> shares;

  using Reply = response::Recalled;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return std::ranges::all_of(shares, [](const Share& share) { return share.keys <= limits::request_keys; });
  }

  void needs(auto& need) const {
    need.filter(filter.id, Use::bits);
    for (const Share& share : shares)
      need.earlier_reply({.id = share.id, .kept = true}, {}, {filter.id, share.partition});
  }

  Outcome serve(auto& leader) const {
    const auto& shard = leader.shard();
    Reply found;
    for (const Share& share : shares) {
      const auto* parent = shard.partitions().find(filter, share.partition);
      // After a loss it may be gone, and so is what it knew.
      if (parent == nullptr && shard.partitions().find({filter.id, share.partition}) == nullptr) continue;
      if (parent == nullptr) return response::NoPartition{};
      auto attempt = shard.partitions().replies().attempt({.id = share.id, .kept = true}, {}, shard.time(),
                                                          shard.version());
      attempt.partition = {filter.id, share.partition};
      if (auto answers = parent->earlier_answers(attempt, share.keys))
        found.shares.push_back({share.partition, *std::move(answers)});
    }
    return found;
  }
};

}  // namespace bloomery::request

namespace bloomery::command {

// Locks the name, unless the filter or its map has changed since the split was planned.
struct BeginSplit {
  std::string name;
  FilterRef filter;
  std::uint64_t map_version = 0;
  Split split;

  [[nodiscard]] bool valid() const { return split.status == Split::Status::under_way; }
  void needs(auto& need) const { need.name(name); }

  Response apply(auto& shard) const {
    const auto entry = shard.catalog().entry(name);
    if (!entry || entry->intent) return response::NoPartition{};
    Descriptor splitting = entry->descriptor;
    if (splitting.id != filter.id || splitting.generation != filter.generation ||
        splitting.map_version() != map_version)
      return response::NoPartition{};
    splitting.splits.push_back(split);
    if (!splitting.valid()) return response::NoPartition{};
    return begin_intent(shard, splitting, {.step = Step::halving});
  }
};

struct Fill {
  Ticket ticket;
  request::Fill fill;

  [[nodiscard]] bool valid() const { return fill.valid(); }
  void needs(auto& need) const {
    fill.needs(need);
    need.earlier_reply(ticket, {}, fill.half());
  }

  Response apply(auto& shard) const {
    if (!fill.bytes_to_load(shard)) return response::NoPartition{};
    if (ticket.deadline <= shard.time()) return response::Expired{};
    auto attempt = shard.partitions().replies().attempt(ticket, {}, shard.time(), shard.version());
    attempt.partition = fill.half();
    shard.partitions().alter(fill.half(), shard.applied().index, [&](auto& half) {
      half.fill(attempt, fill.piece, fill.patch, fill.rotates_in, fill.claims, fill.earlier);
      // The parent's shard keeps another time, and its last add was no later than now (R27).
      half.last_add = {shard.time(), std::max(half.last_add.at, fill.last_add_at)};
      shard.partitions().count_loaded(fill.weight());
    });
    return response::Success{};
  }
};

// From this entry on the parent answers for no key, unless the split is abandoned.
struct Seal {
  PartitionId parent;
  std::uint32_t lower_half = 0;

  [[nodiscard]] bool valid() const { return lower_half > parent.index; }
  void needs(auto& need) const { need.filter(parent.filter, Use::when_applied); }

  Response apply(auto& shard) const {
    const auto* held = shard.partitions().find(parent);
    if (held == nullptr || held->handover() != Handover{.lower_half = lower_half})
      return response::NoPartition{};
    shard.partitions().alter(parent, shard.applied().index, [this](auto& sealed) {
      sealed.set_handover({.lower_half = lower_half, .sealed = true});
    });
    return response::Success{};
  }
};

}  // namespace bloomery::command

namespace bloomery::request {

Outcome Fill::serve(auto& leader) const {
  const std::optional<std::uint64_t> bytes = bytes_to_load(leader.shard());
  if (!bytes) return response::NoPartition{};
  return leader.propose(command::Fill{leader.ticket(), *this}, *bytes, half());
}

}  // namespace bloomery::request
