#pragma once

#include <functional>
#include <vector>

#include "node/serving/replier.hpp"

namespace bloomery::node {

// Sees an AddMany through. One entry has the shares of the filters that are ready. Each share that is left,
// or that the entry leaves unsettled, then goes through the leader as an Add under the ticket that it had in
// the entry. So it counts once, whichever way each attempt of the call takes it.
class ManyAdder {
 public:
  using Receive = std::function<void(PendingCall)>;

  ManyAdder(HostedShard& shard, Proposer& proposer, Replier& replier, Receive receive)
      : shard_(shard), proposer_(proposer), replier_(replier), receive_(std::move(receive)) {}

  void add(PendingCall pending, Duration time_left);  // until its ticket's deadline

 private:
  [[nodiscard]] std::vector<bool> choose_logged(const FilterShares& keys);
  void add_the_rest(PendingCall& pending, Instant no_resend_from, std::vector<filter::Answer> answers);

  HostedShard& shard_;
  Proposer& proposer_;
  Replier& replier_;
  Receive receive_;
};

}  // namespace bloomery::node
