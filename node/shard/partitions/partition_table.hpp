#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <vector>

#include "node/shard/cold.hpp"
#include "node/shard/partitions/check_counter.hpp"
#include "node/shard/partitions/digest_pass.hpp"
#include "node/shard/partitions/partition_usage.hpp"
#include "node/shard/replies/shard_replies.hpp"

namespace bloomery::node {

// The partitions that lie in one shard. Those of a filter are all in memory or all cold. To ask about a
// filter that it does not know() is a bug, and stops the process.
class PartitionTable {
 public:
  using Map = std::map<PartitionId, Partition>;

  // What a checkpoint must write. A partition that is in both was removed and then made again.
  struct Changes {
    std::vector<PartitionId> changed;  // until they are taken, it may also name some that were removed since
    std::set<PartitionId> removed;
    std::uint64_t loaded_bytes = 0;   // of imported pieces
    std::uint64_t expired_bytes = 0;  // of stored replies
  };

  PartitionTable(ShardId shard, std::uint32_t shards, MemoryBudget& budget, PartitionSums cold = {});

  // Null if there is none, or if it is of another generation. From a checkpoint, it may be ahead of the log.
  [[nodiscard]] const Partition* find(PartitionId id) const;
  [[nodiscard]] const Partition* find(const FilterRef& filter, std::uint32_t index) const;
  [[nodiscard]] std::ranges::subrange<Map::const_iterator> of(FilterId filter) const;

  // Runs `change` on a partition for the entry at `index`, unless its checkpoint has that entry already.
  template <class Change>
  void alter(PartitionId id, LogIndex index, Change change) {
    Partition& partition = resident_.at(id);
    if (partition.position >= index) return;
    partition.position = index;
    const Share before = Share::of(partition);
    // A table moves its last chunk whenever that changes size, which must not bring it into a full memory.
    std::optional<filter::PagedMemory::Borrowing> borrowing;
    if (before.borrowed_bytes > 0 && budget_->free_for_filters() < filter::PagedMemory::huge_page_bytes)
      borrowing.emplace(budget_->scratch());
    change(partition);
    usage_.update(id, before, Share::of(partition));
    mark_changed(id, partition);
  }

  // Makes the filter's partitions that belong in this shard and are not here, empty: those that answer, and
  // the halves of a split under way. Retires all others, and unseals those that are not being divided. With
  // `only_last_split`, it touches only the parent and the halves of that, and never makes the parent (R4).
  void match(const Descriptor& filter, bool only_last_split, LogIndex index);
  [[nodiscard]] std::uint64_t bytes_to_make(const Descriptor& filter, bool only_last_split) const;
  [[nodiscard]] static std::uint64_t bytes_of_new(const filter::LayerGeometry& first_layer) {
    return Partition::overhead_bytes + first_layer.partition_bytes();
  }

  // Makes a filter of one partition with these pieces. False, with nothing made, if one does not fit it.
  [[nodiscard]] bool make_loaded(const Descriptor& filter, std::span<const filter::Piece> pieces,
                                 ShardTime now, LogIndex index);

  // For as long as the result is kept, it gets the hashes that are written to a partition which is being
  // divided.
  [[nodiscard]] std::shared_ptr<std::vector<filter::KeyHash>> record_writes(PartitionId id);
  void note_writes(PartitionId id, std::span<const filter::KeyHash> hashes);

  void remove(FilterId filter);
  void sweep(ShardTime now);

  [[nodiscard]] const Map& resident() const { return resident_; }
  [[nodiscard]] const PartitionUsage& usage() const { return usage_; }
  [[nodiscard]] const PartitionSums& cold() const { return cold_; }
  [[nodiscard]] std::uint64_t digest() const;                     // of the cold ones too
  [[nodiscard]] CheckCounter& checks() const { return checks_; }  // no part of the state, so reads change it
  [[nodiscard]] ShardReplies& replies() { return replies_; }
  [[nodiscard]] const ShardReplies& replies() const { return replies_; }

  // As digest(), but from the bits of those in memory. The first reads about `max_bytes` of them, and is true
  // once all are read. The second reads the rest. Nothing may be altered in between.
  [[nodiscard]] bool prepare_digest(std::uint64_t max_bytes);
  [[nodiscard]] std::uint64_t take_digest();

  // Whether it is in memory, or is known not to exist. touch() also notes the use.
  [[nodiscard]] bool knows(FilterId filter) const;
  [[nodiscard]] bool touch(FilterId filter);
  void on_tick(Instant now);

  // A filter that was fetched only for a pass over many becomes the first to leave again.
  void note_scanned(FilterId filter);

  // Takes what the checkpoint holds of a filter that is not known, which may be nothing.
  void admit(FilterId filter, Map stored, const PartitionSums& sums, Schedule& schedule);
  void evict(FilterId filter, Schedule& schedule);
  // Undoes the admission of stubs, unless they were removed since.
  void withdraw(FilterId filter, const PartitionSums& sums, Schedule& schedule);
  // Up to `count` filters, going on from the last sample.
  [[nodiscard]] std::vector<EvictionCandidate> sample(std::size_t count);

  // For checkpoints, which take the changed pages and alter nothing else.
  [[nodiscard]] const Changes& changes() const { return changes_; }
  void count_loaded(std::uint64_t bytes) { changes_.loaded_bytes += bytes; }
  void mark_unsaved(PartitionId id) { mark_changed(id, resident_.at(id)); }
  [[nodiscard]] Changes take_changes();
  [[nodiscard]] Partition* find(PartitionId id);
  [[nodiscard]] CheckpointInfo& checkpoint_info(PartitionId id);  // outlasts a removal until it is cleared
  void on_saved();                                                // the last round is synced

 private:
  using Share = PartitionUsage::Share;

  [[nodiscard]] bool lacks(PartitionId id, LogIndex index) const;
  void make(const Descriptor& filter, PartitionId id, filter::Span span, LogIndex index);
  void note_removed(PartitionId id, Partition& partition);
  void mark_changed(PartitionId id, Partition& partition);
  void for_each_swept(const std::function<void(PartitionId, Partition&)>& change);

  // Takes the filter's partitions out of memory, and shows each to `visit` first.
  void erase(FilterId filter, const std::function<void(PartitionId, Partition&)>& visit);

  ShardId shard_;
  std::uint32_t shards_;
  const MemoryBudget* budget_;
  Map resident_;
  PartitionUsage usage_;
  ShardReplies replies_;
  mutable CheckCounter checks_;

  std::multimap<PartitionId, std::weak_ptr<std::vector<filter::KeyHash>>> recorders_;

  Changes changes_;
  std::map<PartitionId, CheckpointInfo> info_of_removed_;

  std::optional<DigestPass> digest_pass_;

  PartitionSums cold_;
  std::set<FilterId> removed_;          // which the checkpoint may still hold
  std::map<FilterId, Instant> absent_;  // which it was found not to hold, and when each was last touched
  Instant now_;
  FilterId last_sampled_ = 0;
};

}  // namespace bloomery::node
