#pragma once

#include <optional>
#include <string>
#include <utility>

#include "common/cluster/etcd/mirror.hpp"
#include "common/cluster/etcd/plans.hpp"
#include "common/cluster/etcd/presence.hpp"

namespace bloomery::etcd {

// Makes a node a member and keeps it one: it founds the cluster when its turn comes, and registers again when
// etcd has forgotten it.
class Joiner {
 public:
  Joiner(Mirror& mirror, Presence& presence, JoinRequest request, Done<SharedView> done)
      : mirror_(mirror), presence_(presence), request_(std::move(request)), done_(std::move(done)) {}

  // Does what the mirror now calls for. Call it on each new view, and now and then.
  void advance();

  [[nodiscard]] bool is_member() const { return registered_ && !retired_; }

  // Fails the join if it is still under way.
  void cancel(const Error& cause = stopping().value());
  void retire(std::function<void()> done);

 private:
  void follow_membership(const ClusterView& view);
  void announce();
  void wait_for_presence(const ClusterView& view);
  void register_node();
  [[nodiscard]] const Member* rival() const;
  bool wait_for_rival();
  void commit(const Transaction& transaction);
  void succeed();
  void refuse(const Error& error);
  void explain(const std::string& reason);

  Mirror& mirror_;
  Presence& presence_;
  JoinRequest request_;
  Done<SharedView> done_;  // empty once the join is over
  bool registered_ = false;
  bool retired_ = false;
  bool busy_ = false;
  Instant not_before_;
  std::optional<Instant> rival_seen_at_;
  std::string reason_;
  Instant explained_at_;
};

}  // namespace bloomery::etcd
