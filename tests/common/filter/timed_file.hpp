#pragma once

#include "common/filter/core/export_file.hpp"

namespace bloomery::filter {

// As a server would write this file of a rolling filter at that time.
[[nodiscard]] inline std::string with_time(std::string_view file, FileTime exported_at,
                                           std::chrono::milliseconds rotates_in) {
  ExportReader reader;
  ExportWriter writer;
  std::string timed;
  while (!file.empty()) {
    FileReader::Item item = reader.read(file);
    if (auto* header = std::get_if<ExportHeader>(&item)) {
      header->exported_at = exported_at;
      timed += writer.begin(*header);
    }
    if (auto* piece = std::get_if<Piece>(&item)) {
      piece->rotates_in = rotates_in;
      timed += writer.write(*piece);
    }
  }
  return timed + writer.end();
}

}  // namespace bloomery::filter
