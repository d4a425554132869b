#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/piece.hpp"

// The union of two filters, made piece by piece and layer on layer. All of it is in whole numbers (R7). Each
// piece must be valid, and bytes_to_merge() must have a value for it.
namespace bloomery::filter {

// Why the keys of `from` cannot be added to `into`, naming the setting that differs. Empty if they can.
[[nodiscard]] std::optional<std::string> merge_obstacle(const ExportHeader& into, const ExportHeader& from);

// For each of the piece's layers, about how many keys its pages would add to those of `state`.
[[nodiscard]] std::vector<std::uint64_t> keys_gained(const PartitionState& state, const Piece& piece);

// Whether the union would keep the error rate. `gained` is the sum of keys_gained() over all pieces of the
// partition. Leave it empty to take every key as new: a union that fits even so needs no look at the pages.
[[nodiscard]] bool union_fits(std::span<const LayerState> into, std::span<const LayerState> from,
                              std::span<const std::uint64_t> gained = {});

// Adds the piece's layers, bits and keys_gained(). False, and no change, if a layer has no room for them. A
// repeat changes nothing, except in a counting filter: there it adds the keys again, which loses none.
[[nodiscard]] bool unite_piece(PartitionState& state, const Piece& piece,
                               Overfill overfill = Overfill::refused);

}  // namespace bloomery::filter
