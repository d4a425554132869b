#pragma once

#include <utility>
#include <vector>

#include "router/service/router.hpp"

// For tests that stand where a front would.
namespace bloomery::test {

inline RequestContext writer(const Router& router, RetryId id = {}) {
  return router.context(Access::full(), id);
}

template <class Op>
void write_keys(Router& router, const FilterTarget& target, KeyViews keys, RetryId id, KeysDone done) {
  router.keys().run(key_operation<Op>, target, keys, writer(router, id), std::move(done));
}

inline void check_keys(Router& router, const FilterTarget& target, KeyViews keys,
                       const Done<std::vector<filter::Answer>>& done) {
  router.keys().run(
      key_operation<request::Check>, target, keys, router.context(Access::full()),
      [done](const KeyResult& result) { result.error ? done(fail(*result.error)) : done(result.answers); });
}

}  // namespace bloomery::test
