#pragma once

#include <cstdint>

#include "common/cluster/config_store.hpp"
#include "node/replication/core.hpp"

namespace bloomery::node {

// Readies a replica that is not current to lead, on an operator's word (R20).
//
// It first has etcd hold a mark that only an entry of the new epoch can reach. The first such entry records
// the loss, so no crash can leave this copy, or any other, leading as if nothing were missing.
class UncleanElection {
 public:
  enum class Step : std::uint8_t { fencing, swapping, emptying, salvaging, ready, failed };

  explicit UncleanElection(Core& core);

  void on_swap(std::uint64_t serial, SwapOutcome outcome);
  void on_salvaged(Core& core, std::uint64_t serial, LoadedShard salvaged);
  void on_damage(std::uint64_t serial);
  [[nodiscard]] Step advance(Core& core);

  [[nodiscard]] NodeId predecessor() const { return from_.leader; }

 private:
  ShardRecord from_;
  ShardRecord next_;
  Instant started_;
  Step step_ = Step::fencing;
  std::uint64_t awaited_ = 0;  // the serial of the swap, and then of the salvage
};

}  // namespace bloomery::node
