#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "common/cluster/config_store.hpp"
#include "common/cluster/etcd/presence.hpp"

namespace bloomery::etcd {

// Carries out swaps, many to a transaction and few transactions at once. Each succeeds or fails by itself, is
// written at most once, and is done within three times `call_timeout`.
class SwapWriter {
 public:
  SwapWriter(Mirror& mirror, Presence& presence) : mirror_(mirror), presence_(presence) {}

  void add(const std::vector<RecordSwap>& swaps);

 private:
  struct Waiting {
    RecordSwap swap;
    Instant asked_at;
  };
  struct Batch;
  using SharedBatch = std::shared_ptr<Batch>;

  void advance();
  [[nodiscard]] SharedBatch next_batch();
  void read_then_write(const SharedBatch& batch);
  void write(const SharedBatch& batch);
  void refuse(const RecordSwap& swap, const std::optional<Stored<ShardRecord>>& held) const;
  void give_up(const Batch& batch, const Error& error);
  void finish();

  Mirror& mirror_;
  Presence& presence_;
  std::deque<Waiting> waiting_;
  std::size_t batches_ = 0;  // under way
};

}  // namespace bloomery::etcd
