#include "common/filter/core/sizing.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <tuple>
#include <utility>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint64_t partition_bytes = std::uint64_t{32} << 20;

// The chance that `capacity` keys overfill some partition.
constexpr double overflow_chance = 1e-9;

// The textbook's formula gives a rate a little above the one asked for, and far above it in a small filter.
constexpr double textbook_slack = 1.05;

constexpr double first_layer_share = 0.8;
constexpr std::size_t first_doubling_layer = 32;
constexpr std::uint64_t max_grown_capacity = std::uint64_t{1} << 32;

// A filter of no known size spreads its rate evenly over the layers that take it to 5,000 times its capacity.
// Smaller steps would leave less of it empty, but make more layers to read, each with a tighter rate.
namespace open_ended {

constexpr double first_share = 0.04;
constexpr std::size_t even_layers = 13;
constexpr double even_share = 0.069;
constexpr std::uint64_t first_step = 12;

// R2: 3 / ((i + 2) (i + 3)) sums to 1 over all i from 1.
double share(std::size_t index) {
  if (index <= even_layers) return index == 0 ? first_share : even_share;
  const auto i = static_cast<double>(index - even_layers);
  return (1 - first_share - even_layers * even_share) * 3 / ((i + 2) * (i + 3));
}

// From the third on, a layer takes 65% as many keys as all before it. So a partition never has to
// fault in more than it has, but for one step while it is small.
std::uint64_t keys(const Goal& goal, std::size_t index) {
  std::uint64_t before = partition_capacity(goal.capacity, std::max(goal.partitions, 1U));
  std::uint64_t layer = before * first_step;
  for (std::size_t at = 1; at < index && layer < max_capacity; ++at) {
    before += layer;
    layer = before * 13 / 20;
  }
  return layer;
}

}  // namespace open_ended

std::uint64_t expanded_keys(const Goal& goal, std::size_t index, const LayerGeometry& previous) {
  const std::uint64_t factor = std::max(goal.expansion, index < first_doubling_layer ? 1U : 2U);
  const std::uint64_t expanded = std::min(previous.capacity, max_grown_capacity) * factor;
  return std::max(previous.capacity, std::min(expanded, max_grown_capacity));
}

// R2: 1 / (i (i + 1)) sums to 1 over all i from 1. A geometric series would cost late layers far more bits.
double layer_rate(const Goal& goal, std::size_t index) {
  if (!goal.grow) {
    return goal.generation_rate();
  }
  if (goal.open_ended()) return goal.generation_rate() * open_ended::share(index);
  const auto i = static_cast<double>(index);
  return goal.generation_rate() * (index == 0 ? first_layer_share : (1 - first_layer_share) / (i * (i + 1)));
}

Demand next_demand(const Goal& goal, std::size_t index, const LayerGeometry& previous) {
  if (const auto prescribed = goal.kind().model().prescribed(goal, index, &previous)) return *prescribed;
  const double rate = layer_rate(goal, index);
  const std::uint64_t wanted =
      goal.open_ended() ? open_ended::keys(goal, index) : expanded_keys(goal, index, previous);
  return {.capacity = std::min({wanted, max_capacity, most_keys(rate)}),
          .rate = rate,
          .one_of_many = goal.open_ended()};
}

std::optional<LayerGeometry> size_layer(KindId id, const Demand& demand) {
  std::optional<LayerGeometry> layer = kind_of(id).model().size(demand);
  if (layer) layer->kind_id = id;
  return layer;
}

std::optional<Plan> plan_over(const Goal& goal, std::uint32_t partitions) {
  // Filters that are made by the million are made alike.
  thread_local std::tuple<KindId, Demand> last_asked;
  thread_local std::optional<LayerGeometry> layer;
  const std::optional<Demand> prescribed = goal.kind().model().prescribed(goal, 0, nullptr);
  const Demand demand = prescribed.value_or(Demand{partition_capacity(goal.first_capacity(), partitions),
                                                   layer_rate(goal, 0), partitions, goal.grow});
  const std::tuple asked{goal.kind_id, demand};
  if (std::exchange(last_asked, asked) != asked) {
    layer = std::apply(size_layer, asked);
  }
  if (!layer ||
      (prescribed && estimated_error_rate(*layer, layer->capacity) > goal.error_rate * textbook_slack))
    return std::nullopt;
  const std::uint64_t bytes =
      goal.kind().model().bytes_with(*layer, demand.capacity) * goal.kind().generations() * partitions;
  return Plan{.partitions = partitions,
              .first_layer = *layer,
              .bytes = bytes,
              .bits_per_key = static_cast<double>(bytes) * CHAR_BIT / static_cast<double>(goal.capacity),
              .hashes = layer->hashes()};
}

