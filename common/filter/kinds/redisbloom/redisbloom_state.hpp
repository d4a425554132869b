#pragma once

#include "common/filter/core/layered_state.hpp"

namespace bloomery::filter::redisbloom {

// A key that no layer holds goes into the first that has room. In RedisBloom that is always the last, as it
// adds one layer at a time.
class State : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void prefetch(std::span<const KeyHash> /*hashes*/) const final {}
  void unite_page(PageId id, std::span<const std::byte> bytes) final { load_page(id, bytes); }

  // Some of the keys will turn out to be present, and RedisBloom adds a layer only for one that is not.
  [[nodiscard]] Growth growth(const Goal& goal, std::uint64_t keys, std::uint64_t most_bytes) const final {
    return LayeredState::growth(goal, (keys + 1) / 2, most_bytes);
  }

  // A layer that has a count in the piece gains no key only if it has all of the piece's bits.
  [[nodiscard]] std::vector<std::uint64_t> keys_gained(const Piece& piece) const final;

  // A piece with no pages sets room aside: its counts are added, for bits that pieces with no counts bring.
  [[nodiscard]] bool unite(const Piece& piece, Overfill overfill) final;

 private:
  void check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                    std::span<Answer> answers) const final;
  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final;

  // Stops after the key that fills that layer, and returns how many it answered.
  std::size_t add_to(std::size_t at, std::span<const KeyHash> hashes, std::span<Answer> answers);
};

}  // namespace bloomery::filter::redisbloom
