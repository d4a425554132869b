#include "router/service/catalog/settings.hpp"

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/protocol/descriptor.hpp"

namespace bloomery {

Settings Settings::for_kind(const filter::FilterKind& kind) const {
  Settings settings = *this;
  if (kind.type() != goal.kind().type() || (!any_layout && kind.layout() != goal.kind().layout()))
    return settings;
  settings.goal.kind_id = kind.id();
  if (default_grow) settings.goal.grow = kind.can(filter::Capability::grow);
  if (!settings.goal.may_be_open_ended()) settings.goal.expansion = goal.stated_expansion();
  return settings;
}

Settings Settings::for_version(ProtocolVersion version) const {
  if (is_known_in(version, goal.kind_id)) return *this;
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    Settings older = for_kind(*kind);
    if (is_known_in(version, older.goal.kind_id) && older.goal.in_range()) return older;
  }
  return *this;
}

Result<filter::Plan> plan_filter(const Settings& settings) {
  const filter::Goal& goal = settings.goal;
  if (const auto objection = goal.kind().objection(goal, settings.seed.value_or(0))) {
    return fail(ErrorCode::invalid_request, "a {} filter {}", goal.kind().name(), *objection);
  }
  if (const std::optional<filter::Plan> plan = filter::plan(goal)) return *plan;
  if (goal.kind().can(filter::Capability::redisbloom)) {
    return fail(ErrorCode::invalid_request,
                "the layout redisbloom cannot keep an error_rate of {} at a capacity of {}; raise the "
                "capacity, or use another layout",
                goal.error_rate, goal.capacity);
  }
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