std::uint64_t whole_root(std::uint64_t value) {
  std::uint64_t root = 0;
  for (std::uint64_t bit = std::uint64_t{1} << (std::bit_width(value >> 1U) / 2); bit != 0; bit >>= 1U) {
    if ((root | bit) * (root | bit) <= value) root |= bit;
  }
  return root;
}

// Keys that fall at random pass their mean by more with a chance under 1e-11.
std::uint64_t sure_margin(std::uint64_t mean) { return 7 * whole_root(mean) + 16; }

constexpr std::uint64_t largest_margin(std::uint64_t mean) { return mean / 256; }

std::uint64_t bytes_over(std::span<const LayerState> layers, Span span) {
  std::uint64_t bytes = 0;
  for (const LayerState& layer : layers) bytes += layer.geometry.over(span).bytes();
  return bytes;
}

std::uint32_t partitions_for(double bytes) {
  return static_cast<std::uint32_t>(std::min<double>(std::ceil(bytes / partition_bytes), max_partitions));
}

}  // namespace

// Bernstein's bound on the keys that fall to the fullest partition.
std::uint64_t partition_capacity(std::uint64_t capacity, std::uint32_t partitions) {
  const double mean = static_cast<double>(capacity) / partitions;
  const double surprise = std::log(partitions / overflow_chance);
  const double excess = surprise / 3 + std::sqrt(surprise * surprise / 9 + 2 * mean * surprise);
  return std::min(capacity, static_cast<std::uint64_t>(std::ceil(mean + excess)));
}

std::uint64_t share_of_capacity(std::uint64_t capacity, unsigned depth) {
  if (depth == 0) return capacity;
  const std::uint64_t mean = capacity >> depth;
  return mean + std::min(sure_margin(mean), largest_margin(mean));
}

bool Goal::in_range() const {
  return capacity >= 1 && capacity <= max_capacity && error_rate > 0 && error_rate <= 0.5 &&
         partitions <= max_partitions && is_known(kind_id) && !kind().objection(*this, 0) &&
         (!open_ended() || may_be_open_ended());
}

// A rolling filter begins again in each generation, and a table has no layers.
bool Goal::may_be_open_ended() const {
  return grow && kind().can(Capability::split) && !kind().can(Capability::rotate) &&
         !kind().can(Capability::resize);
}

// An even stream brings a fifth of a window's keys in each generation; room for a quarter spares it growth.
// One that cannot grow must be ready for all of them at once.
std::uint64_t Goal::first_capacity() const {
  constexpr std::uint64_t share = rotations_per_window - 1;
  return kind().can(Capability::rotate) && grow ? (capacity + share - 1) / share : capacity;
}

double Goal::generation_rate() const { return error_rate / kind().generations(); }

std::optional<Plan> plan(const Goal& goal) {
  if (!goal.in_range()) {
    return std::nullopt;
  }
  if (goal.partitions != 0 || goal.kind().hashing().foreign) {
    return plan_over(goal, std::max(goal.partitions, 1U));
  }
  // More partitions need more bytes in all, so climbing from below stops at the fewest that are small enough.
  auto result =
      plan_over(goal, partitions_for(textbook_bytes(static_cast<double>(goal.capacity), goal.error_rate)));
  while (result && result->bytes / result->partitions > partition_bytes &&
         result->partitions < max_partitions) {
    result = plan_over(goal, partitions_for(static_cast<double>(result->bytes)));
  }
  return result;
}

