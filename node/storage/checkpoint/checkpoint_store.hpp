#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"

// The checkpoints of all shards in one database.
namespace bloomery::node {

// Does not sync.
[[nodiscard]] Stored<void> write_pages(Database& pages, ShardId shard, const job::WritePages& job);

// Reads a shard's live records as they were when it was made, and gives none that fails a check.
class CheckpointReader {
 public:
  CheckpointReader(Database& pages, ShardId shard);

  // At least one record, unless it is the last read. The error says what is damaged.
  [[nodiscard]] Result<outcome::SnapshotRead> read(std::size_t max_bytes);

 private:
  std::unique_ptr<Snapshot> snapshot_;
  ShardId shard_;
  std::string next_key_;
  checkpoint::Parser parser_;
};

}  // namespace bloomery::node
