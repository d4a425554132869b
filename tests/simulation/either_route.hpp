#pragma once

#include <memory>
#include <utility>

#include "router/service/keys/many_filters.hpp"

// Sends a batch of an odd size as a request for many filters would, and any other alone. A client must not be
// able to tell.
namespace bloomery::sim {

inline void run_by_either_route(Router& router, const KeyOperationInfo& operation, const FilterTarget& target,
                                KeyViews keys, const RequestContext& context, KeysDone done) {
  if (keys.size() % 2 == 0 || !target.precondition.always_holds())
    return router.keys().run(operation, target, keys, context, std::move(done));
  const auto held = std::make_shared<std::pair<std::string, FilterKeys>>(target.name, FilterKeys{});
  held->second = {held->first, keys};
  run_on_many(router, operation, {&held->second, 1}, context,
              [held, done = std::move(done)](ManyResults results) {
                if (results.failures.empty()) return done({std::move(results.answers)});
                const auto& [error, has_answers] = results.failures.at(0);
                if (!has_answers) results.answers.clear();
                done({std::move(results.answers), error});
              });
}

inline void add_by_either_route(Router& router, const FilterTarget& target, KeyViews keys, RetryId id,
                                KeysDone done) {
  run_by_either_route(router, key_operation<request::Add>, target, keys, router.context(Access::full(), id),
                      std::move(done));
}

inline void check_by_either_route(Router& router, const FilterTarget& target, KeyViews keys,
                                  const Done<std::vector<filter::Answer>>& done) {
  run_by_either_route(
      router, key_operation<request::Check>, target, keys, router.context(Access::full()),
      [done](const KeyResult& result) { result.error ? done(fail(*result.error)) : done(result.answers); });
}

}  // namespace bloomery::sim
