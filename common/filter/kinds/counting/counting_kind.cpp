#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/bloom/block_loops.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

// A block is four planes of eight 32-bit words; plane `b` holds bit `b` of each four-bit counter, so one
// vector operation works on all eight counters of a probe.
constexpr std::size_t counting_block_bytes = 128;
constexpr std::size_t counter_planes = 4;
constexpr std::uint32_t counters_per_word = 32;

// Never passed by value: how that is done depends on the instruction set.
using Plane [[gnu::vector_size(32), gnu::may_alias]] = std::uint32_t;
using PlaneWords [[gnu::vector_size(32)]] = std::uint64_t;

bool any_bit(const Plane& plane) {
  const auto words = reinterpret_cast<PlaneWords>(plane);
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

// The eight counters of one probe. The low five bits of byte `w` of its pattern name the one in word `w`.
class Counters {
 public:
  static constexpr std::size_t lines = counting_block_bytes / block_bytes;

  static bool holds(std::byte* block, std::uint64_t pattern) { return !Counters{block, pattern}.any_zero(); }

  Counters(std::byte* block, std::uint64_t pattern) : planes_{reinterpret_cast<Plane*>(block)} {
    const auto low = static_cast<std::uint32_t>(pattern);
    const auto high = static_cast<std::uint32_t>(pattern >> 32);
    const Plane places =
        Plane{low, low, low, low, high, high, high, high} >> Plane{0, 8, 16, 24, 0, 8, 16, 24};
    mask_ = Plane{1, 1, 1, 1, 1, 1, 1, 1} << (places & (counters_per_word - 1));
  }

  [[nodiscard]] bool any_zero() const {
    return any_bit(mask_ & ~(planes_[0] | planes_[1] | planes_[2] | planes_[3]));
  }

  // Both leave a counter that is at its top (R3), and tell whether any changed.
  bool increment() {
    Plane carry = mask_ & ~(planes_[0] & planes_[1] & planes_[2] & planes_[3]);
    const bool changed = any_bit(carry);
#pragma GCC unroll 4
    for (std::size_t plane = 0; plane < counter_planes; ++plane) {
      planes_[plane] ^= carry;
      carry &= ~planes_[plane];
    }
    return changed;
  }

  // Two probes of a key that was never added can meet at a counter of 1, which must not wrap.
  bool decrement() {
    Plane borrow = mask_ & ~(planes_[0] & planes_[1] & planes_[2] & planes_[3]) &
                   (planes_[0] | planes_[1] | planes_[2] | planes_[3]);
    const bool changed = any_bit(borrow);
#pragma GCC unroll 4
    for (std::size_t plane = 0; plane < counter_planes; ++plane) {
      planes_[plane] ^= borrow;
      borrow &= planes_[plane];
    }
    return changed;
  }

 private:
  Plane mask_;
  Plane* planes_;
};

// In both, `taken` counts the keys that changed a counter.
[[gnu::flatten]] AddProgress add_counted(const LayerView& view, std::uint64_t room,
                                         std::span<const KeyHash> hashes, std::span<Answer> answers) {
  return for_keys<Counters>(
      view, room, hashes, answers, [&](const LayerView& layer, std::size_t i, AddProgress& progress) {
        unsigned is_new = 0;
        progress.taken +=
            change_key<Counters>(layer, hashes[i], progress, [&](std::byte* block, std::uint64_t pattern) {
              Counters counters{block, pattern};
              is_new |= unsigned{counters.any_zero()};
              return counters.increment();
            });
        return is_new;
      });
}

[[gnu::flatten]] AddProgress remove_counted(const LayerView& view, std::span<const KeyHash> hashes,
                                            std::span<Answer> answers) {
  const auto decrement = [](std::byte* block, std::uint64_t pattern) {
    return Counters{block, pattern}.decrement();
  };
  return for_keys<Counters>(view, std::nullopt, hashes, answers,
                            [&](const LayerView& layer, std::size_t i, AddProgress& progress) {
                              const unsigned held = holds_key<Counters>(layer, hashes[i]);
                              if (held != 0)
                                progress.taken += change_key<Counters>(layer, hashes[i], progress, decrement);
                              return held;
                            });
}

// A block as plain words: `words_per_plane` of the lowest plane, then the next.
constexpr std::size_t words_per_plane = counting_block_bytes / counter_planes / sizeof(std::uint64_t);
using BlockWords = std::array<std::uint64_t, counter_planes * words_per_plane>;

BlockWords words_at(std::span<const std::byte> blocks, std::size_t at) {
  BlockWords words;
  std::memcpy(words.data(), &blocks[at], sizeof words);
  return words;
}

// A sum that passes a counter's top stays there.
void add_counters(std::span<std::byte> into, std::span<const std::byte> from) {
  for (std::size_t at = 0; at < into.size(); at += counting_block_bytes) {
    BlockWords sum = words_at(into, at);
    const BlockWords given = words_at(from, at);
    for (std::size_t column = 0; column < words_per_plane; ++column) {
      std::uint64_t carry = 0;
      for (std::size_t word = column; word < sum.size(); word += words_per_plane) {
        const std::uint64_t half = sum[word] ^ given[word];
        const std::uint64_t next = (sum[word] & given[word]) | (half & carry);
        sum[word] = half ^ carry;
        carry = next;
      }
      for (std::size_t word = column; word < sum.size(); word += words_per_plane) sum[word] |= carry;
    }
    std::memcpy(&into[at], sum.data(), sizeof sum);
  }
}

std::uint64_t sum_of_counters(std::span<const std::byte> blocks) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < blocks.size(); at += counting_block_bytes) {
    const BlockWords words = words_at(blocks, at);
    for (std::size_t word = 0; word < words.size(); ++word) {
      sum += static_cast<std::uint64_t>(std::popcount(words[word])) << (word / words_per_plane);
    }
  }
  return sum;
}

