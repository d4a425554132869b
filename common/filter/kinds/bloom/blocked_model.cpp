#include "common/filter/kinds/bloom/blocked_model.hpp"

#include <algorithm>

namespace bloomery::filter {
namespace {

// One more block a key is one more cache miss, so it must shrink the layer to this fraction.
constexpr double worthwhile_shrink = 0.97;
constexpr double worthwhile_shrink_among_many = 0.985;

// Beyond this load nearly every bit is set, and exp(-load) would soon underflow.
constexpr double saturating_load = 700;

// The words of a block fill independently.
double in_all_words(double chance) {
  const double in_two = chance * chance;
  const double in_four = in_two * in_two;
  return in_four * in_four;
}

// The chance that a block holds a random pattern, over blocks whose loads follow a Poisson distribution.
struct BlockRate {
  double mean = 0;
  double deviation = 0;   // from one block to the next
  double elasticity = 0;  // by how many parts the mean rises, for one part more load
};

// `load` is the mean number of patterns set in a block, whose words have `word_bits` cells.
// Summed term by term: the closed form alternates in sign, and loses every digit at small loads.
BlockRate block_rate(double load, double word_bits) {
  if (load > saturating_load) {
    return {.mean = 1, .deviation = 0};
  }
  const auto heaviest = static_cast<int>(load + 8 * std::sqrt(load) + 24);
  double weight = std::exp(-load);
  double one_clear = 1;  // the chance that a given bit of a word is clear
  double two_clear = 1;  // and that two given bits are
  double mean = 0;
  double mean_square = 0;
  double mean_by_patterns = 0;
  for (int patterns = 1; patterns <= heaviest; ++patterns) {
    weight *= load / patterns;
    one_clear *= 1 - 1 / word_bits;
    two_clear *= 1 - 2 / word_bits;
    const double fill = 1 - one_clear;
    const double fill_square = fill / word_bits + (1 - 1 / word_bits) * (1 - 2 * one_clear + two_clear);
    mean += weight * in_all_words(fill);
    mean_by_patterns += patterns * weight * in_all_words(fill);
    mean_square += weight * in_all_words(fill_square);
  }
  return {.mean = mean,
          .deviation = std::sqrt(std::max(0.0, mean_square - mean * mean)),
          .elasticity = mean > 0 ? mean_by_patterns / mean - load : 0};
}

// Where a key's blocks share a page, one that got more keys than others is fuller in all of them. This is
// what that does to the rate of each. The logarithm of a page's rate is about normal, and its variance is far
// below 1 at any load whose rate matters.
double page_penalty(const BlockRate& block, double load, std::uint64_t blocks, std::uint32_t blocks_per_key) {
  if (blocks_per_key == 1 || blocks < 2 * page_blocks || load <= 0) return 1;
  const double keys_in_page = load * page_blocks / blocks_per_key;
  const double elasticity = block.elasticity * blocks_per_key;
  return std::exp(std::min(1.0, elasticity * elasticity / keys_in_page) / 2 / blocks_per_key);
}

}  // namespace

// Both are a bound, for rates up to 0.5, on the mean of the rate over the whole filling.
std::uint64_t BlockedModel::uncounted(const LayerGeometry& /*layer*/, std::uint64_t rate) const {
  return rate * (2 * unit_rate + 3 * rate) / (10 * unit_rate);
}
double BlockedModel::keys_met(std::uint64_t count, double rate) const {
  return static_cast<double>(count) / (1 - rate * (0.2 + 0.3 * rate));
}

bool BlockedModel::valid(const LayerGeometry& layer) const {
  // Keeps a page's number within 32 bits.
  constexpr std::uint64_t max_blocks = std::uint64_t{1} << 40;
  // Every key taken sets a bit, so a layer with fewer bits than its capacity could never fill.
  return layer.blocks <= max_blocks && layer.capacity <= layer.blocks * block_bytes_ * CHAR_BIT &&
         layer.blocks_per_key <= max_blocks_per_key;
}

std::uint64_t BlockedModel::fewest_blocks(double keys, double rate, std::uint32_t blocks_per_key) const {
  const double rate_per_block = std::pow(rate, 1.0 / blocks_per_key);
  const double textbook_blocks = textbook_bytes(keys, rate) * CHAR_BIT / (block_words * word_cells_);
  return fewest_above(static_cast<std::uint64_t>(textbook_blocks), [&](std::uint64_t count) {
    const auto blocks = static_cast<double>(count);
    const double load = keys * blocks_per_key / blocks;
    const BlockRate block = block_rate(load, word_cells_);
    const double mean = block.mean * (ordered_ ? page_penalty(block, load, count, blocks_per_key) : 1);
    return mean + unlucky_deviations * block.deviation / std::sqrt(blocks) <= rate_per_block;
  });
}

std::optional<LayerGeometry> BlockedModel::size(const Demand& demand) const {
  const std::uint64_t capacity = demand.capacity;
  const double rate = demand.rate;
  if (capacity == 0 || capacity > most_keys(rate)) return std::nullopt;
  const double aim = std::pow(rate - static_cast<double>(capacity) * hash_collision_rate, headroom_exponent);
  const double keys = keys_met(capacity, aim);
  const double shrink = demand.one_of_many ? worthwhile_shrink_among_many : worthwhile_shrink;
  LayerGeometry best{fewest_blocks(keys, aim, 1), capacity, 1};
  while (best.blocks_per_key < max_blocks_per_key) {
    const std::uint64_t blocks = fewest_blocks(keys, aim, best.blocks_per_key + 1);
    if (static_cast<double>(blocks) > shrink * static_cast<double>(best.blocks)) break;
    best.blocks = blocks;
    ++best.blocks_per_key;
  }
  return best;
}

double BlockedModel::error_rate(const LayerGeometry& layer, std::uint64_t count, double guess) const {
  const double load = keys_met(count, guess) * layer.blocks_per_key / static_cast<double>(layer.blocks);
  const BlockRate block = block_rate(load, word_cells_);
  const double penalty = ordered_ ? page_penalty(block, load, layer.blocks, layer.blocks_per_key) : 1;
  return std::pow(block.mean * penalty, layer.blocks_per_key);
}

}  // namespace bloomery::filter
