#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/filter/core/export_file.hpp"

namespace bloomery {

// A chunk of a dump in our own format, as docs/redis-dumps.md describes it. It holds an export file with
// some of the filter's pieces, so whoever loads it needs no other chunk.
struct OwnChunk {
  std::uint64_t source = 0;  // stands for the filter and its settings
  std::uint64_t dump = 0;    // 0 in the first chunk, which has no pieces; else random, and alike in the rest
  std::uint32_t number = 0;  // counts from the second chunk
  bool last = false;
  filter::ExportHeader header;
  std::vector<filter::Piece> pieces;
};

[[nodiscard]] std::string write_own_chunk(const OwnChunk& chunk);

// Takes any bytes. Empty unless they are such a chunk, whole and unchanged.
[[nodiscard]] std::optional<OwnChunk> read_own_chunk(std::string_view bytes);

}  // namespace bloomery
