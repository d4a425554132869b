#pragma once

#include <mutex>

#include "common/cluster/config_store.hpp"
#include "common/cluster/view_publisher.hpp"

namespace bloomery {

// The ConfigStore of `bloomery serve`: one member, which holds the only replica of every shard.
//
// It lives in memory, and after a restart the replicas know later records than it does. So a swap succeeds
// unless the store holds a record newer than `expected`. Callbacks may run before the call returns.
class EmbeddedStore final : public ConfigStore {
 public:
  EmbeddedStore(ClusterId cluster, Member self, std::uint32_t shards);

  void subscribe(std::function<void(SharedView)> on_view) override;
  void swap(std::vector<RecordSwap> swaps) override;

 private:
  std::vector<SwapResult> store(const std::vector<RecordSwap>& swaps);

  std::mutex swapping_;
  ViewPublisher views_;
};

}  // namespace bloomery
