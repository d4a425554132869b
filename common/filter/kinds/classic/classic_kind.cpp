#include <murmurhash.h>

#include <algorithm>
#include <limits>

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/classic/classic_rate.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

// A block is one 64-bit word. The limits are what Guava's file has room for.
constexpr std::size_t classic_block_bytes = 8;
constexpr std::uint64_t max_classic_blocks = (std::uint64_t{1} << 31) - 1;
constexpr std::uint32_t max_classic_hashes = 255;

void murmur_keys(std::span<const std::string_view> keys, std::uint64_t /*seed*/, std::uint32_t partitions,
                 std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions == 1, "a classic filter of one partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= 2 * keys.size(), "slots for each key");
  for (std::size_t i = 0; i < keys.size(); ++i) {
    expect(keys[i].size() <= std::numeric_limits<int>::max(), "a key that Java could hold");
    lmmh_x64_128(keys[i].data(), static_cast<unsigned>(keys[i].size()), 0, &hashes[2 * i]);
    partition_of_key[i] = 0;
  }
}
constexpr Hashing murmur_hashing{2, true, murmur_keys};

class ClassicModel final : public LayerModel {
  [[nodiscard]] std::uint64_t bytes(const LayerGeometry& layer) const override {
    return layer.blocks * classic_block_bytes;
  }
  [[nodiscard]] std::uint32_t hashes(const LayerGeometry& layer) const override {
    return layer.blocks_per_key;
  }

  // For one from Guava, the keys that set half of the bits, for a rate of 2^-hashes: classic_rate() in whole
  // numbers.
  [[nodiscard]] std::uint64_t limit(const LayerGeometry& layer) const override {
    if (!layer.from_guava()) return layer.capacity;
    const std::uint64_t bits = bytes(layer) * CHAR_BIT;
    const std::uint64_t hashes = layer.blocks_per_key;
    const std::uint64_t shift = std::min<std::uint64_t>(hashes, 40);
    const std::uint64_t keys = bits * 693'147 / 1'000'000 / hashes;
    const std::uint64_t uncounted = (keys * 100 / (100 + 69 * hashes)) >> shift;
    // What makes up for unlucky steps, as long as they are a small part of the rate.
    const std::uint64_t margin = std::min((std::uint64_t{2} << shift) / hashes, keys / 5) / hashes;
    return keys - std::min(keys, uncounted + margin + 2) + 1;
  }

  [[nodiscard]] bool valid(const LayerGeometry& layer) const override {
    return layer.blocks <= max_classic_blocks && layer.capacity <= max_capacity &&
           layer.blocks_per_key <= max_classic_hashes;
  }

  [[nodiscard]] bool plausible(const LayerGeometry& /*layer*/) const override { return true; }

  // Guava's own formula gives a rate a little above the one asked for, and far above it in a small filter.
  [[nodiscard]] std::optional<LayerGeometry> size(const Demand& demand) const override {
    const std::uint64_t capacity = demand.capacity;
    const double rate = demand.rate;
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
        best = {words, capacity, hashes};
      }
    }
    return best;
  }

  [[nodiscard]] double error_rate(const LayerGeometry& layer, std::uint64_t count,
                                  double guess) const override {
    return classic_rate(classic_keys_met(count, guess, hashes(layer)),
                        static_cast<double>(bytes(layer) * CHAR_BIT), hashes(layer), 0);
  }

  [[nodiscard]] std::uint64_t uncounted(const LayerGeometry& layer, std::uint64_t rate) const override {
    return classic_uncounted(rate, hashes(layer));
  }
};
constexpr ClassicModel classic_model;

// The bits of a few keys at a time, so that their loads overlap and each division is made once.
class ClassicBits {
 public:
  ClassicBits(const LayerView& layer, std::span<const KeyHash> hashes) : layer_{layer}, hashes_{hashes} {}

