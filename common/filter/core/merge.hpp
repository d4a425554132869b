#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/partition_state.hpp"

// Whether two filters can be united. PartitionState makes the union, piece by piece.
namespace bloomery::filter {

// Why the keys of `from` cannot be added to `into`, naming the setting that differs. Empty if they can.
[[nodiscard]] std::optional<std::string> merge_obstacle(const ExportHeader& into, const ExportHeader& from);

// Whether the union would keep the error rate. `gained` is the sum of keys_gained() over all pieces of the
// partition. Leave it empty to take every key as new: a union that fits even so needs no look at the pages.
[[nodiscard]] bool union_fits(std::span<const LayerState> into, std::span<const LayerState> from,
                              std::span<const std::uint64_t> gained = {});

}  // namespace bloomery::filter
