#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "node/shard/memory/memory_budget.hpp"
#include "node/shard/partitions/partition.hpp"

namespace bloomery::node {

// What a shard's partitions take of the node's memory, and which of them need attention as time passes.
class PartitionUsage {
 public:
  // All that is counted of one partition. The default is that of one that is not in memory.
  struct Share {
    std::uint64_t bytes = 0;
    std::uint64_t borrowed_bytes = 0;
    bool has_replies = false;
    std::optional<ShardTime> rotation_due;
    std::uint64_t claims_bytes = 0;  // no less than was allowed for when they were admitted

    [[nodiscard]] bool is_swept() const { return has_replies || claims_bytes > 0; }
    [[nodiscard]] static Share of(const Partition& partition) {
      const std::uint64_t borrowed = partition.state->borrowed_bytes();
      const ClaimTable* claims = partition.claims();
      return {partition.footprint() - borrowed, borrowed, partition.has_replies(), partition.rotation_due(),
              claims != nullptr ? std::max(claims->footprint(), claims->size() * claim_bytes) : 0};
    }
  };

  explicit PartitionUsage(MemoryBudget& budget)
      : charge_(budget),
        borrowed_(budget.count_in(MemoryBudget::Tally::borrowed)),
        claims_(budget.count_in(MemoryBudget::Tally::claims)) {}

  void update(PartitionId id, const Share& before, const Share& after) {
    charge_.set(bytes() - before.bytes + after.bytes);
    borrowed_.set(borrowed_bytes() - before.borrowed_bytes + after.borrowed_bytes);
    claims_.set(claims_.bytes() - before.claims_bytes + after.claims_bytes);
    if (before.is_swept() && !after.is_swept()) swept_.erase(id);
    if (!before.is_swept() && after.is_swept()) swept_.insert(id);
    if (before.rotation_due == after.rotation_due) return;
    if (before.rotation_due) rotations_.erase({*before.rotation_due, id});
    if (after.rotation_due) rotations_.emplace(*after.rotation_due, id);
  }

  [[nodiscard]] std::uint64_t bytes() const { return charge_.bytes(); }
  [[nodiscard]] std::uint64_t borrowed_bytes() const { return borrowed_.bytes(); }  // no part of bytes()

  // Those with replies or claims, which go as logged time passes.
  [[nodiscard]] const std::set<PartitionId>& swept() const { return swept_; }

  // The rolling partitions that hold keys, the next to rotate first.
  using Rotations = std::set<std::pair<ShardTime, PartitionId>>;
  [[nodiscard]] const Rotations& rotations() const { return rotations_; }

 private:
  MemoryBudget::Charge charge_;
  MemoryBudget::Charge borrowed_;
  MemoryBudget::Charge claims_;
  std::set<PartitionId> swept_;
  Rotations rotations_;
};

}  // namespace bloomery::node
