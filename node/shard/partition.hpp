#pragma once

#include <cstdint>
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

  // A repeat gets the first answer for each key that was settled, and tries only the rest again.
  void add(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
           std::span<filter::Answer> answers);

  [[nodiscard]] double estimated_error_rate() const;
  [[nodiscard]] std::uint64_t count() const;

  // What it costs in memory beside its layers and replies.
  static constexpr std::uint64_t overhead_bytes = 512;
};

}  // namespace bloomery::node
