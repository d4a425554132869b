#pragma once

#include "common/filter/core/layer_model.hpp"
#include "common/filter/core/window.hpp"

namespace bloomery::filter {

// Layers in which a key sets one cell in each word of a block. The textbook formula understates their rate.
// Its cells are bits, unless a subclass says how others fill.
class BlockedModel : public LayerModel {
 public:
  constexpr BlockedModel(std::size_t bytes_per_block, double word_cells, bool ordered = false)
      : block_bytes_{bytes_per_block}, word_cells_{word_cells}, ordered_{ordered} {}

  [[nodiscard]] std::uint64_t bytes(const LayerGeometry& layer) const final {
    return window(layer).size() * block_bytes_;
  }
  [[nodiscard]] std::uint32_t hashes(const LayerGeometry& layer) const final {
    return layer.blocks_per_key * block_words;
  }
  [[nodiscard]] std::uint64_t limit(const LayerGeometry& layer) const final { return layer.capacity; }
  [[nodiscard]] bool valid(const LayerGeometry& layer) const final;
  // No error rate calls for a whole block a key.
  [[nodiscard]] bool plausible(const LayerGeometry& layer) const final {
    return layer.blocks <= layer.capacity + spare_blocks;
  }
  [[nodiscard]] std::optional<LayerGeometry> size(const Demand& demand) const final;
  [[nodiscard]] double error_rate(const LayerGeometry& layer, std::uint64_t count, double guess) const final;
  [[nodiscard]] std::uint64_t uncounted(const LayerGeometry& layer, std::uint64_t rate) const override;

 protected:
  ~BlockedModel() = default;

 private:
  // At most how many distinct keys a layer has met, when it has taken `count` and its rate has reached
  // `rate`. The others were false positives: they are not counted, yet the layer is as full as if it had
  // taken them.
  [[nodiscard]] virtual double keys_met(std::uint64_t count, double rate) const;

  static constexpr std::uint64_t spare_blocks = 64;

  [[nodiscard]] std::uint64_t fewest_blocks(double keys, double rate, std::uint32_t blocks_per_key) const;

  std::size_t block_bytes_;
  double word_cells_;
  bool ordered_;  // a key's blocks share a page
};

struct BlockedBits final : BlockedModel {
  using BlockedModel::BlockedModel;
};
inline constexpr BlockedBits scattered_bits{block_bytes, 64};
inline constexpr BlockedBits ordered_bits{block_bytes, 64, true};

}  // namespace bloomery::filter
