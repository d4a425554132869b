#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "router/service/precondition.hpp"
#include "router/service/shard_calls.hpp"

namespace bloomery {

class TemplateCounters;

// A descriptor as a router keeps it.
struct KnownFilter : Descriptor {
  KnownFilter(Descriptor found, std::uint32_t shards, Instant now)
      : Descriptor(std::move(found)),
        map(*this, shards),
        found_at(now),
        has_recent_splits(std::ranges::any_of(splits, &Split::may_recall)) {}

  PartitionMap map;
  Instant found_at;
  bool has_recent_splits;

  // What TemplateMeters last found for its name.
  mutable std::uint64_t templates_version = 0;
  mutable TemplateCounters* template_counters = nullptr;
};
using SharedDescriptor = std::shared_ptr<const KnownFilter>;

// Finds a filter's descriptor by name, and keeps those most recently used. A kept one may be out of date,
// which is safe because partitions refuse it (R4). That a name is unused is never kept.
class DescriptorCache {
 public:
  DescriptorCache(ShardCalls& shards, std::size_t capacity) : shards_(shards), capacity_(capacity) {}

  // Null if none is kept. The reference is good until the next lookup ends, or another is kept or forgotten.
  [[nodiscard]] const SharedDescriptor& cached(std::string_view name);

  // Asks the home shard, so the result was true at some moment after this call.
  void look_up(const std::string& name, const RequestContext& context, Done<SharedDescriptor> done);

  // Likewise, but refuses a filter that fails the precondition.
  void find(const FilterTarget& target, const RequestContext& context, Done<SharedDescriptor> done);

  // Likewise, for a request that needs no filter: null if the name is free and the precondition allows that.
  void find_if_any(const FilterTarget& target, const RequestContext& context, Done<SharedDescriptor> done);

  // Only whether the precondition holds. One that always does costs no lookup.
  void test_precondition(const FilterTarget& target, const RequestContext& context, const Done<void>& done);

  SharedDescriptor keep(Descriptor descriptor);
  void forget(std::string_view name);
  void clear();

 private:
  using Recency = std::list<std::string_view>;
  struct Kept {
    SharedDescriptor filter;
    Recency::iterator place;
    std::uint64_t moved_at = 0;  // to the front, by `moves_`
  };

  ShardCalls& shards_;
  std::size_t capacity_;
  Recency recency_;  // most recent first; here and below, the names lie in the descriptors
  boost::unordered_flat_map<std::string_view, Kept, std::hash<std::string_view>> by_name_;
  std::uint64_t moves_ = 0;
};

}  // namespace bloomery
