#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/protocol/descriptor.hpp"

namespace bloomery {

// What a client that would have made a filter needs of one that it finds.
struct Needs {
  std::optional<filter::Goal> goal;
  bool may_expire = false;
  bool any_layout = false;
};

// What must be true of a name for a request to act on it. The default always holds.
struct Precondition {
  std::optional<std::vector<FilterId>> only_ids;  // If-Match
  bool must_exist = false;                        // If-Match: *
  std::vector<FilterId> except_ids;               // If-None-Match
  bool must_be_free = false;                      // If-None-Match: *
  std::optional<Needs> needs;
  RebuildId loads = 0;    // the request is this rebuild's loader, and the filter must be what that fills
  FilterId succeeds = 0;  // the filter must be of this lineage

  [[nodiscard]] bool always_holds() const {
    return !only_ids && !must_exist && except_ids.empty() && !must_be_free && !needs && loads == 0 &&
           succeeds == 0;
  }

  // An expiry can change while a kept descriptor stays good.
  [[nodiscard]] bool needs_lookup() const { return needs && !needs->may_expire; }

  // precondition_failed, or filter_exists if only `needs` are not met. `filter` is null if the name is free.
  [[nodiscard]] std::optional<Error> refusal(const std::string& name, const Descriptor* filter) const;
};

// The filter that a request is for. No request acts on one that fails the precondition, whatever takes the
// name meanwhile.
struct FilterTarget {
  // NOLINTBEGIN(*-explicit-*): a name alone is the usual target
  FilterTarget(std::string filter, Precondition condition = {})
      : name(std::move(filter)), precondition(std::move(condition)) {}
  FilterTarget(const char* filter) : name(filter) {}
  // NOLINTEND(*-explicit-*)

  std::string name;
  Precondition precondition;
};

// For a client that asked for no expiry, and found a filter that has one.
[[nodiscard]] Error unasked_expiry(const std::string& name);

}  // namespace bloomery
