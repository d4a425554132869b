#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "node/shard/cold.hpp"
#include "node/shard/memory/memory_budget.hpp"
#include "node/shard/replies/paged_replies.hpp"

namespace bloomery::node {

// What the replies of a shard's partitions have in common: the node's index, the cold replies that were
// fetched lately, and the memory that waits for a checkpoint.
class ShardReplies {
 public:
  ShardReplies(MemoryBudget& budget, std::uint32_t shards);

  // For no partition yet. `hashes` are all those of the entry.
  [[nodiscard]] Attempt attempt(const Ticket& ticket, std::span<const filter::KeyHash> hashes, ShardTime now,
                                ProtocolVersion version) const;

  // Adds the cold replies that must be admitted first to `missing`, and touches the rest.
  void lacks(const PagedReplies& replies, const Attempt& attempt, CacheKeys& missing);

  // Also true of one whose page has gone, as it must not be read then.
  [[nodiscard]] bool knows(const PagedReplies& replies, const ColdReply& cold) const;
  void admit(const ColdReply& cold, std::optional<ReplyMemory::Remembered> found);

  void on_tick(Instant now);

  void set_releasable(std::uint64_t bytes) { releasable_.set(bytes); }

  // Whether replies crowd the node's memory, and a round of this shard would free its share or more.
  [[nodiscard]] bool need_round() const;

  [[nodiscard]] ReplyIndex& index() const { return *index_; }

 private:
  const MemoryBudget* budget_;
  std::uint32_t shards_;
  std::shared_ptr<ReplyIndex> index_;
  FetchedReplies fetched_;
  Instant now_;
  MemoryBudget::Charge share_of_index_;
  MemoryBudget::Charge releasable_;
};

}  // namespace bloomery::node