std::optional<LayerGeometry> next_layer(const Goal& goal, std::size_t index, const LayerGeometry& previous,
                                        std::uint64_t max_bytes) {
  if (!goal.in_range() || !goal.grow || index >= goal.kind().most_layers()) {
    return std::nullopt;
  }
  Demand demand = next_demand(goal, index, previous);
  do {
    const std::optional<LayerGeometry> whole = size_layer(goal.kind_id, demand);
    if (!whole) break;
    const LayerGeometry layer = whole->over(previous.span());
    if (layer.bytes() <= max_bytes) return layer;
    demand.capacity /= 2;
  } while (demand.capacity >> previous.depth > 0);
  return std::nullopt;
}

LayerGeometry smaller_first_layer(const Goal& goal, LayerGeometry first, std::uint64_t max_bytes) {
  while (first.bytes() > max_bytes && first.capacity >> first.depth > 1) {
    const auto half = size_layer(goal.kind_id, {.capacity = first.capacity / 2, .rate = layer_rate(goal, 0)});
    if (!half || half->capacity >= first.capacity) break;
    first = half->over(first.span());
  }
  return first;
}

bool takes_capacity(const Goal& goal, std::uint64_t layer_capacity, unsigned depth) {
  const std::uint64_t mean = layer_capacity >> depth;
  return goal.grow || depth == 0 || sure_margin(mean) <= largest_margin(mean);
}

bool can_split(const Goal& goal, std::span<const LayerState> layers) {
  const LayerGeometry& first = layers.front().geometry;
  if (!goal.kind().can(Capability::split) || first.depth == Span::max_depth) return false;
  // The generations to come may be smaller than any that it has.
  std::uint64_t least = first.capacity;
  if (goal.kind().can(Capability::rotate) && !goal.grow) {
    least = partition_capacity(goal.capacity, std::max(goal.partitions, 1U));
    for (const LayerState& layer : layers) least = std::min(least, layer.geometry.capacity);
  }
  if (!takes_capacity(goal, least, first.depth + 1U)) return false;
  const Span span = first.span();
  if (goal.kind().can(Capability::resize)) {
    const LayerModel& model = goal.kind().model();
    const std::uint64_t keys = layers.front().count;
    return model.bytes_with(first.over(span.half(0)), keys / 2) <= model.bytes_with(first, keys) / 4 * 3;
  }
  return std::max(bytes_over(layers, span.half(0)), bytes_over(layers, span.half(1))) <=
         bytes_over(layers, span) / 4 * 3;
}

double estimated_error_rate(const LayerGeometry& layer, std::uint64_t count) {
  // A count of 1 can be far more than a partition's share of a tiny layer, which is no fuller for that.
  if (layer.depth > 0)
    count = std::min(std::min(count, layer.capacity) << layer.depth,
                     layer.capacity + largest_margin(layer.capacity));
  const LayerGeometry whole = layer.over({});

  // The rate and the keys met depend on each other. A few rounds settle both.
  constexpr int rounds = 6;
  double rate = 0;
  for (int round = 0; round < rounds; ++round) rate = layer.kind().model().error_rate(whole, count, rate);
  return std::min(1.0, rate + static_cast<double>(count) * hash_collision_rate);
}

double fullness(const Goal& goal, std::span<const LayerState> layers) {
  if (goal.grow && !goal.kind().can(Capability::resize)) return 0;
  const LayerState& last = layers.back();
  return static_cast<double>(last.count) /
         static_cast<double>(std::max<std::uint64_t>(last.geometry.limit(), 1));
}

bool is_past_capacity(const Goal& goal, std::span<const LayerState> layers) {
  const auto is_full = [](const LayerState& layer) { return layer.geometry.room(layer.count) == 0; };
  const LayerState& first = layers.front();
  if (!goal.kind().can(Capability::rotate)) return is_full(first);
  if (!goal.grow && is_full(layers.back())) return true;
  std::uint64_t keys = 0;
  for (const LayerState& layer : layers) {
    if (layer.generation > layers.front().generation) keys += layer.count - layer.renewed;
  }
  return keys > share_of_capacity(partition_capacity(goal.capacity, std::max(goal.partitions, 1U)),
                                  first.geometry.depth);
}

}  // namespace bloomery::filter
