#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "node/memory/memory_budget.hpp"
#include "node/replication/epoch_history.hpp"
#include "node/shard/catalog/catalog.hpp"
#include "node/shard/entry.hpp"
#include "node/shard/partitions/partition.hpp"
#include "node/shard/replies/shard_replies.hpp"

namespace bloomery::node {

// What applying a shard's log gives: the same on every replica (R7).
//
// Each replica has its own choice of subjects in memory, and the rest are cold: only in its checkpoint. To
// apply or answer anything while lacks() names a subject is a bug, and stops the process.
class ShardState {
 public:
  struct Contents {
    LogPosition applied;
    ShardTime time{};
    std::map<ShardId, LogPosition> fences;  // for each home shard, the stamp of its latest undoing (R5)
    Catalog catalog;
    std::map<PartitionId, Partition> partitions;  // from a checkpoint, each may be ahead of `applied`
    PartitionSums cold;
    Schedule schedule;
    EpochHistory history;
  };

  // What a checkpoint must write. A partition that is in both was removed and then made again.
  struct Changes {
    std::vector<PartitionId> changed;  // until they are taken, it may also name some that were removed since
    std::set<PartitionId> removed;
    std::uint64_t loaded_bytes = 0;   // of imported pieces
    std::uint64_t expired_bytes = 0;  // of stored replies
  };

  ShardState(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Contents contents);

  // Takes the entry after `applied`. The response means nothing while a partition is still ahead.
  Response apply(const Entry& entry);

  // Starts to load the blocks of the first keys, if their filter is in memory.
  void prefetch(const KeyBatch& keys) const;

  [[nodiscard]] Response check(const KeyBatch& keys) const;
  [[nodiscard]] Response measure(const FilterRef& filter) const;
  [[nodiscard]] Response read(const request::ReadPiece& read) const;
  // With a piece of another filter. An Error if both have a layer, in different sizes.
  [[nodiscard]] std::optional<Response> obstacle_to_merge(const request::LoadPiece& load) const;
  [[nodiscard]] Response gauge(const request::LoadPiece& load) const;
  [[nodiscard]] bool holds(const KeyBatch& keys) const;

  // A partition that the entry adds to, and whose memory is better faulted in first. Null if there is none.
  [[nodiscard]] filter::Bloom* needs_faults(const Entry& entry);

  // The memory that loading a piece would take. Empty if no partition here can take it.
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const request::LoadPiece& load) const;

  // The memory that making this shard's partitions of a filter would still take.
  [[nodiscard]] std::uint64_t bytes_to_make(const Descriptor& descriptor) const;

  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const Catalog& catalog() const { return contents_.catalog; }
  [[nodiscard]] const Partition* find(PartitionId id) const;
  [[nodiscard]] std::uint64_t bytes() const { return charge_.bytes(); }
  [[nodiscard]] std::uint64_t borrowed_bytes() const { return borrowed_.bytes(); }  // no part of bytes()
  [[nodiscard]] std::uint64_t bytes_with_cold() const {
    return bytes() + borrowed_bytes() + contents_.cold.bytes;
  }
  [[nodiscard]] bool remembers_replies() const;
  [[nodiscard]] ShardReplies& replies() { return replies_; }
  [[nodiscard]] const ShardReplies& replies() const { return replies_; }

  // When time alone will next call for an entry.
  [[nodiscard]] std::optional<ShardTime> next_due() const;

  // The rolling partitions in memory that hold keys, the next to rotate first.
  using Rotations = std::set<std::pair<ShardTime, PartitionId>>;
  [[nodiscard]] const Rotations& rotations() const { return rotations_; }
  [[nodiscard]] const response::Digested& last_digest() const { return last_digest_; }

  // Of the catalog and all bits, whichever are in memory.
  [[nodiscard]] std::uint64_t digest() const;

  // The subjects that must be admitted first; admitting them may bring others to light. Touches the rest.
  [[nodiscard]] Subjects lacks(const Entry& entry);
  [[nodiscard]] Subjects lacks(const Request& request);

  // Whether it is in memory, or is known not to exist. touch() also notes the use.
  [[nodiscard]] bool knows(const Subject& subject) const;
  [[nodiscard]] bool touch(FilterId filter);
  [[nodiscard]] bool all_resident() const {
    return contents_.cold.partitions == 0 && catalog().all_resident();
  }