  // Keys are asked for in order.
  std::span<const std::uint64_t> of(std::size_t key) {
    if (key == end_) locate_more();
    return std::span{bits_}.subspan((key - first_) * layer_.blocks_per_key, layer_.blocks_per_key);
  }

 private:
  void locate_more() {
    constexpr std::uint64_t without_sign = std::numeric_limits<std::int64_t>::max();
    const std::uint64_t size = layer_.blocks * classic_block_bytes * CHAR_BIT;
    first_ = end_;
    end_ = std::min(hashes_.size() / 2, first_ + bits_.size() / layer_.blocks_per_key);
    std::uint64_t* bit = bits_.data();
    for (std::size_t key = first_; key < end_; ++key) {
      std::uint64_t combined = hashes_[2 * key];
      for (std::uint32_t p = 0; p < layer_.blocks_per_key; ++p, ++bit, combined += hashes_[2 * key + 1]) {
        *bit = (combined & without_sign) % size;
        __builtin_prefetch(layer_.bits + *bit / CHAR_BIT, 0, 2);
      }
    }
  }

  const LayerView layer_;
  std::span<const KeyHash> hashes_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::array<std::uint64_t, std::size_t{2} * max_classic_hashes> bits_;
};

class ClassicState : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void prefetch(std::span<const KeyHash> /*hashes*/) const final {}
  void unite_page(PageId id, std::span<const std::byte> bytes) final { load_page(id, bytes); }

 private:
  void check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                    std::span<Answer> answers) const final {
    const LayerView layer = layers.front().view();
    ClassicBits bits{layer, hashes};
    for (std::size_t key = 0; key < hashes.size() / 2; ++key) {
      unsigned held = 1;
      for (const std::uint64_t bit : bits.of(key)) {
        held &= std::to_integer<unsigned>(layer.bits[bit / CHAR_BIT]) >> (bit % CHAR_BIT);
      }
      answers[key] = static_cast<Answer>(static_cast<unsigned>(answers[key]) | held);
    }
  }

  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final {
    Layer& only = layers_.front();
    const std::uint64_t room = only.state.geometry.room(only.state.count, overfill);
    const LayerView layer = only.view();
    ClassicBits bits{layer, hashes};
    std::byte* const bytes = layer.bits;
    std::byte* const marks = layer.page_changed;
    AddProgress progress;
    for (std::size_t& key = progress.answered; key < hashes.size() / 2 && progress.taken < room; ++key) {
      unsigned is_new = 0;
      for (const std::uint64_t bit : bits.of(key)) {
        std::byte& byte = bytes[bit / CHAR_BIT];
        const unsigned changed = (~std::to_integer<unsigned>(byte) >> (bit % CHAR_BIT)) & 1U;
        byte |= std::byte{1} << (bit % CHAR_BIT);
        is_new |= changed;
        std::byte& mark = marks[bit / CHAR_BIT / page_bytes];
        if (changed > std::to_integer<unsigned>(mark)) [[unlikely]] {
          mark = std::byte{1};
          ++progress.newly_changed_pages;
        }
      }
      answers[key] = static_cast<Answer>(is_new);
      progress.taken += is_new;
    }
    return only.record(progress);
  }
};

// The textbook Bloom filter, with Guava's hash and bits.
class ClassicKind final : public FilterKind {
  [[nodiscard]] KindId id() const override { return KindId::classic; }
  [[nodiscard]] Type type() const override { return Type::classic; }
  [[nodiscard]] Layout layout() const override { return Layout::guava; }
  [[nodiscard]] Capability capabilities() const override { return Capability::merge | Capability::guava; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override { return murmur_hashing; }
  [[nodiscard]] const LayerModel& model() const override { return classic_model; }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<ClassicState>, layers};
  }
};
constexpr ClassicKind the_classic_kind;

}  // namespace

constinit const FilterKind& classic_kind = the_classic_kind;

}  // namespace bloomery::filter
