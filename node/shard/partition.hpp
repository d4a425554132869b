#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/filter/bloom.hpp"
#include "common/filter/sizing.hpp"
#include "node/shard/reply_memory.hpp"

namespace bloomery::node {

// All that one checkpoint holds (R15).
struct Partition {
  std::uint32_t generation = 0;
  filter::Goal goal;
  LogIndex position = 0;  // of the last entry that changed it; replay skips those up to here
  filter::Bloom bloom;
  ReplyMemory replies;
  std::optional<ShardTime> rotation_due;  // while it is rolling and holds keys
  Instant used_at;                        // on this replica, and so no part of the state

  // Whether it stands, during a replay, for one that a later entry removes. It then has no layers.
  [[nodiscard]] bool is_stand_in() const { return bloom.bytes() == 0; }

  // A repeat gets the first answer for each key that was settled, and tries only the rest again.
  void add(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
           std::span<filter::Answer> answers);

  // A repeat gets the first answers, and changes nothing.
  void remove(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
              std::span<filter::Answer> answers);

  // False if it has no room for the piece's keys. A repeat changes nothing.
  [[nodiscard]] bool unite(const Ticket& ticket, ShardTime now, const filter::Piece& piece);

  void load(ShardTime now, const filter::Piece& piece);
  void rotate(ShardTime now);

  [[nodiscard]] std::uint64_t footprint() const { return overhead_bytes + bloom.bytes() + replies.bytes(); }

  // What it costs in memory beside its layers and replies.
  static constexpr std::uint64_t overhead_bytes = 512;
};

}  // namespace bloomery::node
