#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "common/cluster/cluster_view.hpp"
#include "common/cluster/store_status.hpp"

namespace bloomery {

enum class SwapOutcome : std::uint8_t {
  swapped,  // by this very call
  refused,  // this call changed nothing and never will; only `current` tells whether the record has moved
  unknown,  // it may have landed, and may still land later
};

struct SwapResult {
  SwapOutcome outcome = SwapOutcome::unknown;
  std::optional<ShardRecord> current;  // what the store holds, if it said
};

struct RecordSwap {
  ShardId shard = 0;
  ShardRecord expected;
  ShardRecord next;
  std::function<void(SwapResult)> done;
};

// The members and shard records that all processes agree on. Any thread may call it, no call blocks, and
// callbacks may run on any thread.
class ConfigStore {
 public:
  virtual ~ConfigStore() = default;

  // Reports the view as soon as there is one, and after each change, in order.
  virtual void subscribe(std::function<void(SharedView)> on_view) = 0;

  // For each by itself: stores `next` if the store holds exactly `expected`, and always calls `done`, within
  // a few seconds.
  virtual void swap(std::vector<RecordSwap> swaps) = 0;

  // Empty for a store that lives in this process.
  [[nodiscard]] virtual std::optional<StoreStatus> status() const { return std::nullopt; }

  // Has later views show at least these, soon and for as long as the store works (R17).
  virtual void store_marks(NodeId /*self*/, Marks /*marks*/) {}

  // Has later views show whether this node's disk is slow (R30).
  virtual void announce_slow(NodeId /*self*/, bool /*slow*/) {}
};

}  // namespace bloomery
