#pragma once

#include <cstdint>

#include "common/cluster/config_store.hpp"
#include "node/replication/local_copy.hpp"

namespace bloomery::node {

// Readies a replica that is not current to lead, on an operator's word (R20).
//
// It first has etcd hold a mark that only an entry of the new epoch can reach. The first such entry records
// the loss, so no crash can leave this copy, or any other, leading as if nothing were missing.
class UncleanElection {
 public:
  enum class Step : std::uint8_t { fencing, swapping, unloading, salvaging, ready, failed };

  UncleanElection(const Group& group, const Log& log, LocalCopy& copy, StateMachine& machine);

  void on_swap(std::uint64_t serial, SwapOutcome outcome);
  [[nodiscard]] bool awaits_salvage(std::uint64_t serial) const;
  void on_salvaged();
  void on_damage(std::uint64_t serial);
  [[nodiscard]] Step advance();

  [[nodiscard]] NodeId predecessor() const { return from_.leader; }

 private:
  const Group& group_;
  const ReplicaContext& context_ = group_.context;
  const Log& log_;
  LocalCopy& copy_;
  StateMachine& machine_;
  ShardRecord from_;
  ShardRecord next_;
  Instant started_;
  Step step_ = Step::fencing;
  std::uint64_t awaited_ = 0;  // the serial of the swap, and then of the salvage
};

}  // namespace bloomery::node
