#include <algorithm>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/sizing.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

constexpr std::uint64_t forecast_capacities = 4;
constexpr std::uint64_t points_per_capacity = 20;

// A model of one generation of one partition.
class PartitionModel {
 public:
  PartitionModel(const filter::Goal& goal, const filter::LayerGeometry& first)
      : goal_(goal), newest_(first) {}

  // False if it cannot hold so many. `keys` never falls from one call to the next.
  [[nodiscard]] bool fill_to(std::uint64_t keys) {
    while (keys > older_keys_ + newest_.capacity) {
      const auto next = filter::next_layer(goal_, layers_++, newest_);
      if (!next) return false;
      older_keys_ += newest_.capacity;
      older_bytes_ += newest_.bytes();
      older_rate_ = rate_with(newest_.capacity);
      newest_ = *next;
    }
    newest_keys_ = keys - older_keys_;
    return true;
  }

  [[nodiscard]] std::uint64_t bytes() const {
    return older_bytes_ + goal_.kind().model().bytes_with(newest_, newest_keys_);
  }
  [[nodiscard]] double error_rate() const { return rate_with(newest_keys_); }

 private:
  [[nodiscard]] double rate_with(std::uint64_t newest_keys) const {
    return older_rate_ + (1 - older_rate_) * filter::estimated_error_rate(newest_, newest_keys);
  }

  filter::Goal goal_;
  filter::LayerGeometry newest_;
  std::size_t layers_ = 1;
  std::uint64_t newest_keys_ = 0;
  std::uint64_t older_keys_ = 0;
  std::uint64_t older_bytes_ = 0;
  double older_rate_ = 0;
};

}  // namespace

Started show_forecast(Call& call) {
  const auto settings = settings_from_query(call.arguments.parameters);
  if (!settings) return fail(settings.error());
  const auto plan = plan_filter(*settings);
  if (!plan) return fail(plan.error());

  PartitionModel partition{settings->goal, plan->first_layer};
  const std::uint64_t capacity = settings->goal.capacity;
  const std::uint64_t steps = std::min(capacity, points_per_capacity);
  // In a steady stream, each generation of a rolling filter takes its share of the keys of a window.
  const bool rolling = settings->goal.kind().can(filter::Capability::rotate);
  const std::uint64_t generations = settings->goal.kind().generations();
  const std::uint64_t shares = std::uint64_t{plan->partitions} * (rolling ? filter::rotations_per_window : 1);
  Json points = Json::array();
  for (std::uint64_t step = 0; step <= steps * forecast_capacities; ++step) {
    const std::uint64_t keys = capacity * step / steps;
    if (!partition.fill_to((keys + shares - 1) / shares)) break;
    points.push_back({{"keys", keys},
                      {"bytes", partition.bytes() * generations * plan->partitions},
                      {"estimated_error_rate", partition.error_rate() * static_cast<double>(generations)}});
  }
  call.reply(json_response({{"points", points}}));
  return {};
}

}  // namespace bloomery::api
