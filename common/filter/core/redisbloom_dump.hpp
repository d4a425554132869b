#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/filter/core/export_file.hpp"

// What BF.SCANDUMP gives for a filter of RedisBloom's, as docs/filter-files.md describes it: a header, and
// then the bytes of the layers, laid end to end. An offset counts from the first of those bytes.
namespace bloomery::filter {

struct DumpHeader {
  ExportHeader filter;
  std::vector<LayerState> layers;  // with their counts; they are valid

  [[nodiscard]] std::uint64_t bytes() const;  // that follow the header
};

// Takes any bytes. Its time and memory do not depend on the sizes that they state.
[[nodiscard]] std::variant<DumpHeader, FileReader::Fault> read_dump_header(std::string_view bytes);

// For a filter with Capability::redisbloom.
[[nodiscard]] std::string write_dump_header(const Goal& goal, std::span<const LayerState> layers);

// What that header states as the layer's error rate.
[[nodiscard]] double rate_in_dump(const Goal& goal, const LayerGeometry& layer);

// Whether `bits` has every bit that is set in `some`, which is of the same size.
[[nodiscard]] bool has_all_bits(std::string_view bits, std::string_view some);

struct DumpPlace {
  std::uint32_t layer = 0;
  std::uint64_t offset = 0;  // within that layer
  std::uint64_t left = 0;    // its bytes from there on
};

// Empty at the dump's end, and beyond.
[[nodiscard]] std::optional<DumpPlace> place_in_dump(std::span<const LayerState> layers,
                                                     std::uint64_t offset);

// Takes up to `max_pages` pages' worth from the start of `bytes`, which lie at `place` and within its layer,
// and moves both on. Pages of zeros are left out. One that is given in part has zeros for the rest, which
// take nothing away when the piece is loaded.
[[nodiscard]] Piece next_dump_piece(std::span<const LayerState> layers, DumpPlace& place,
                                    std::string_view& bytes, std::uint32_t max_pages);

}  // namespace bloomery::filter
