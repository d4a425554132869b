#include "common/filter/core/sizing.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

#include "common/filter/core/error_model.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/kinds/counting/counting_kernel.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint64_t partition_bytes = std::uint64_t{32} << 20;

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
    return goal.generation_rate();
  }
  const auto i = static_cast<double>(index);
  return goal.generation_rate() * (index == 0 ? first_layer_share : (1 - first_layer_share) / (i * (i + 1)));
}

// No Bloom filter is smaller.
double textbook_bytes(double keys, double rate) {
  return keys * -std::log2(rate) / std::numbers::ln2 / CHAR_BIT;
}

double word_cells(Type type) { return type == Type::counting ? counters_per_word : 64; }

// To within one part in 4096.
template <class Suffices>
std::uint64_t fewest_above(std::uint64_t too_few, Suffices suffices) {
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

std::uint64_t fewest_blocks(Type type, double keys, double rate, std::uint32_t blocks_per_key) {
  const double rate_per_block = std::pow(rate, 1.0 / blocks_per_key);
  const double textbook_blocks = textbook_bytes(keys, rate) * CHAR_BIT / (block_words * word_cells(type));
  return fewest_above(static_cast<std::uint64_t>(textbook_blocks), [&](std::uint64_t count) {
    const auto blocks = static_cast<double>(count);
    const BlockRate block = block_rate(keys * blocks_per_key / blocks, word_cells(type));
    return block.mean + unlucky_deviations * block.deviation / std::sqrt(blocks) <= rate_per_block;
  });
}

// Guava's own formula gives a rate a little above the one asked for, and far above it in a small filter.
std::optional<LayerGeometry> size_classic_layer(std::uint64_t capacity, double rate) {
  const double aim = std::pow(rate, headroom_exponent);
  const auto textbook_words =
      static_cast<std::uint64_t>(textbook_bytes(static_cast<double>(capacity), aim) / classic_block_bytes);
  std::optional<LayerGeometry> best;
  for (std::uint32_t hashes = 1; hashes <= 1 - std::log2(aim); ++hashes) {
    const double keys = classic_keys_met(capacity, aim, hashes);
    const std::uint64_t words = fewest_above(textbook_words, [&](std::uint64_t count) {
      const double bits = static_cast<double>(count) * classic_block_bytes * CHAR_BIT;
      return count > max_classic_blocks || classic_rate(keys, bits, hashes, unlucky_deviations) <= aim;
    });
    if (words <= max_classic_blocks && (!best || words < best->blocks)) {
      best = {words, capacity, hashes, Type::classic};
    }
  }
  return best;
}

// Equal hashes may use up half of a layer's rate at most.
std::uint64_t most_keys(double rate) { return static_cast<std::uint64_t>(rate / 2 / hash_collision_rate); }

std::optional<LayerGeometry> size_layer(Type type, std::uint64_t capacity, double rate) {
  if (type == Type::classic) {
    return size_classic_layer(capacity, rate);
  }
  if (capacity == 0 || capacity > most_keys(rate)) {
    return std::nullopt;
  }
  const double aim = std::pow(rate - static_cast<double>(capacity) * hash_collision_rate, headroom_exponent);
  const double keys = type == Type::counting ? static_cast<double>(capacity) : keys_met(capacity, aim);
  LayerGeometry best{fewest_blocks(type, keys, aim, 1), capacity, 1, type};
  while (best.blocks_per_key < max_blocks_per_key) {
    const std::uint64_t blocks = fewest_blocks(type, keys, aim, best.blocks_per_key + 1);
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
  // Filters that are made by the million are made alike.
  thread_local std::tuple<Type, std::uint64_t, double> last_asked;
  thread_local std::optional<LayerGeometry> layer;
  const std::tuple asked{goal.type, partition_capacity(goal.first_capacity(), partitions),
                         layer_rate(goal, 0)};
  if (std::exchange(last_asked, asked) != asked) {
    layer = std::apply(size_layer, asked);
  }
  if (!layer) {
    return std::nullopt;
  }
  const std::uint64_t bytes = layer->partition_bytes() * partitions;
  return Plan{.partitions = partitions,
              .first_layer = *layer,
              .bytes = bytes,
              .bits_per_key = static_cast<double>(bytes) * CHAR_BIT / static_cast<double>(goal.capacity),
              .hashes = layer->hashes()};
}

std::uint32_t partitions_for(double bytes) {
  return static_cast<std::uint32_t>(std::min<double>(std::ceil(bytes / partition_bytes), max_partitions));
}

}  // namespace

bool Goal::in_range() const {
  return capacity >= 1 && capacity <= max_capacity && error_rate > 0 && error_rate <= 0.5 &&
         partitions <= max_partitions && is_known(type) && !kind().objection(*this, 0);
}

// An even stream brings a fifth of a window's keys in each generation; room for a quarter spares it growth.
// One that cannot grow must be ready for all of them at once.
std::uint64_t Goal::first_capacity() const {
  constexpr std::uint64_t share = rotations_per_window - 1;
  return type == Type::rolling && grow ? (capacity + share - 1) / share : capacity;
}

double Goal::generation_rate() const {
  return type == Type::rolling ? error_rate / live_generations : error_rate;
}

std::optional<Plan> plan(const Goal& goal) {
  if (!goal.in_range()) {
    return std::nullopt;
  }
  if (goal.partitions != 0 || goal.type == Type::classic) {
    return plan_over(goal, std::max(goal.partitions, 1U));
  }
  // More partitions need more bytes in all, so climbing from below stops at the fewest that are small enough.
  auto result =
      plan_over(goal, partitions_for(textbook_bytes(static_cast<double>(goal.capacity), goal.error_rate)));
  while (result && result->first_layer.partition_bytes() > partition_bytes &&
         result->partitions < max_partitions) {
    result = plan_over(goal, partitions_for(static_cast<double>(result->bytes)));
  }
  return result;
}

std::optional<LayerGeometry> next_layer(const Goal& goal, std::size_t index, const LayerGeometry& previous,
                                        std::uint64_t max_bytes) {
  if (!goal.in_range() || !goal.grow || index >= max_layers) {
    return std::nullopt;
  }
  const double rate = layer_rate(goal, index);
  const std::uint64_t factor = std::max(goal.expansion, index < first_doubling_layer ? 1U : 2U);
  const std::uint64_t expanded = std::min(previous.capacity, max_grown_capacity) * factor;
  const std::uint64_t wanted = std::max(previous.capacity, std::min(expanded, max_grown_capacity));
  auto layer = size_layer(goal.type, std::min({wanted, max_capacity, most_keys(rate)}), rate);
  while (layer && layer->bytes() > max_bytes) layer = size_layer(goal.type, layer->capacity / 2, rate);
  return layer;
}

double estimated_error_rate(const LayerGeometry& layer, std::uint64_t count) {
  // The rate and the keys met depend on each other. A few rounds settle both.
  constexpr int rounds = 6;
  double rate = 0;
  for (int round = 0; round < rounds; ++round) {
    const double keys = layer.type == Type::counting ? static_cast<double>(count) : keys_met(count, rate);
    const double load = keys * layer.blocks_per_key / static_cast<double>(layer.blocks);
    rate = layer.type == Type::classic
               ? classic_rate(classic_keys_met(count, rate, layer.hashes()),
                              static_cast<double>(layer.bytes() * CHAR_BIT), layer.hashes(), 0)
               : std::pow(block_rate(load, word_cells(layer.type)).mean, layer.blocks_per_key);
  }
  return std::min(1.0, rate + static_cast<double>(count) * hash_collision_rate);
}

}  // namespace bloomery::filter
