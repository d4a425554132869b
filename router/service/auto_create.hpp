#pragma once

#include "router/service/router.hpp"

namespace bloomery {

// What `settings` ask of a filter that exists, unless they are `like` another's.
[[nodiscard]] inline Needs needs_of(const Settings& settings) {
  return {settings.goal, settings.ttl.has_value(), settings.any_layout};
}

// An operation on keys that makes its filter if there is none: from `settings`, or from the template that
// fits its name if there are none or they yield to it. Of clients that race, one creates it, and the others
// use it. Each step has the whole timeout.
template <class Reply>
struct AutoCreate {
  Router& router;
  const KeyOperationInfo& operation;
  FilterTarget target;
  std::optional<Settings> settings;
  KeyViews keys;
  RequestContext context;
  std::function<void(Reply)> done;
  Lease lease;  // of a claim

  // A filter that exists must be as good as `settings` would make it, unless they yield to its template.
  void run() &&;

  // After the operation has found no filter. Another client may drop each one that it makes, and after
  // `attempts` of them it gives filter_not_found.
  void create_and_retry(int attempts) const;

 private:
  void attempt(const FilterTarget& filter, int creations) const;
  void create_from(const Settings& chosen, int attempts) const;

  // Calls `then(itself, settings)` with the template's, and itself without what it needed of the filter; or
  // else with null.
  template <class Then>
  void with_template(Then then) const;
};

}  // namespace bloomery
