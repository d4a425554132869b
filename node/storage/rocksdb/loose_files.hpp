#pragma once

#include <filesystem>
#include <memory>

#include "node/storage/journal/journal.hpp"

namespace bloomery::node {

// What the table and blob files in a RocksDB folder hold, whatever became of its manifest. It only reads, and
// no read fails: a value may be corrupt, out of date or missing, which its reader must notice.
[[nodiscard]] std::unique_ptr<Database> read_loose_files(const std::filesystem::path& folder);

// The journal in `folder`, which changes only `log`. A file of it that is missing reads as empty.
[[nodiscard]] std::unique_ptr<Journal> untouched_journal(Database& log, const std::filesystem::path& folder,
                                                         const std::filesystem::path& note);

}  // namespace bloomery::node
