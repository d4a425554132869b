#pragma once

#include <optional>
#include <vector>

#include "router/service/descriptor_cache.hpp"

namespace bloomery {

// What the home shard must find under a name. Both are unset if anything will do.
struct ExpectedFilter {
  std::optional<std::vector<FilterId>> only_ids;
  bool free = false;  // in place of `only_ids`, for a request that needs no filter
};

// Changes a name only while a precondition holds, by compare-and-swap: the precondition is tested on what a
// lookup finds, and the home shard acts only if the name still leads there. A repeat gets its first reply,
// although the precondition may now fail.
template <class Op>
struct ConditionalWrite {
  ShardCalls& shards;
  DescriptorCache& descriptors;
  FilterTarget target;
  RequestContext context;
  std::function<Op(const ExpectedFilter&)> make_request;
  ShardCalls::Replied<Op> done;

  void run() const {
    if (!target.precondition.always_holds()) return attempt(std::nullopt, {});
    shards.to_home(target.name, make_request({}), context, done);
  }

 private:
  // The last attempt expected the filter `expected_before`, 0 for none, and got `error`.
  void attempt(std::optional<FilterId> expected_before, const Error& error) const {
    descriptors.look_up(target.name, context, [=, *this](const Result<SharedDescriptor>& found) {
      if (!found && found.error().code != ErrorCode::filter_not_found) return done(fail(found.error()));
      const FilterId holder = found ? (*found)->id : 0;
      if (expected_before == holder) return done(fail(error));

      // A request that is refused still goes, for the id 0 that no filter has, to fetch a remembered reply.
      const std::optional<Error> refusal =
          target.precondition.refusal(target.name, found ? found->get() : nullptr);
      const ExpectedFilter expected{std::vector<FilterId>{refusal ? 0 : holder}, !refusal && !found};
      shards.to_home(target.name, make_request(expected), context, [=, *this](const auto& reply) {
        if (!failed_with(reply, ErrorCode::precondition_failed) &&
            !failed_with(reply, ErrorCode::filter_exists))
          return done(reply);
        refusal ? done(fail(*refusal)) : attempt(holder, reply.error());
      });
    });
  }
};

}  // namespace bloomery
