#pragma once

#include "common/filter/core/layered_state.hpp"

// PartitionState's members of these names, for layers of a fixed size. A union is made layer on layer, and
// its count is estimated from its bits.
namespace bloomery::filter::layered {

[[nodiscard]] Cut cut(const LayeredState& state, PageId from, std::uint32_t max_pages);
[[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const LayeredState& state, const Piece& piece);
void load(LayeredState& state, const Piece& piece);
[[nodiscard]] std::vector<std::uint64_t> keys_gained(const LayeredState& state, const Piece& piece);
[[nodiscard]] bool unite(LayeredState& state, const Piece& piece, Overfill overfill);
void unite_whole(LayeredState& state, const LayeredState& other, std::span<const std::uint64_t> gained);

// Whether that layer's bits stand for so few keys that `more` leave it within a 128th of `limit`.
[[nodiscard]] bool bits_leave_room(const LayeredState& state, std::uint32_t number,
                                   const LayerGeometry& layer, std::uint64_t more, std::uint64_t limit);

// Whether the layer with this number, which it has, holds no key.
[[nodiscard]] bool is_blank(const LayeredState& state, std::uint32_t number);

}  // namespace bloomery::filter::layered
