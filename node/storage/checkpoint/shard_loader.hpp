#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/base/error.hpp"
#include "node/shard/shard_state.hpp"
#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/checkpoint/checkpointer.hpp"
#include "node/storage/checkpoint/cold_reads.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

struct LoadedShard {
  ShardState state;
  Checkpointer checkpointer;
  LogIndex whole_at = 0;  // until this entry is applied, partitions may be ahead, stale or missing
  std::map<FilterId, std::string> damaged;  // filters that lack a page, and why; they answer nothing (R16)

  // Takes in what is still cold, and gives back the filters that were not read.
  std::vector<LargeFilter> admit(Fetch fetched);

  // Only for one that has not changed since the last round began, once that round is synced.
  void evict(const CacheKey& key);

  // Has the next round store a damaged page or header anew. False unless that can be done from memory.
  [[nodiscard]] bool rewrite(const StoredDamage& damage);

  // For an entry that at most removes these filters, which are there as stubs only while it is applied.
  Response apply_to_stubs(std::span<const LargeFilter* const> filters, const Entry& entry);
};

// Builds a shard from the records of a checkpoint, in their order. Its filters are all cold, and so are the
// catalog entries for which memory is short. Storing those same records gives a checkpoint that they can be
// fetched from, and that the checkpointer can carry on from. It does no I/O, and takes any bytes.
class ShardLoader {
 public:
  ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget,
              checkpoint::Parser::Pages pages = checkpoint::Parser::Pages::read);

  // The error says what is damaged.
  [[nodiscard]] Result<void> feed(std::span<const Record> records);
  void take(const PartitionChecks& checks) { headless_checks_[checks.id] = checks.counts; }

  // Some of the filters so far, which together take no more than is worth loading before they are asked for.
  [[nodiscard]] const CacheKeys& first_filters() const { return first_filters_; }

  // With no records, gives an empty shard at position 0.
  [[nodiscard]] Result<LoadedShard> finish() &&;

 private:
  void take(const CatalogEntry& entry);
  void take(const checkpoint::Header& header);

  std::uint32_t shards_;
  MemoryBudget* budget_;
  MemoryBudget::Charge charge_;
  checkpoint::Parser parser_;

  ShardState::Contents contents_;
  LogIndex whole_at_ = 0;
  CheckCounter::Counts headless_checks_;

  CacheKeys first_filters_;
  std::uint64_t first_bytes_ = 0;
};

}  // namespace bloomery::node
