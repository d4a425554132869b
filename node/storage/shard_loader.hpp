#pragma once

#include <functional>
#include <optional>
#include <span>

#include "common/base/error.hpp"
#include "node/shard/shard_state.hpp"
#include "node/storage/checkpoint_parser.hpp"
#include "node/storage/checkpointer.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

struct LoadedShard {
  ShardState state;
  Checkpointer checkpointer;
  LogIndex whole_at = 0;  // until this entry is applied, partitions may be ahead, stale or missing
};

// Builds a shard from the records of a snapshot, in their order. Storing those same records gives a
// checkpoint that the checkpointer can carry on from. It does no I/O, and takes any bytes.
class ShardLoader {
 public:
  // For a shard that this node held before. It may take the memory that is kept for replies, and a partition
  // that its log will remove is loaded without layers.
  struct Restart {
    std::function<bool(PartitionId)> doomed;
    std::optional<std::uint64_t>
        room_bytes;  // if set, its filters may take this much, whatever the budget has
  };

  ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Restart restart = {});

  // The error is out_of_memory if the shard does not fit, and otherwise says what is damaged.
  [[nodiscard]] Result<void> feed(std::span<const Record> records);

  // With no records, gives an empty shard at position 0.
  [[nodiscard]] Result<LoadedShard> finish() &&;

 private:
  Result<void> take(Listing listing);
  Result<void> take(checkpoint::Header header);
  Result<void> take(checkpoint::Bits bits);
  Result<void> take(checkpoint::PartitionReplies page);
  Result<void> take(checkpoint::CatalogReplies page);
  Result<void> take(checkpoint::Summary summary);

  Result<void> reserve(std::uint64_t bytes);
  void end_partition();

  ShardId shard_;
  std::uint32_t shards_;
  MemoryBudget* budget_;
  Restart restart_;
  MemoryBudget::Charge charge_;
  checkpoint::Parser parser_;

  ShardState::Contents contents_;
  Catalog::Listings listings_;
  ReplyMemory::Replies catalog_replies_;
  ReplyMemory::Replies partition_replies_;  // of the last partition
  Checkpointer checkpointer_;
  LogIndex whole_at_ = 0;
};

}  // namespace bloomery::node
