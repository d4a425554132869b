#pragma once

#include "common/filter/core/layered_state.hpp"

namespace bloomery::filter {

// Keys that go through all layers together: many times the prefetch distance, yet within the first cache.
constexpr std::size_t chunk_keys = 1024;

// Some keys of a chunk, and where they stand in it.
struct Candidates {
  Candidates(std::span<const KeyHash> chunk, std::span<const Answer> answers, Answer wanted);

  [[nodiscard]] std::span<const KeyHash> kept() const { return std::span{hashes}.first(count); }

  std::array<KeyHash, chunk_keys> hashes;
  std::array<std::uint16_t, chunk_keys> positions;
  std::size_t count;
};

// A key that no layer of the newest generation holds goes into the first of them that has room.
class BloomState : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void prefetch(std::span<const KeyHash> hashes) const final;
  void unite_page(PageId id, std::span<const std::byte> bytes) final { load_page(id, bytes); }

 protected:
  void check_layer(const LayerView& layer, std::span<const KeyHash> hashes,
                   std::span<Answer> answers) const final;
  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) override;

 private:
  // Both stop after the key that fills the layer, and return how many keys they answered.
  static std::size_t add_to(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                            std::span<Answer> answers);
  std::size_t add_unless_held(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                              std::span<Answer> answers);
};

}  // namespace bloomery::filter
