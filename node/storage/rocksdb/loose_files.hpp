#pragma once

#include <filesystem>
#include <memory>

#include "node/storage/database.hpp"

namespace bloomery::node {

// What the table and blob files in a RocksDB folder hold, whatever became of its manifest. It only reads, and
// no read fails: a value may be corrupt, out of date or missing, which its reader must notice.
[[nodiscard]] std::unique_ptr<Database> read_loose_files(const std::filesystem::path& folder);

// A file that is not changed, and reads as empty if it is missing. Writes to it succeed, and do nothing.
[[nodiscard]] std::unique_ptr<File> open_untouched(const std::filesystem::path& path);

}  // namespace bloomery::node
