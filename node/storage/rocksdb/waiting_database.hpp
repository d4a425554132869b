#pragma once

#include <filesystem>
#include <memory>

#include "node/storage/rocksdb/rocks_database.hpp"

namespace bloomery::node {

// For a disk that is too full for RocksDB to open a database for writing. It is read as it is, and writes
// stay in memory until a sync finds space, and opens it in earnest.
[[nodiscard]] Stored<std::unique_ptr<RocksDatabase>> open_until_there_is_space(
    const std::filesystem::path& path, RocksOptions options);

}  // namespace bloomery::node
