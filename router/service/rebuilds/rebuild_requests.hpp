#pragma once

#include <functional>
#include <optional>
#include <random>
#include <string>

#include "router/service/catalog/catalog_requests.hpp"
#include "router/service/keys/key_requests.hpp"

namespace bloomery {

// Begins, loads, commits and abandons rebuilds (R25). All but the first give not_found once it has ended.
class RebuildRequests {
 public:
  RebuildRequests(ShardCalls& shards, DescriptorCache& descriptors, CatalogRequests& catalog,
                  KeyRequests& keys, std::mt19937_64& random)
      : shards_(shards), descriptors_(descriptors), catalog_(catalog), keys_(keys), random_(random) {}

  // The successor's settings, given the filter's goal, or null for a first build.
  using Changes = std::function<Result<Settings>(const filter::Goal*)>;

  // Calls back once every add is mirrored.
  void begin(const FilterTarget& target, const Changes& changes, const RequestContext& context,
             const Done<RebuildId>& done);

  // To the successor alone. It renews the lease. `keys` must stay valid until the callback.
  void add(const FilterTarget& target, RebuildId id, KeyViews keys, const RequestContext& context,
           const KeysDone& done);

  struct Commit {
    bool allow_shrink = false;
    std::string keep_as;  // a free name for the filter that is succeeded, or empty to drop it
  };
  void commit(const FilterTarget& target, RebuildId id, const Commit& options, const RequestContext& context,
              const Done<Description>& done);

  void abandon(const FilterTarget& target, RebuildId id, const RequestContext& context,
               const Done<void>& done);

 private:
  [[nodiscard]] RebuildId new_id(const std::string& name);  // never one that was used before
  void begin_first(Descriptor wanted, RebuildId id, const RequestContext& context,
                   const Done<RebuildId>& done);
  void begin_succeeding(const Descriptor& filter, Descriptor wanted, RebuildId id,
                        const RequestContext& context, const Done<RebuildId>& done);
  void mirror_adds(const Descriptor& filter, RebuildId id, const RequestContext& context,
                   const Done<RebuildId>& done);

  ShardCalls& shards_;
  DescriptorCache& descriptors_;
  CatalogRequests& catalog_;
  KeyRequests& keys_;
  std::mt19937_64& random_;
};

// Without the successor's hidden name.
[[nodiscard]] Error in_users_words(Error error, const std::string& name, RebuildId id);

}  // namespace bloomery
