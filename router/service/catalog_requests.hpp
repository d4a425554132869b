#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "router/service/directory.hpp"
#include "router/service/filter_service.hpp"
#include "router/service/guarded_calls.hpp"

namespace bloomery {

// Creates, describes, drops and replaces filters. The cluster must be founded, but for describe() and
// replace().
class CatalogRequests {
 public:
  CatalogRequests(ShardClient& client, Directory& directory)
      : client_(client), directory_(directory), guarded_(client, directory) {}

  // A filter that exists may have another seed than `wanted`, unless `seed_given`.
  void create(Descriptor wanted, const Precondition& precondition, bool seed_given, IdempotencyId id,
              Instant give_up_at, Done<Creation> done);

  // `refused` is a descriptor of that name which a partition has just turned down.
  void describe(const FilterTarget& target, Instant give_up_at, Done<Description> done,
                const SharedDescriptor& refused = nullptr);

  void set_expiry(const FilterTarget& target, const ExpiryChange& change, Duration left, IdempotencyId id,
                  Instant give_up_at, Done<bool> done);
  void drop(const FilterTarget& target, IdempotencyId id, Instant give_up_at, Done<void> done);

  void replace(const FilterTarget& target, const FilterTarget& from, bool only_if_free, IdempotencyId id,
               Instant give_up_at, Done<Description> done);

  // Describes the filter that has just taken a name, by the home shard's response.
  void describe_arrival(Response response, Instant give_up_at, Done<Description> done);

 private:
  // Calls `dropped` in place of `done` if the filter is gone before all its partitions are measured.
  void measure(const SharedDescriptor& descriptor, Instant give_up_at, Done<Description> done,
               std::function<void()> dropped);

  // For version 1, whose home shards take no guard on an expiry.
  void set_expiry_between_lookups(const FilterTarget& target, const request::SetExpiry& set, IdempotencyId id,
                                  Instant give_up_at, const Done<bool>& done);

  ShardClient& client_;
  Directory& directory_;
  GuardedCalls guarded_;
};

}  // namespace bloomery
