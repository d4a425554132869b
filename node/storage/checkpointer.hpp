#pragma once

#include <cstddef>
#include <cstdint>

#include "node/shard/shard_state.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

// Turns a shard's changes into page writes, a slice at a time (R15). It does no I/O. A default one suits a
// shard with no checkpoint.
class Checkpointer {
 public:
  // About how much a round would write now.
  [[nodiscard]] static std::uint64_t pending_bytes(const ShardState& state);

  // Begins a round. Once its last slice is written, the log up to the state's present position may go.
  void start(ShardState& state);
  [[nodiscard]] bool running() const;

  // The round's next slice, of about `max_bytes`. The last one, and no other, has `flush` set.
  [[nodiscard]] job::WritePages next_slice(ShardState& state, std::size_t max_bytes);

  // While true, a partition is half captured, and no entry may be applied.
  [[nodiscard]] bool holds_state() const;
};

}  // namespace bloomery::node
