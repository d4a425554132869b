#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "common/cluster/client/shard_client.hpp"
#include "node/serving/proposer.hpp"

namespace bloomery::node {

// Finds out whether filters whose `idle_due` has come are idle, and logs the verdicts together (R27). It only
// reads partitions, so a filter in use does not notice.
class IdleReviewer {
 public:
  IdleReviewer(HostedShard& shard, const Leader& leader, Proposer& proposer, ShardClient& client)
      : shard_(shard), leader_(leader), proposer_(proposer), client_(client) {}

  // Whether it would take review() now.
  [[nodiscard]] bool ready() const;

  // Only while the leader serves. A filter that gets no verdict yet stays due, and must be given again.
  void review(std::span<const Descriptor> due);

  // Whether more cold names would only wait in memory behind those that it has.
  [[nodiscard]] bool behind() const { return proposing_ || (fetching_ && !ready()); }

 private:
  // Shared with the client's callbacks, which may outlive this epoch.
  struct Inquiry {
    Instant started;
    ShardTime due{};
    std::size_t unanswered = 0;
    bool failed = false;
    Duration idle_for = Duration::max();  // the least of the answers
  };

  // Each gives the time for which the filter must be kept, which is 0 if it is idle, or nothing yet.
  [[nodiscard]] std::optional<Duration> time_left_here(const Descriptor& filter);
  [[nodiscard]] std::optional<Duration> time_left_everywhere(const Descriptor& filter);

  // The one that is under way for this `idle_due`, and whether it is new.
  [[nodiscard]] std::pair<std::shared_ptr<Inquiry>, bool> inquiry_into(const Descriptor& filter);

  [[nodiscard]] bool is_in_unapplied_entry(FilterId filter) const;

  HostedShard& shard_;
  const Leader& leader_;
  Proposer& proposer_;
  ShardClient& client_;
  std::map<FilterId, std::shared_ptr<Inquiry>> inquiries_;
  bool proposing_ = false;
  bool fetching_ = false;  // the last review lacked a cold filter

  // After a review that gave no verdict, the next waits for a fetch or until then.
  Instant paused_until_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace bloomery::node
