#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>

#include "router/service/catalog/description.hpp"
#include "router/service/catalog/settings.hpp"
#include "router/service/descriptor_cache.hpp"

namespace bloomery {

struct Creation {
  Description description;
  bool created = false;  // false: it existed with these settings
};

struct ReplaceOptions {
  bool overwrite = true;     // else a name in use is filter_exists
  bool allow_shrink = true;  // else it is would_shrink if the incoming filter has under half of the keys
  RebuildId rebuild = 0;     // these two as in request::Replace
  std::string keep_as;
};

// Creates, describes, drops and replaces filters.
class CatalogRequests {
 public:
  CatalogRequests(ShardCalls& shards, DescriptorCache& descriptors, std::mt19937_64& random)
      : shards_(shards), descriptors_(descriptors), random_(random) {}

  void create(const FilterTarget& target, const Settings& settings, const RequestContext& context,
              const Done<Creation>& done);

  // The filter that these settings would make, but for its id and its shards.
  void design(const std::string& name, const Settings& settings, const RequestContext& context,
              const Done<Descriptor>& done);

  void describe(const FilterTarget& target, const RequestContext& context, const Done<Description>& done) {
    describe(target, context, Detail::totals, done, nullptr);
  }
  void describe_partitions(const FilterTarget& target, const RequestContext& context,
                           const Done<Description>& done) {
    describe(target, context, Detail::partitions, done, nullptr);
  }

  void change_settings(const FilterTarget& target, const SettingsChange& change,
                       const RequestContext& context, const Done<Description>& done);

  // False if a condition of `change` does not hold; with a precondition, that is precondition_failed too. A
  // time that has passed drops the filter before the reply.
  void set_expiry(const FilterTarget& target, const ExpiryChange& change, const RequestContext& context,
                  const Done<bool>& done);

  void drop(const FilterTarget& target, const RequestContext& context, const Done<void>& done);

  // The filter `from` takes the name and loses its own. Readers get the old filter or the new.
  void replace(const FilterTarget& target, const FilterTarget& from, const ReplaceOptions& options,
               const RequestContext& context, const Done<Description>& done);

  // Describes the filter that has just taken a name, by the home shard's reply.
  void describe_arrival(const Result<response::Created>& created, const RequestContext& context,
                        const Done<Description>& done);

 private:
  // Makes `wanted`. A filter that exists need only match `settings`.
  void create_as(const Descriptor& wanted, const Settings& settings, const Precondition& precondition,
                 const RequestContext& context, const Done<Creation>& done);

  enum class Detail : std::uint8_t { totals, partitions };

  // `refused` is a descriptor of that name which a partition has just turned down.
  void describe(const FilterTarget& target, const RequestContext& context, Detail detail,
                const Done<Description>& done, const SharedDescriptor& refused);

  // Calls `gone` in place of `done` if the filter is dropped, or splits, before all its partitions are
  // measured.
  void measure(const SharedDescriptor& filter, const RequestContext& context, Detail detail,
               const Done<Description>& done, std::function<void()> gone);

  // Passes over a name that is free or fails its precondition, which the replace itself will find.
  void refuse_shrink(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
                     const Done<void>& done);

  // Once `source` is what `from` leads to, and will not split for a moment.
  void replace_with(const FilterTarget& target, const FilterTarget& from,
                    const Result<SharedDescriptor>& source, const ReplaceOptions& options,
                    const RequestContext& context, const Done<Description>& done);

  void write_expiry(const FilterTarget& target, const request::SetExpiry& set, const RequestContext& context,
                    const Done<bool>& done);

  // For version 1, whose home shards take no precondition on an expiry.
  void write_expiry_between_lookups(const FilterTarget& target, const request::SetExpiry& set,
                                    const RequestContext& context, const Done<bool>& done);

  ShardCalls& shards_;
  DescriptorCache& descriptors_;
  std::mt19937_64& random_;
};

// For a replace or a merge.
[[nodiscard]] Result<void> check_distinct(const FilterTarget& target, const FilterTarget& from);

}  // namespace bloomery