  // What the checkpoint holds of a subject that is not known, which may be nothing.
  void admit(const std::string& name, const std::optional<CatalogEntry>& stored);
  void admit(FilterId filter, std::map<PartitionId, Partition> stored, const PartitionSums& sums);
  // Undoes the admission of stand-ins, unless they were removed since.
  void withdraw(FilterId filter, const PartitionSums& sums);
  void extend_schedule(const Schedule& later);

  // Up to `count` filters and as many names, going on from the last sample.
  [[nodiscard]] std::vector<Resident> sample(std::size_t count);
  void evict(const Subject& subject);

  void on_tick(Instant now);
  void on_saved();  // the last round is synced

  // For checkpoints, which take the changed pages and names, and alter nothing else.
  [[nodiscard]] const Changes& changes() const { return changes_; }
  [[nodiscard]] Changes take_changes();
  [[nodiscard]] Partition* find(PartitionId id);
  [[nodiscard]] StoredNote& stored_note(PartitionId id);  // which outlasts a removal until it is cleared
  [[nodiscard]] Catalog& catalog() { return contents_.catalog; }

 private:
  Response run(const command::Pass& pass);
  Response run(const command::Add& add);
  Response run(const command::Grow& grow);
  Response run(const command::Create& create);
  Response run(const command::Drop& drop);
  Response run(const command::Conclude& outcome);
  Response run(const request::MakePartitions& make);
  Response run(const request::RemovePartitions& remove);
  Response run(const request::Digest& digest);
  Response run(const request::LoadPiece& load);
  Response run(const command::BeginImport& begin);
  Response run(const command::EndImport& end);
  Response run(const command::Replace& replace);
  Response run(const request::ClaimName& claim);
  Response run(const request::ReleaseName& release);
  Response run(const request::RaiseGeneration& raise);
  Response run(const command::SetExpiry& set);
  Response run(const command::Expire& expire);
  Response run(const command::Remove& remove);
  Response run(const command::Rotate& rotate);
  Response run(const command::Unite& unite);
  Response run(const request::MarkLost& mark);
  static Response run(const command::AcceptLoss& /*only_history*/) { return response::Success{}; }
  static Response run(const request::CloseLoss& /*only_history*/) { return response::Success{}; }

  // `Write` is Partition::add or Partition::remove.
  template <auto Write>
  Response write_keys(const Ticket& ticket, const KeyBatch& keys);

  Response drop(const std::string& name, const Ticket& ticket);

  // A command that makes or locks something is refused once a later one from its shard has undone anything.
  [[nodiscard]] std::optional<Error> fenced(ShardId home, LogPosition stamp) const;
  void raise_fence(ShardId home, LogPosition stamp);

  // Runs `change` on the partition, unless its checkpoint has this entry already.
  template <class Change>
  void alter(PartitionId id, Partition& partition, Change change);

  template <class Visit>
  void for_each_missing(const Descriptor& descriptor, Visit visit) const;
  void make_partitions(const Descriptor& descriptor);
  void remove_partitions(FilterId filter);
  Response remembering(const Ticket& ticket, Response response);
  void sweep();

  // Runs `change` on each partition that has replies, and weighs them again.
  void tend_replies(const std::function<void(PartitionId, Partition&)>& change);

  // Count a partition in and out of those in memory.
  void enter(PartitionId id, const Partition& partition);
  void leave(PartitionId id, const Partition& partition);
  void recharge() { charge_.set(partition_bytes_ - borrowed_bytes() + contents_.catalog.bytes()); }

  ShardId shard_;
  std::uint32_t shards_;
  Contents contents_;
  Changes changes_;
  std::map<PartitionId, StoredNote> notes_of_removed_;
  std::set<PartitionId> with_replies_;
  ShardReplies replies_;
  ProtocolVersion version_ = 0;  // of the entry that is being applied
  Rotations rotations_;
  ShardTime swept_at_{};
  response::Digested last_digest_;
  std::uint64_t partition_bytes_ = 0;
  MemoryBudget::Charge charge_;
  MemoryBudget::Charge borrowed_;

  std::set<FilterId> removed_;          // which the checkpoint may still hold
  std::map<FilterId, Instant> absent_;  // which it was found not to hold, and when each was last touched
  Instant now_;
  FilterId sampled_filter_ = 0;
};

}  // namespace bloomery::node
