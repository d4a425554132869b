#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "common/filter/bloom.hpp"
#include "common/filter/sizing.hpp"
#include "node/shard/reply_memory.hpp"

namespace bloomery::node {

// What the checkpointer knows of a partition's stored form. Only it looks inside.
using StoredNote = std::unique_ptr<char[]>;  // NOLINT(*-avoid-c-arrays): a string would be four times as wide

// All that one checkpoint holds (R15). There may be millions, so with its node in a map it fits 160 bytes.
class Partition {
 public:
  filter::Goal goal;
  LogIndex position = 0;  // of the last entry that changed it; replay skips those up to here
  filter::Bloom bloom;
  std::uint32_t generation = 0;

  // These three are this replica's own, and no part of the state.
  bool changed = false;  // since the last round began
  Instant used_at;
  StoredNote stored;

  [[nodiscard]] const ReplyMemory& replies() const;
  void set_replies(ReplyMemory replies);
  void sweep(ShardTime now);

  // While it is rolling and holds keys.
  [[nodiscard]] std::optional<ShardTime> rotation_due() const {
    return timed_ ? timed_->rotation_due : std::nullopt;
  }
  void set_rotation_due(std::optional<ShardTime> due);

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

  [[nodiscard]] std::uint64_t footprint() const {
    return overhead_bytes + bloom.bytes() + (timed_ ? timed_bytes + timed_->replies.bytes() : 0);
  }

  // What an idle one costs in memory beside its bits. docs/memory.md has the parts.
  static constexpr std::uint64_t overhead_bytes = 320;

 private:
  // What an idle partition has none of.
  struct Timed {
    ReplyMemory replies;
    std::optional<ShardTime> rotation_due;
  };
  static constexpr std::uint64_t timed_bytes = 160;  // with its place in the shard's sets

  Timed& timed();
  void drop_timed_if_empty();

  std::unique_ptr<Timed> timed_;
};

}  // namespace bloomery::node
