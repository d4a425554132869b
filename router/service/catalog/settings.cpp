#include "router/service/catalog/settings.hpp"

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

Result<filter::Plan> plan_filter(const Settings& settings) {
  const filter::Goal& goal = settings.goal;
  if (const auto objection = goal.kind().objection(goal, settings.seed.value_or(0))) {
    return fail(ErrorCode::invalid_request, "a {} filter {}", goal.kind().name(), *objection);
  }
  if (const std::optional<filter::Plan> plan = filter::plan(goal)) return *plan;
  if (goal.partitions == 0 || goal.kind().hashing().foreign || goal.partitions == limits::partitions) {
    return fail(ErrorCode::invalid_request,
                "capacity is {}, too many keys for an error_rate of {}; lower the one or raise the other",
                goal.capacity, goal.error_rate);
  }
  return fail(
      ErrorCode::invalid_request,
      "partitions is {}, too few for {} keys at an error_rate of {}; use more, up to {}, or leave it out",
      goal.partitions, goal.capacity, goal.error_rate, limits::partitions);
}

}  // namespace bloomery
