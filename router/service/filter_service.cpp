#include "router/service/filter_service.hpp"

#include <xxhash.h>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

std::optional<Error> against_type(const Settings& settings) {
  const filter::Goal& goal = settings.goal;
  const auto refuse = [&](std::string_view cause) {
    return make_error(ErrorCode::invalid_request, "a {} filter {}", filter::name_of(goal.type), cause);
  };
  const bool rolling = goal.type == filter::Type::rolling;
  if (rolling && goal.window_seconds == 0) return refuse("needs window_seconds");
  if (!rolling && goal.window_seconds != 0) return refuse("takes no window_seconds; set type to rolling");
  if (goal.grow && !filter::can_grow(goal.type)) return refuse("cannot grow; leave grow out");
  if (goal.type != filter::Type::classic) return std::nullopt;
  if (goal.partitions > 1) return refuse("has one partition; leave partitions out");
  if (settings.seed.value_or(0) != 0) return refuse("has the seed 0; leave seed out");
  return std::nullopt;
}

}  // namespace

RequestId idempotency_id(std::span<const std::string_view> parts) {
  // Each part is hashed alone, so that moving a byte from one to the next gives another id.
  std::vector<XXH128_hash_t> hashes;
  hashes.reserve(parts.size());
  for (const std::string_view part : parts) hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t whole = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return {whole.high64, whole.low64};
}

Result<filter::Plan> plan_filter(const Settings& settings) {
  const filter::Goal& goal = settings.goal;
  if (auto refusal = against_type(settings)) return fail(*std::move(refusal));
  if (const std::optional<filter::Plan> plan = filter::plan(goal)) return *plan;
  if (goal.partitions == 0 || goal.type == filter::Type::classic || goal.partitions == limits::partitions) {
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
