#include "common/filter/kinds/counting/counting_kernel.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/filter/core/probe.hpp"

namespace bloomery::filter {
namespace {

// A block is two cache lines, so as many loads are under way as in a Bloom kernel.
constexpr std::size_t counting_prefetch_distance = prefetch_distance / 2;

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
  Counters(const LayerView& layer, KeyHash hash, std::uint32_t index) {
    const Probe at = probe(hash, layer.first_salt + index * salt_step, layer.blocks);
    block_ = at.block;
    planes_ = reinterpret_cast<Plane*>(layer.bits + at.block * counting_block_bytes);
    const auto low = static_cast<std::uint32_t>(at.pattern);
    const auto high = static_cast<std::uint32_t>(at.pattern >> 32);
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

  void mark_page(const LayerView& layer, AddProgress& progress) const {
    std::byte& mark = layer.page_changed[block_ / (page_bytes / counting_block_bytes)];
    if (mark == std::byte{0}) [[unlikely]] {
      mark = std::byte{1};
      ++progress.newly_changed_pages;
    }
  }

 private:
  Plane mask_;
  Plane* planes_;
  std::uint64_t block_;
};

void prefetch_counters_of(const LayerView& layer, std::span<const KeyHash> hashes, std::size_t key) {
  if (key >= hashes.size()) return;
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
    const Probe at = probe(hashes[key], layer.first_salt + p * salt_step, layer.blocks);
    const std::byte* block = layer.bits + at.block * counting_block_bytes;
    __builtin_prefetch(block, 0, 2);
    __builtin_prefetch(block + block_bytes, 0, 2);
  }
  // g++ drops calls to a function that does nothing but prefetch.
  asm volatile("");
}

bool counters_hold(const LayerView& layer, KeyHash hash) {
  unsigned missing = 0;
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
    missing |= unsigned{Counters{layer, hash, p}.any_zero()};
  }
  return missing == 0;
}

// The loops copy the layer: stores of bytes could otherwise alias its fields.
[[gnu::flatten]] void check_counted(const LayerView& view, std::span<const KeyHash> hashes,
                                    std::span<Answer> answers) {
  const LayerView layer = view;
  prefetch_counters(layer, hashes);
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    prefetch_counters_of(layer, hashes, i + counting_prefetch_distance);
    answers[i] =
        static_cast<Answer>(static_cast<unsigned>(answers[i]) | unsigned{counters_hold(layer, hashes[i])});
  }
}

[[gnu::flatten]] AddProgress add_counted(const LayerView& view, std::uint64_t room,
                                         std::span<const KeyHash> hashes, std::span<Answer> answers) {
  const LayerView layer = view;
  prefetch_counters(layer, hashes);
  AddProgress progress;
  for (std::size_t& i = progress.answered; i < hashes.size() && progress.taken < room; ++i) {
    prefetch_counters_of(layer, hashes, i + counting_prefetch_distance);
    unsigned is_new = 0;
    unsigned changed = 0;
    for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
      Counters counters{layer, hashes[i], p};
      is_new |= unsigned{counters.any_zero()};
      if (!counters.increment()) continue;
      changed = 1;
      counters.mark_page(layer, progress);
    }
    answers[i] = static_cast<Answer>(is_new);
    progress.taken += changed;
  }
  return progress;
}

[[gnu::flatten]] AddProgress remove_counted(const LayerView& view, std::span<const KeyHash> hashes,
                                            std::span<Answer> answers) {
  const LayerView layer = view;
  prefetch_counters(layer, hashes);
  AddProgress progress;
  for (std::size_t& i = progress.answered; i < hashes.size(); ++i) {
    prefetch_counters_of(layer, hashes, i + counting_prefetch_distance);
    const bool held = counters_hold(layer, hashes[i]);
    unsigned changed = 0;
    for (std::uint32_t p = 0; held && p < layer.blocks_per_key; ++p) {
      Counters counters{layer, hashes[i], p};
      if (!counters.decrement()) continue;
      changed = 1;
      counters.mark_page(layer, progress);
    }
    answers[i] = held ? Answer::yes : Answer::no;
    progress.taken += changed;
  }
  return progress;
}

// A block as plain words: `words_per_plane` of the lowest plane, then the next.
constexpr std::size_t words_per_plane = counting_block_bytes / counter_planes / sizeof(std::uint64_t);
using BlockWords = std::array<std::uint64_t, counter_planes * words_per_plane>;

BlockWords words_at(std::span<const std::byte> blocks, std::size_t at) {
  BlockWords words;
  std::memcpy(words.data(), &blocks[at], sizeof words);
  return words;
}

}  // namespace

void check_counters(const LayerView& layer, std::span<const KeyHash> hashes, std::span<Answer> answers) {
  dispatch<check_counted>(layer, hashes, answers);
}

AddProgress increment_counters(const LayerView& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                               std::span<Answer> answers) {
  return dispatch<add_counted>(layer, room, hashes, answers);
}

AddProgress decrement_counters(const LayerView& layer, std::span<const KeyHash> hashes,
                               std::span<Answer> answers) {
  return dispatch<remove_counted>(layer, hashes, answers);
}

void prefetch_counters(const LayerView& layer, std::span<const KeyHash> hashes) {
  for (std::size_t key = 0; key < std::min(hashes.size(), counting_prefetch_distance); ++key) {
    prefetch_counters_of(layer, hashes, key);
  }
}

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

}  // namespace bloomery::filter
