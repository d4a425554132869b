#pragma once

#include <cstdint>
#include <iosfwd>

#include "common/filter/core/export_file.hpp"
#include "common/filter/include/bloomery/filter.hpp"

namespace bloomery::filter {

[[nodiscard]] inline FileTime file_time_now() {
  return std::chrono::floor<FileTime::duration>(std::chrono::system_clock::now());
}

// The filter of a file, and what else the file tells.
struct LoadedFile {
  // As Filter::read.
  [[nodiscard]] static LoadedFile read(std::istream& in, FileFormat format);

  Filter filter;
  ExportHeader header;
  std::uint64_t version = 0;
  std::uint64_t file_bytes = 0;
  FileTime ages_at;  // from then on, a rolling filter's file would read with a generation less
};

}  // namespace bloomery::filter
