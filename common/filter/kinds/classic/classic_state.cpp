#include <algorithm>
#include <array>
#include <climits>
#include <limits>

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/classic/classic_kind.hpp"

namespace bloomery::filter {
namespace {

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

  void remove(std::span<const KeyHash> /*hashes*/, std::span<Answer> /*answers*/) final {
    expect(false, "a kind that removes");
  }
  void rotate() final { expect(false, "a kind that rotates"); }
  void prefetch(std::span<const KeyHash> /*hashes*/) const final {}
  void unite_page(PageId id, std::span<const std::byte> bytes) final { load_page(id, bytes); }

 private:
  void check_layer(const LayerView& layer, std::span<const KeyHash> hashes,
                   std::span<Answer> answers) const final {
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

}  // namespace

AnyState ClassicKind::make_state(std::span<const LayerState> layers) const {
  return {std::in_place_type<ClassicState>, layers};
}

}  // namespace bloomery::filter
