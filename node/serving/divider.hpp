#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "node/serving/proposer.hpp"

namespace bloomery::node {

// Fills the halves of this shard's partitions that split. Each turn sends them a piece, and a patch for keys
// that were written since the copy began. The parent serves until little is left to send (R23). Its
// claims go once it is sealed (R26).
class Divider {
 public:
  Divider(HostedShard& shard, const Leader& leader, Proposer& proposer, ShardClient& client)
      : shard_(shard), leader_(leader), proposer_(proposer), client_(client) {}

  void divide(const request::Divide& order, Proposer::Then then);
  void advance();
  [[nodiscard]] bool idle() const { return jobs_.empty(); }

  // The epoch is over: all that wait get NotLeader.
  void abandon();

 private:
  // Shared with the client's callbacks, which may outlive this epoch.
  struct Job {
    request::Divide order;
    std::vector<Proposer::Then> callers;
    std::size_t awaited = 0;
    std::optional<Error> failure;
    Instant resident_at;

    std::shared_ptr<std::vector<filter::KeyHash>> written;  // and not yet sent
    std::optional<std::vector<ClaimedKey>> claims;          // likewise
    MemoryBudget::Charge charge;                            // for those
    std::optional<filter::PageId> next = filter::PageId{};
    std::size_t turns_without_piece = 0;
    bool sealed = false;
    bool all_sent = false;
  };
  using SharedJob = std::shared_ptr<Job>;

  // Empty while it goes on.
  [[nodiscard]] Outcome step(const SharedJob& job);
  [[nodiscard]] bool time_to_seal(const Job& job, const Partition& parent) const;
  void send_turn(const SharedJob& job, const Partition& parent);
  [[nodiscard]] std::vector<ClaimedKey> next_claims(Job& job, const Partition& parent) const;
  [[nodiscard]] std::uint64_t turn_bytes() const;
  [[nodiscard]] static Proposer::Then await(const SharedJob& job);

  HostedShard& shard_;
  const Leader& leader_;
  Proposer& proposer_;
  ShardClient& client_;
  std::map<PartitionId, SharedJob> jobs_;  // by the lower half
};

}  // namespace bloomery::node
