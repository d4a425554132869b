#pragma once

#include <string>
#include <string_view>

#include "cli/migrate/redis/dump.hpp"

namespace bloomery::migrate {

// Turns a dump into an export file, a piece at a time. It goes on into the layers that are appended
// meanwhile, and ends with counts that were read after the last of the bits.
class DumpExport {
 public:
  explicit DumpExport(Dump& dump) : dump_(dump) {}

  // The file's next bytes, which last until the next call. Empty at the end.
  Result<std::string_view> next();

  // Of the dump.
  [[nodiscard]] std::uint64_t bytes_read() const { return offset_; }

 private:
  Result<filter::Piece> next_piece(filter::DumpPlace place);

  Dump& dump_;
  filter::ExportWriter writer_;
  std::string bytes_;
  std::uint64_t offset_ = 0;
  bool begun_ = false;
  bool ended_ = false;
};

// The same at once, for a dump that is whole.
[[nodiscard]] std::string export_file_of(Dump& dump);

}  // namespace bloomery::migrate
