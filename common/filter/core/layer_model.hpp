#pragma once

#include <climits>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>

#include "common/filter/core/geometry.hpp"

namespace bloomery::filter {

struct Goal;

// What a layer is sized for.
struct Demand {
  std::uint64_t capacity = 0;
  double rate = 0;

  // Of its filter. Only a kind that resizes needs them.
  std::uint32_t partitions = 1;
  bool grow = false;

  // It will be one of many layers, in which most checks end at a key's first block: further ones cost little.
  bool one_of_many = false;

  bool operator==(const Demand&) const = default;
};

// The arithmetic of a kind's layers. Only size() and error_rate() may use floating point (R7).
class LayerModel {
 public:
  // As those of LayerGeometry. No number of the layer is 0.
  [[nodiscard]] virtual std::uint64_t bytes(const LayerGeometry& layer) const = 0;
  [[nodiscard]] virtual std::uint32_t hashes(const LayerGeometry& layer) const = 0;
  [[nodiscard]] virtual std::uint64_t limit(const LayerGeometry& layer) const = 0;
  [[nodiscard]] virtual bool valid(const LayerGeometry& layer) const = 0;

  // Whether a file may ask for this valid layer: false if it is far larger than any error rate calls for.
  [[nodiscard]] virtual bool plausible(const LayerGeometry& layer) const = 0;

  // The smallest layer that keeps the rate with so many keys, if any does. The caller sets its kind.
  [[nodiscard]] virtual std::optional<LayerGeometry> size(const Demand& demand) const = 0;

  // Where another program's rule holds in place of R2's: what it sizes layer number `index` for. `previous`
  // is null for the first.
  [[nodiscard]] virtual std::optional<Demand> prescribed(const Goal& /*goal*/, std::size_t /*index*/,
                                                         const LayerGeometry* /*previous*/) const {
    return std::nullopt;
  }

  // What it has come to once it holds so many keys.
  [[nodiscard]] virtual std::uint64_t bytes_with(const LayerGeometry& layer, std::uint64_t /*keys*/) const {
    return bytes(layer);
  }

  // Whether a layer in memory needs a PagedMemory::Summary.
  [[nodiscard]] virtual bool keeps_summary() const { return false; }

  // Of a layer that has taken `count` keys, and has met the uncounted false positives of a rate of `guess`.
  [[nodiscard]] virtual double error_rate(const LayerGeometry& layer, std::uint64_t count,
                                          double guess) const = 0;

  // How many more times a cell would have been set, were the page `given` united with `held`, times
  // 2^fraction_bits. `held` is empty for a page of a layer that is yet to be made. By default a cell is a
  // bit.
  [[nodiscard]] virtual std::uint64_t settings_gained(std::span<const std::byte> held,
                                                      std::span<const std::byte> given) const;

  // The share of keys that went uncounted while a layer came to this textbook rate. Both are times
  // `unit_rate`.
  [[nodiscard]] virtual std::uint64_t uncounted(const LayerGeometry& /*layer*/,
                                                std::uint64_t /*rate*/) const {
    return 0;
  }

 protected:
  ~LayerModel() = default;
};

constexpr int fraction_bits = 32;
constexpr std::uint64_t unit_rate = std::uint64_t{1} << 20;

// The chance that a key has the same 64-bit hash as one given other key. No number of bits tells them apart.
constexpr double hash_collision_rate = 0x1p-64;

// Equal hashes may use up half of a layer's rate at most.
constexpr std::uint64_t most_keys(double rate) {
  return static_cast<std::uint64_t>(rate / 2 / hash_collision_rate);
}

// A layer must meet its rate even if its blocks fill this many standard deviations worse than expected.
constexpr double unlucky_deviations = 4;

// Aiming at the rate to this power costs under 2% more bits, and keeps a sampled rate under the stated one.
constexpr double headroom_exponent = 1.018;

// No Bloom filter is smaller.
inline double textbook_bytes(double keys, double rate) {
  return keys * -std::log2(rate) / std::numbers::ln2 / CHAR_BIT;
}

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

}  // namespace bloomery::filter
