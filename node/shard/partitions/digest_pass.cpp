#include "node/shard/partitions/digest_pass.hpp"

namespace bloomery::node {

bool DigestPass::advance(const Partitions& resident, std::uint64_t max_bytes) {
  std::uint64_t bytes = 0;
  for (auto at = resident.lower_bound(next_); at != resident.end(); ++at) {
    if (bytes >= max_bytes) return false;
    const auto& [id, partition] = *at;
    digest_ += PartitionSums::of(id, {}, partition.state->recomputed_digest()).digest;
    bytes += partition.footprint();
    next_ = {id.filter, id.index + 1};
  }
  return true;
}

void DigestPass::on_admitted(FilterId filter, std::uint64_t digest) {
  if (PartitionId{filter, 0} >= next_) digest_ -= digest;
}

void DigestPass::on_evicted(PartitionId id, std::uint64_t digest) {
  if (id < next_) return;
  digest_ += digest;
  // A filter comes back whole, so one that was begun counts as read.
  if (id.filter == next_.filter && next_.index > 0) next_.index = id.index + 1;
}

}  // namespace bloomery::node
