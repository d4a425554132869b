#pragma once

#include <cstdint>
#include <map>

#include "node/shard/cold.hpp"
#include "node/shard/partitions/partition.hpp"

namespace bloomery::node {

// Takes the digest of a shard's partitions from their bits, a few at a time. No entry may be applied
// meanwhile, but filters may come into memory and leave it.
class DigestPass {
 public:
  using Partitions = std::map<PartitionId, Partition>;

  explicit DigestPass(std::uint64_t of_cold) : digest_(of_cold) {}

  // Reads partitions until they come to `max_bytes`. True once none is left.
  bool advance(const Partitions& resident, std::uint64_t max_bytes);
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  // With the digest that they have while they are cold. A filter's partitions leave in order.
  void on_admitted(FilterId filter, std::uint64_t digest);
  void on_evicted(PartitionId id, std::uint64_t digest);

 private:
  std::uint64_t digest_;  // of all but the partitions in memory from `next_` on
  PartitionId next_;
};

}  // namespace bloomery::node
