#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"

// The checkpoints of all shards in one database.
namespace bloomery::node {

// Does not sync.
[[nodiscard]] Stored<void> write_pages(Database& pages, ShardId shard, const job::WritePages& job);

// These pass over `range` of the parser's shard, to its end if the range has none, and read no page if the
// parser skips them. A visit gives whether to go on. The error says what is damaged. Counts of checks go
// only to `on_checks`.
using OnChecks = std::function<void(const PartitionChecks&)>;
using VisitRecord = std::function<Result<bool>(std::string_view key, std::string_view value)>;
[[nodiscard]] Result<void> scan_records(Snapshot& pages, const checkpoint::Parser& parser,
                                        const KeyRange& range, const VisitRecord& visit,
                                        const OnChecks& on_checks = {});
[[nodiscard]] Result<void> scan_parsed(Snapshot& pages, checkpoint::Parser parser, const KeyRange& range,
                                       const std::function<bool(checkpoint::Parsed&)>& visit,
                                       std::vector<std::string>* dead_pages = nullptr,
                                       const OnChecks& on_checks = {});

// Reads a shard's live records as they were when it was made, and gives none that fails a check.
class CheckpointReader {
 public:
  CheckpointReader(Database& pages, ShardId shard) : snapshot_(pages.snapshot()), parser_(shard) {}

  // At least one record, unless it is the last read. The error says what is damaged.
  [[nodiscard]] Result<outcome::SnapshotRead> read(std::size_t max_bytes);
  [[nodiscard]] const std::string& next_key() const { return next_key_; }

 private:
  std::unique_ptr<Snapshot> snapshot_;
  std::string next_key_;
  checkpoint::Parser parser_;
};

}  // namespace bloomery::node
