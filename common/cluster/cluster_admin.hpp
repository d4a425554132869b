#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/cluster/cluster_view.hpp"

namespace bloomery {

// What an operator may change. Any thread may call it, no call blocks, and `done` may run on any thread.
// An unknown name is `not_found` and a refusal `precondition_failed`. After `unavailable` the change may or
// may not have been made, and asking again is safe.
class ClusterAdmin {
 public:
  virtual ~ClusterAdmin() = default;

  // Has the member's shards move to the others. Refused if fewer than `replicas` would be left to hold them.
  virtual void drain(std::string name, Done<void> done) = 0;
  virtual void undrain(std::string name, Done<void> done) = 0;

  // Forgets a member that is down or drained. Its data directory can join again only while a shard's
  // record lists it.
  virtual void remove(std::string name, Done<void> done) = 0;

  // Rebuilds a store that is empty or rolled back from the view's `id`, `shards`, `replicas`, `founders`,
  // `members` and `records`, one for each shard. A stored record is never replaced by an older one.
  virtual void restore(ClusterView view, Done<void> done) = 0;
};

}  // namespace bloomery
