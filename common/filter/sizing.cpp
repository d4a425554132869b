#include "common/filter/sizing.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numbers>

#include "common/filter/error_model.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint64_t partition_bytes = std::uint64_t{32} << 20;
constexpr std::uint32_t max_partitions = 65536;

// The chance that `capacity` keys overfill some partition.
constexpr double overflow_chance = 1e-9;

// A layer must meet its rate even if its blocks fill this many standard deviations worse than expected.
constexpr double unlucky_deviations = 4;

// Aiming at the rate to this power costs under 2% more bits, and keeps a sampled rate under the stated one.
constexpr double headroom_exponent = 1.018;

// One more block a key is one more cache miss, so it must shrink the layer to this fraction.
constexpr double worthwhile_shrink = 0.97;

constexpr double first_layer_share = 0.8;
constexpr std::size_t first_doubling_layer = 32;
constexpr std::uint64_t max_grown_capacity = std::uint64_t{1} << 32;

// R2: 1 / (i (i + 1)) sums to 1 over all i from 1. A geometric series would cost late layers far more bits.
double layer_rate(const Goal& goal, std::size_t index) {
  if (!goal.grow) {
    return goal.error_rate;
  }
  const auto i = static_cast<double>(index);
  return goal.error_rate * (index == 0 ? first_layer_share : (1 - first_layer_share) / (i * (i + 1)));
}

// No Bloom filter is smaller.
double textbook_bytes(double keys, double rate) {
  return keys * -std::log2(rate) / std::numbers::ln2 / CHAR_BIT;
}

// To within one part in 4096.
std::uint64_t fewest_blocks(double keys, double rate, std::uint32_t blocks_per_key) {
  const double rate_per_block = std::pow(rate, 1.0 / blocks_per_key);
  const auto suffices = [&](std::uint64_t count) {
    const auto blocks = static_cast<double>(count);
    const BlockRate block = block_rate(keys * blocks_per_key / blocks);
    return block.mean + unlucky_deviations * block.deviation / std::sqrt(blocks) <= rate_per_block;
  };
  auto too_few = static_cast<std::uint64_t>(textbook_bytes(keys, rate) / block_bytes);
  std::uint64_t enough = too_few + too_few / 4 + 1;
  while (!suffices(enough)) {
    too_few = enough;
    enough *= 2;
  }
  while (enough - too_few > 1 + enough / 4096) {
    const std::uint64_t middle = too_few + (enough - too_few) / 2;
    (suffices(middle) ? enough : too_few) = middle;
  }
  return enough;
}

// Equal hashes may use up half of a layer's rate at most.
std::uint64_t most_keys(double rate) { return static_cast<std::uint64_t>(rate / 2 / hash_collision_rate); }

std::optional<LayerGeometry> size_layer(std::uint64_t capacity, double rate) {
  if (capacity == 0 || capacity > most_keys(rate)) {
    return std::nullopt;
  }
  const double aim = std::pow(rate - static_cast<double>(capacity) * hash_collision_rate, headroom_exponent);
  const double keys = keys_met(capacity, aim);
  LayerGeometry best{.blocks = fewest_blocks(keys, aim, 1), .capacity = capacity, .blocks_per_key = 1};
  while (best.blocks_per_key < max_blocks_per_key) {
    const std::uint64_t blocks = fewest_blocks(keys, aim, best.blocks_per_key + 1);
    if (static_cast<double>(blocks) > worthwhile_shrink * static_cast<double>(best.blocks)) {
      break;
    }
    best.blocks = blocks;
    ++best.blocks_per_key;
  }
  return best;
}

// Bernstein's bound on the keys that fall to the fullest partition.
std::uint64_t partition_capacity(std::uint64_t capacity, std::uint32_t partitions) {
  const double mean = static_cast<double>(capacity) / partitions;
  const double surprise = std::log(partitions / overflow_chance);
  const double excess = surprise / 3 + std::sqrt(surprise * surprise / 9 + 2 * mean * surprise);
  return std::min(capacity, static_cast<std::uint64_t>(std::ceil(mean + excess)));
}

std::optional<Plan> plan_over(const Goal& goal, std::uint32_t partitions) {
  const auto layer = size_layer(partition_capacity(goal.capacity, partitions), layer_rate(goal, 0));
  if (!layer) {
    return std::nullopt;
  }
  const std::uint64_t bytes = layer->bytes() * partitions;
  return Plan{.partitions = partitions,
              .first_layer = *layer,
              .bytes = bytes,
              .bits_per_key = static_cast<double>(bytes) * CHAR_BIT / static_cast<double>(goal.capacity),
              .hashes = layer->blocks_per_key * block_words};
}

std::uint32_t partitions_for(double bytes) {
  return static_cast<std::uint32_t>(std::min<double>(std::ceil(bytes / partition_bytes), max_partitions));
}

}  // namespace

bool Goal::in_range() const {
  return capacity >= 1 && capacity <= max_capacity && error_rate > 0 && error_rate <= 0.5 &&
         partitions <= max_partitions;
}

std::optional<Plan> plan(const Goal& goal) {
  if (!goal.in_range()) {
    return std::nullopt;
  }
  if (goal.partitions != 0) {
    return plan_over(goal, goal.partitions);
  }
  // More partitions need more bytes in all, so climbing from below stops at the fewest that are small enough.
  auto result =
      plan_over(goal, partitions_for(textbook_bytes(static_cast<double>(goal.capacity), goal.error_rate)));
  while (result && result->first_layer.bytes() > partition_bytes && result->partitions < max_partitions) {
    result = plan_over(goal, partitions_for(static_cast<double>(result->bytes)));
  }
  return result;
}

std::optional<LayerGeometry> next_layer(const Goal& goal, std::size_t index, const LayerGeometry& previous) {
  if (!goal.in_range() || !goal.grow || index >= max_layers) {
    return std::nullopt;
  }
  const double rate = layer_rate(goal, index);
  const std::uint64_t factor = std::max(goal.expansion, index < first_doubling_layer ? 1U : 2U);
  const std::uint64_t expanded = std::min(previous.capacity, max_grown_capacity) * factor;
  const std::uint64_t wanted = std::max(previous.capacity, std::min(expanded, max_grown_capacity));
  return size_layer(std::min({wanted, max_capacity, most_keys(rate)}), rate);
}

double estimated_error_rate(const LayerGeometry& layer, std::uint64_t count) {
  // The rate and the keys met depend on each other. A few rounds settle both.
  constexpr int rounds = 6;
  double rate = 0;
  for (int round = 0; round < rounds; ++round) {
    const double load = keys_met(count, rate) * layer.blocks_per_key / static_cast<double>(layer.blocks);
    rate = std::pow(block_rate(load).mean, layer.blocks_per_key);
  }
  return std::min(1.0, rate + static_cast<double>(count) * hash_collision_rate);
}

}  // namespace bloomery::filter
