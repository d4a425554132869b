#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "common/protocol/ids.hpp"
#include "node/replication/options.hpp"

namespace bloomery::node {

// The leases that this replica has given, and must wait out before it serves as a leader itself (R10).
class GrantedLeases {
 public:
  // A short lease does not end a longer one that was given before it.
  void grant(NodeId leader, Epoch epoch, Instant at, Duration lease) {
    const Grant next{epoch, at, at + timing::lease_wait(lease)};
    Grant& held = grants_.try_emplace(leader, next).first->second;
    held = {epoch, at, std::max(held.until, next.until)};
  }

  // A node that has seen a later epoch has stopped using its lease.
  void on_heard(NodeId node, Epoch epoch) {
    const auto found = grants_.find(node);
    if (found != grants_.end() && found->second.epoch < epoch) grants_.erase(found);
  }

  // That leader has waited out all those before it.
  void on_established(NodeId leader) {
    std::erase_if(grants_, [leader](const auto& grant) { return grant.first != leader; });
  }

  [[nodiscard]] bool all_expired(Instant now) const {
    return std::ranges::all_of(grants_, [now](const auto& grant) { return now >= grant.second.until; });
  }

  [[nodiscard]] std::optional<Instant> last_to(NodeId node) const {
    const auto found = grants_.find(node);
    return found == grants_.end() ? std::nullopt : std::optional{found->second.at};
  }

 private:
  struct Grant {
    Epoch epoch = 0;
    Instant at;
    Instant until;
  };

  std::map<NodeId, Grant> grants_;
};

}  // namespace bloomery::node
