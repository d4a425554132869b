#include "common/filter/kinds/redisbloom/redisbloom_state.hpp"

#include <climits>

#include "common/filter/core/probe.hpp"
#include "common/filter/kinds/redisbloom/redisbloom_model.hpp"

namespace bloomery::filter::redisbloom {
namespace {

// So many bits are located, and asked of the memory, before the first of them is read.
constexpr std::size_t bits_ahead = 1024;

// A layer whose positions are reduced with no division: the quotient that a product gives is at most 1 too
// low.
struct Bits : LayerView {
  explicit Bits(const Layer& layer) : LayerView{layer.view()}, reciprocal{UINT64_MAX / blocks} {}

  [[nodiscard]] std::uint64_t reduced(std::uint64_t position) const {
    const std::uint64_t rest = position - scale(position, reciprocal) * blocks;
    return std::min(rest, rest - blocks);
  }

  std::uint64_t reciprocal;
};

// A key's positions lie at equal steps, and wrap at 2^64 before they are reduced.
struct Walk {
  std::uint64_t next;
  std::uint64_t step;

  static Walk of(std::span<const KeyHash> hashes, std::size_t width, std::size_t key) {
    if (width == 2) return {hashes[2 * key], hashes[2 * key + 1]};
    return {hashes[key] & UINT32_MAX, hashes[key] >> 32U};
  }

  std::uint64_t locate(const Bits& layer) {
    const std::uint64_t bit = layer.reduced(next);
    next += step;
    __builtin_prefetch(layer.bits + bit / CHAR_BIT, 0, 2);
    return bit;
  }
};

unsigned is_set(const LayerView& layer, std::uint64_t bit) {
  return (std::to_integer<unsigned>(layer.bits[bit / CHAR_BIT]) >> (bit % CHAR_BIT)) & 1U;
}

// For at most `bits_ahead` keys. Each round reads further bits of the keys that no earlier one has ruled out,
// which takes two for the average absent key. The fewer keys are left, the more bits each gets in a round.
void sift(const Bits layer, std::span<const KeyHash> hashes, std::size_t width, std::span<Answer> answers) {
  constexpr std::size_t enough_loads = 16;
  std::array<Walk, bits_ahead> walks;
  std::array<std::uint16_t, bits_ahead> keys;
  std::array<std::uint64_t, bits_ahead> bits;
  std::size_t left = 0;
  for (std::size_t key = 0; key < answers.size(); ++key) {
    walks[left] = Walk::of(hashes, width, key);
    keys[left] = static_cast<std::uint16_t>(key);
    left += answers[key] == Answer::no ? 1U : 0U;
  }
  for (std::size_t unread = layer.blocks_per_key; unread > 0 && left > 0;) {
    const std::size_t each =
        std::clamp<std::size_t>(enough_loads / left, 1, std::min<std::size_t>(unread, 4));
    unread -= each;
    for (std::size_t turn = 0; turn < each; ++turn) {
      for (std::size_t at = 0; at < left; ++at) bits[turn * left + at] = walks[at].locate(layer);
    }
    std::size_t kept = 0;
    for (std::size_t at = 0; at < left; ++at) {
      unsigned held = is_set(layer, bits[at]);
      for (std::size_t turn = 1; turn < each; ++turn) held &= is_set(layer, bits[turn * left + at]);
      walks[kept] = walks[at];
      keys[kept] = keys[at];
      kept += held;
    }
    left = kept;
  }
  for (std::size_t at = 0; at < left; ++at) answers[keys[at]] = Answer::yes;
}

// Returns 1 if one of the bits was clear.
unsigned set_bits(const LayerView& layer, std::span<const std::uint64_t> bits, AddProgress& progress) {
  unsigned is_new = 0;
  for (const std::uint64_t bit : bits) {
    const unsigned changed = is_set(layer, bit) ^ 1U;
    layer.bits[bit / CHAR_BIT] |= std::byte{1} << (bit % CHAR_BIT);
    is_new |= changed;
    std::byte& mark = layer.page_changed[bit / CHAR_BIT / page_bytes];
    if (changed > std::to_integer<unsigned>(mark)) [[unlikely]] {
      mark = std::byte{1};
      ++progress.newly_changed_pages;
    }
  }
  return is_new;
}

}  // namespace

void State::check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                         std::span<Answer> answers) const {
  if (answers.empty()) return;
  const std::size_t width = hashes.size() / answers.size();
  for (std::size_t first = 0; first < answers.size(); first += bits_ahead) {
    const std::span<Answer> slots = answers.subspan(first, std::min(bits_ahead, answers.size() - first));
    for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer)
      sift(Bits{*layer}, hashes.subspan(first * width), width, slots);
  }
}

std::size_t State::add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                                  Overfill /*overfill*/) {
  std::size_t answered = 0;
  for (std::size_t at = 0; at < layers_.size() && answered < answers.size(); ++at) {
    const std::size_t width = hashes.size() / answers.size();
    answered += add_to(at, hashes.subspan(answered * width), answers.subspan(answered));
  }
  return answered;
}

std::size_t State::add_to(std::size_t at, std::span<const KeyHash> hashes, std::span<Answer> answers) {
  const std::size_t width = hashes.size() / answers.size();
  const std::uint64_t vacant = layers_[at].state.geometry.room(layers_[at].state.count);
  if (vacant == 0) return 0;
  const Bits layer{layers_[at]};
  const std::size_t each = layer.blocks_per_key;
  std::array<std::uint64_t, most_hashes> bits;
  AddProgress progress;
  while (progress.answered < answers.size() && progress.taken < vacant) {
    const std::size_t keys = std::min(bits.size() / each, answers.size() - progress.answered);
    const std::span<const KeyHash> some = hashes.subspan(progress.answered * width, keys * width);
    const std::span<Answer> slots = answers.subspan(progress.answered, keys);
    std::ranges::fill(slots, Answer::no);
    check_layers(std::span{layers_}.first(at), some, slots);
    check_layers(std::span{layers_}.subspan(at + 1), some, slots);
    const auto bits_of = [&](std::size_t key) { return std::span{bits}.subspan(key * each, each); };
    for (std::size_t key = 0; key < keys; ++key) {
      if (slots[key] == Answer::yes) continue;
      Walk walk = Walk::of(some, width, key);
      for (std::uint64_t& bit : bits_of(key)) bit = walk.locate(layer);
    }
    for (std::size_t key = 0; key < keys && progress.taken < vacant; ++key, ++progress.answered) {
      const unsigned is_new = slots[key] == Answer::yes ? 0 : set_bits(layer, bits_of(key), progress);
      slots[key] = static_cast<Answer>(is_new);
      progress.taken += is_new;
    }
  }
  return layers_[at].record(progress);
}

}  // namespace bloomery::filter::redisbloom
