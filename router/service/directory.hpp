#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "router/service/precondition.hpp"

namespace bloomery {

using SharedDescriptor = std::shared_ptr<const Descriptor>;

// Finds a filter's descriptor by name, and keeps those most recently used. A kept one may be out of date,
// which is safe because partitions refuse it (R4). That a name is unused is never kept.
class Directory {
 public:
  Directory(ShardClient& client, std::size_t capacity) : client_(client), capacity_(capacity) {}

  // Null if none is kept.
  [[nodiscard]] SharedDescriptor cached(std::string_view name);

  // Asks the home shard, so the result was true at some moment after this call.
  void look_up(const std::string& name, Instant give_up_at, Done<SharedDescriptor> done);

  // Likewise, but refuses a filter that fails the precondition.
  void find(const FilterTarget& target, Instant give_up_at, Done<SharedDescriptor> done);

  // Likewise, for a request that needs no filter: null if the name is free and the precondition allows that.
  void find_if_any(const FilterTarget& target, Instant give_up_at, Done<SharedDescriptor> done);

  SharedDescriptor keep(Descriptor descriptor);
  void forget(std::string_view name);

  // Calls back as soon as `shards()` is known, or with `unavailable`.
  void when_founded(Instant give_up_at, Done<void> done);
  [[nodiscard]] std::uint32_t shards() const { return view_->shards; }
  [[nodiscard]] const SharedView& view() const { return view_; }

  void on_view(SharedView view);
  void on_tick(Instant now);

 private:
  struct Waiter {
    Instant give_up_at;
    Done<void> done;
  };
  using Recency = std::list<SharedDescriptor>;

  ShardClient& client_;
  std::size_t capacity_;
  SharedView view_ = std::make_shared<const ClusterView>();
  std::vector<Waiter> waiters_;
  Recency recency_;                                                  // most recent first
  std::unordered_map<std::string_view, Recency::iterator> by_name_;  // the names lie in `recency_`
};

}  // namespace bloomery