// Every add increments, so no key goes uncounted.
class BlockedCounters final : public BlockedModel {
 public:
  constexpr BlockedCounters() : BlockedModel{counting_block_bytes, counters_per_word} {}

  [[nodiscard]] std::uint64_t settings_gained(std::span<const std::byte> /*held*/,
                                              std::span<const std::byte> given) const override {
    return sum_of_counters(given) << fraction_bits;
  }
  [[nodiscard]] double keys_met(std::uint64_t count, double /*rate*/) const override {
    return static_cast<double>(count);
  }
};
constexpr BlockedCounters blocked_counters;

class CountingState : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void remove(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill /*overfill*/) final {
    Layer& layer = layers_.front();
    in_steps(hashes, answers, [&](auto some, auto slots) {
      const AddProgress progress = dispatch<remove_counted>(layer.view(), some, slots);
      layer.state.count -= std::min(layer.state.count, progress.taken);
      layer.memory.note_marked(progress.newly_changed_pages);
    });
  }

  void prefetch(std::span<const KeyHash> hashes) const final {
    prefetch_first<Counters>(layers_.front().view(), hashes);
  }
  void unite_page(PageId id, std::span<const std::byte> bytes) final {
    add_counters(change_page(id, bytes.size()), bytes);
  }

 private:
  void check_layer(const LayerView& layer, std::span<const KeyHash> hashes,
                   std::span<Answer> answers) const final {
    dispatch<check_keys<Counters>>(layer, hashes, answers);
  }

  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final {
    Layer& layer = layers_.front();
    const std::uint64_t room = layer.state.geometry.room(layer.state.count, overfill);
    return layer.record(dispatch<add_counted>(layer.view(), room, hashes, answers));
  }
};

// It cannot grow: in layers of counters, a remove could not tell a key's own layer from a false positive in
// another.
class CountingKind final : public FilterKind {
  [[nodiscard]] KindId id() const override { return KindId::counters; }
  [[nodiscard]] Type type() const override { return Type::counting; }
  [[nodiscard]] Layout layout() const override { return Layout::counters; }
  [[nodiscard]] Capability capabilities() const override { return Capability::remove | Capability::merge; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::counts; }
  [[nodiscard]] bool only_sets_bits() const override { return false; }
  [[nodiscard]] const Hashing& hashing() const override { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const override { return blocked_counters; }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<CountingState>, layers};
  }
};
constexpr CountingKind the_counting_kind;

}  // namespace

constinit const FilterKind& counting_kind = the_counting_kind;

}  // namespace bloomery::filter
