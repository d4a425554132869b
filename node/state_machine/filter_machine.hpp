#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "node/state_machine/checkpoint_scheduler.hpp"
#include "node/state_machine/fetcher.hpp"

namespace bloomery::node {

// A shard's filters, with what moves them between memory and the checkpoint.
struct ShardCache {
  ShardCache(ThreadContext& context, ShardId id, MemoryHolds& holds, LoadedShard loaded,
             LogPosition checkpoint)
      : shard(std::move(loaded)),
        fetcher(context, id, shard, holds),
        checkpoints(context, id, shard, checkpoint) {}

  LoadedShard shard;
  Fetcher fetcher;
  CheckpointScheduler checkpoints;
};

// The StateMachine whose commands are operations on filters.
class FilterMachine final : public StateMachine {
 public:
  struct EntryResult {
    LogIndex index = 0;
    Response response;
  };

  FilterMachine(ThreadContext& context, ShardId shard, std::optional<LoadedShard> loaded,
                LogPosition checkpoint);

  MemoryHolds holds;
  std::vector<EntryResult> results;  // of the entries that were applied since it was last cleared

  // From a snapshot or a salvage, which is stored as it is.
  void load(LoadedShard shard);

  // These need it to be loaded.
  [[nodiscard]] ShardCache& cache();
  [[nodiscard]] const ShardCache& cache() const;
  [[nodiscard]] const ShardState& state() const { return cache().shard.state; }

  [[nodiscard]] bool loaded() const override { return cache_ != nullptr; }
  [[nodiscard]] LogPosition applied() const override { return state().applied(); }

 private:
  class Loader;

  [[nodiscard]] bool validate(const Payload& payload) const override;
  [[nodiscard]] Result<void> reserve(const Reservation& memory) override;
  [[nodiscard]] MemoryStatus memory() const override;
  [[nodiscard]] bool stalled() const override;
  [[nodiscard]] ShardTime time() const override { return state().time(); }
  [[nodiscard]] const EpochHistory& history() const override { return state().history(); }
  [[nodiscard]] std::uint64_t bytes() const override { return state().bytes_with_cold(); }
  [[nodiscard]] CheckpointPosition checkpoint() const override { return cache().checkpoints.synced(); }
  [[nodiscard]] Applied apply(const Entry& entry) override;
  [[nodiscard]] bool can_defer(const Entry& entry) const override;
  void unload() override { cache_.reset(); }
  void erase_checkpoint() override;
  [[nodiscard]] std::unique_ptr<SnapshotLoader> load_snapshot() override;
  [[nodiscard]] std::uint64_t salvage() override;

  ThreadContext& context_;
  ShardId shard_;
  std::unique_ptr<ShardCache> cache_;
};

}  // namespace bloomery::node
