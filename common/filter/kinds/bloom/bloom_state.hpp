#pragma once

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"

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
  [[nodiscard]] Patch patch_for(std::span<const KeyHash> hashes, Span span) const final;
  void apply(const Patch& patch) final;

 protected:
  void check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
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

// What `bloom` and `rolling` have in common, in either layout.
class BitsKind : public FilterKind {
 public:
  constexpr BitsKind(KindId id, Layout layout) : id_{id}, layout_{layout} {}

  [[nodiscard]] KindId id() const final { return id_; }
  [[nodiscard]] Layout layout() const final { return layout_; }
  [[nodiscard]] bool only_sets_bits() const final { return true; }
  [[nodiscard]] const Hashing& hashing() const final { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const final { return ordered() ? ordered_bits : scattered_bits; }

 protected:
  ~BitsKind() = default;

  [[nodiscard]] Capability of_layout() const {
    return ordered() ? Capability::grow | Capability::split : Capability::grow;
  }

 private:
  [[nodiscard]] bool ordered() const { return layout_ == Layout::ordered; }

  KindId id_;
  Layout layout_;
};

}  // namespace bloomery::filter
