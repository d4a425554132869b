#include "common/filter/kinds/redisbloom/redisbloom_model.hpp"

#include <algorithm>
#include <bit>

#include "common/filter/kinds/classic/classic_rate.hpp"

namespace bloomery::filter::redisbloom {
namespace {

constexpr std::uint64_t word_bits = 64;
constexpr std::uint64_t most_bits = std::uint64_t{1} << 46;

// RedisBloom has no last layer. From here on each is at least twice the one before, so that none is reached.
constexpr std::size_t first_layer_to_double = 96;

double first_rate(const Goal& goal) { return goal.grow ? goal.error_rate / 2 : goal.error_rate; }

class Model final : public LayerModel {
 public:
  explicit constexpr Model(bool rounded) : rounded_{rounded} {}

 private:
  [[nodiscard]] std::uint64_t bytes(const LayerGeometry& layer) const override {
    return (layer.blocks + word_bits - 1) / word_bits * (word_bits / CHAR_BIT);
  }
  [[nodiscard]] std::uint32_t hashes(const LayerGeometry& layer) const override {
    return layer.blocks_per_key;
  }
  [[nodiscard]] std::uint64_t limit(const LayerGeometry& layer) const override { return layer.capacity; }

  [[nodiscard]] bool valid(const LayerGeometry& layer) const override {
    return layer.blocks <= most_bits && layer.capacity <= max_capacity &&
           layer.blocks_per_key <= most_hashes &&
           (!rounded_ || (layer.blocks > 1 && std::has_single_bit(layer.blocks)));
  }

  // A key has 1.44 bits for each hash, and rounding may double them.
  [[nodiscard]] bool plausible(const LayerGeometry& layer) const override {
    return layer.blocks <= 3 * layer.capacity * layer.blocks_per_key + word_bits;
  }

  [[nodiscard]] std::optional<LayerGeometry> size(const Demand& demand) const override {
    const double each = bits_per_key(demand.rate);
    const double wanted = static_cast<double>(demand.capacity) * each;
    if (hashes_for(each) > most_hashes || wanted >= most_bits) return std::nullopt;
    const std::uint64_t bits = std::max<std::uint64_t>(1, static_cast<std::uint64_t>(wanted));
    LayerGeometry layer{(bits + word_bits - 1) / word_bits * word_bits, demand.capacity,
                        static_cast<std::uint32_t>(hashes_for(each))};
    if (rounded_) {
      layer.blocks = 2 * std::bit_floor(bits);
      const double spare = std::floor(static_cast<double>(layer.blocks) - wanted);
      layer.capacity = std::min(max_capacity, layer.capacity + static_cast<std::uint64_t>(spare / each));
    }
    return layer;
  }

  // A merge may have appended a layer as loose as an early one, so the rate also falls with `index`.
  [[nodiscard]] std::optional<Demand> prescribed(const Goal& goal, std::size_t index,
                                                 const LayerGeometry* previous) const override {
    if (previous == nullptr) return Demand{goal.capacity, first_rate(goal)};
    const std::uint64_t factor = std::max(goal.expansion, index < first_layer_to_double ? 1U : 2U);
    return Demand{
        previous->capacity > max_capacity / factor ? max_capacity : previous->capacity * factor,
        std::min(rate_of(goal, *previous) / 2, std::ldexp(first_rate(goal), -static_cast<int>(index)))};
  }

  [[nodiscard]] double error_rate(const LayerGeometry& layer, std::uint64_t count,
                                  double guess) const override {
    return classic_rate(classic_keys_met(count, guess, hashes(layer)), static_cast<double>(layer.blocks),
                        hashes(layer), 0);
  }

  [[nodiscard]] std::uint64_t uncounted(const LayerGeometry& layer, std::uint64_t rate) const override {
    return classic_uncounted(rate, hashes(layer));
  }

  bool rounded_;
};
constexpr Model the_rounded_model{true};
constexpr Model the_plain_model{false};

}  // namespace

constinit const LayerModel& rounded_model = the_rounded_model;
constinit const LayerModel& plain_model = the_plain_model;

// With RedisBloom's digits for the square of ln 2, and for ln 2.
double bits_per_key(double rate) { return -std::log(rate) / 0.480453013918201; }
double hashes_for(double bits_per_key) { return std::ceil(0.693147180559945 * bits_per_key); }

double rate_of(const Goal& goal, const LayerGeometry& layer) {
  const double hashes = layer.blocks_per_key;
  const double first = first_rate(goal);
  const double rate = std::ldexp(first, static_cast<int>(hashes_for(bits_per_key(first)) - hashes));
  // Rounding decides the hashes of a power of two.
  return rate < 1 && hashes_for(bits_per_key(rate)) == hashes ? rate : 1.5 * std::exp2(-hashes);
}

}  // namespace bloomery::filter::redisbloom
