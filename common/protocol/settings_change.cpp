#include "common/protocol/settings_change.hpp"

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/partition_tree.hpp"

namespace bloomery {
namespace {

std::uint8_t deepest_split(const Descriptor& filter) {
  const filter::PartitionTree tree{filter.goal.partitions, filter.split_parents()};
  std::uint8_t depth = 0;
  for (std::uint32_t number = filter.goal.partitions; number < tree.numbers(); ++number) {
    if (tree.answers(number)) depth = std::max(depth, tree.place_of(number).span.depth);
  }
  return depth;
}

}  // namespace

bool Resize::valid() const {
  return goal.in_range() && goal.partitions >= 1 && goal.kind().can(filter::Capability::rotate) &&
         first_layer.valid() && first_layer.kind_id == goal.kind_id && first_layer.depth == 0;
}

Descriptor Resize::stand_in_for(const Descriptor& filter) const {
  const std::uint8_t depth = deepest_split(filter);
  Descriptor alike{
      .goal = goal, .first_shard = filter.first_shard, .first_layer = first_layer.over({depth, 0})};
  alike.goal.partitions = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(std::uint64_t{goal.partitions} << depth, UINT32_MAX));
  return alike;
}

Result<std::optional<Resize>> plan_resize(const Descriptor& filter, const SettingsChange& change) {
  filter::Goal goal = filter.goal;
  goal.window_seconds = change.window_seconds.value_or(goal.window_seconds);
  goal.capacity = change.capacity.value_or(goal.capacity);
  goal.error_rate = change.error_rate.value_or(goal.error_rate);
  if (goal == filter.goal) return std::nullopt;
  if (!goal.kind().can(filter::Capability::rotate)) {
    return fail(
        ErrorCode::invalid_request,
        "the type of \"{}\" is {}, and only a {} filter's window_seconds, capacity and error_rate can "
        "change in place; rebuild it with the new settings",
        filter.name, goal.kind().name(), filter::type_names(filter::Capability::rotate));
  }
  // Generations last as long as before until the keys that were promised the old window have left.
  if (!goal.grow && goal.window_seconds < filter.goal.window_seconds &&
      goal.capacity < filter.goal.capacity) {
    return fail(ErrorCode::invalid_request,
                "\"{}\" cannot grow, and keeps its old window until its keys have left, so it would fill up; "
                "shorten the window now, and lower the capacity once earlier_generations is 0",
                filter.name);
  }
  Resize resize{{filter.id, filter.generation}, goal, filter.first_layer};
  if (goal.capacity == filter.goal.capacity && goal.error_rate == filter.goal.error_rate) return resize;

  const std::optional<filter::Plan> plan = filter::plan(goal);
  if (!plan) {
    return fail(
        ErrorCode::invalid_request,
        "the hashes of \"{}\" cannot give an error_rate of {} for {} keys: they and its partitions ({}) "
        "are fixed, and too many keys would share one; ask for less, or rebuild it with more partitions",
        filter.name, goal.error_rate, goal.capacity, goal.partitions);
  }
  if (!filter::takes_capacity(goal, plan->first_layer.capacity, deepest_split(filter))) {
    return fail(
        ErrorCode::invalid_request,
        "\"{}\" has split and cannot grow, and {} keys would fall too unevenly on its partitions; give "
        "a larger capacity, or rebuild it",
        filter.name, goal.capacity);
  }
  resize.first_layer = plan->first_layer;
  return resize;
}

}  // namespace bloomery
