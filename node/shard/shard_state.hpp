#pragma once

#include <cstdint>
#include <vector>

#include "node/replication/epoch_history.hpp"
#include "node/shard/catalog/catalog.hpp"
#include "node/shard/fences.hpp"
#include "node/shard/partitions/partition_table.hpp"
#include "node/shard/payload.hpp"
#include "node/shard/record_table.hpp"

namespace bloomery::node {

// What applying a shard's log gives: the same on every replica (R7).
//
// Each replica has its own choice of filters and names in memory, and the rest are cold: only in its
// checkpoint. To apply or answer anything that needs a cold one is a bug, and stops the process.
class ShardState {
 public:
  // What a checkpoint gives. All its partitions are cold.
  struct Contents {
    LogPosition applied;
    ShardTime time{};
    EpochHistory history;
    Fences fences;
    CatalogTable entries;
    ColdEntries cold_entries;
    ReplyMemory::Replies catalog_replies;
    PartitionSums cold_partitions;
    Schedule schedule;
    ClusterRecords records;
  };

  ShardState(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Contents contents);

  // Takes the entry after applied(). The response means nothing while a partition is still ahead.
  Response apply(const Entry& entry);

  [[nodiscard]] ShardId shard() const { return shard_; }

  // Of the entry that is being applied, or else the last.
  [[nodiscard]] const LogPosition& applied() const { return applied_; }
  [[nodiscard]] ShardTime time() const { return time_; }
  [[nodiscard]] ProtocolVersion version() const { return version_; }
  [[nodiscard]] UnixTime wall_time() const { return wall_time_; }

  [[nodiscard]] const EpochHistory& history() const { return history_; }
  [[nodiscard]] const Fences& fences() const { return fences_; }
  [[nodiscard]] Fences& fences() { return fences_; }
  [[nodiscard]] const PartitionTable& partitions() const { return partitions_; }
  [[nodiscard]] PartitionTable& partitions() { return partitions_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] Catalog& catalog() { return catalog_; }
  [[nodiscard]] const ReplyMemory& catalog_replies() const { return catalog_replies_; }
  [[nodiscard]] ReplyMemory& catalog_replies() { return catalog_replies_; }
  [[nodiscard]] const RecordTable& records() const { return records_; }
  [[nodiscard]] RecordTable& records() { return records_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] Schedule& schedule() { return schedule_; }

  // What it takes of the budget, and what it would take if all its partitions lay there.
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] std::uint64_t bytes_with_cold() const;

  // Of the catalog, the records and all bits, cold or not.
  [[nodiscard]] std::uint64_t digest() const {
    return catalog_.digest() + partitions_.digest() + records_.digest();
  }

  // Replicas compare the digest that they last recorded, which trusts no sum of what is in memory. Before the
  // entry that records one, its work may be done in steps of `max_bytes`, until the first gives true.
  [[nodiscard]] bool prepare_digest(std::uint64_t max_bytes);
  response::Digested record_digest();

  // Up to this entry the state may not be that of one position, so a digest would differ from other
  // replicas'.
  void skip_digests_through(LogIndex index) { no_digest_through_ = index; }
  [[nodiscard]] const response::Digested& last_digest() const { return last_digest_; }

  // Whether it has replies or claims, which go only as logged time passes.
  [[nodiscard]] bool needs_sweeps() const;

  // Whether it is in memory, or is known not to exist.
  [[nodiscard]] bool knows(const CacheKey& key) const;
  [[nodiscard]] bool all_resident() const {
    return partitions_.cold().partitions == 0 && catalog_.all_resident();
  }

  // Up to `count` filters and as many names, going on from the last sample.
  [[nodiscard]] std::vector<EvictionCandidate> sample(std::size_t count);

  void on_saved();  // the last round is synced

  // What must be admitted first; admitting it may bring more to light. Touches the rest.
  [[nodiscard]] CacheKeys lacks(const Entry& entry);

  // Keeps in memory what it will need, as far as that is there.
  void touch(const Command& command);

 private:
  ShardId shard_;
  LogPosition applied_;
  ShardTime time_;
  ProtocolVersion version_ = 0;
  UnixTime wall_time_;
  EpochHistory history_;
  Fences fences_;
  PartitionTable partitions_;
  Catalog catalog_;
  ReplyMemory catalog_replies_;
  MemoryBudget::Charge replies_charge_;
  Schedule schedule_;
  RecordTable records_;
  ShardTime swept_at_{};
  response::Digested last_digest_;
  LogIndex no_digest_through_ = 0;
};

}  // namespace bloomery::node
