#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "common/base/time.hpp"
#include "node/storage/database.hpp"

namespace rocksdb {
class Env;
}

namespace bloomery::node {

struct RocksOptions {
  bool create = false;  // otherwise a missing database is corruption
  std::size_t memtable_bytes = std::size_t{16} << 20;
  rocksdb::Env* env = nullptr;  // null for the real file system

  // Called, on any thread, when compaction meets damage. No write succeeds after that.
  std::function<void()> on_corruption;

  bool read_only = false;  // then no file is changed

  // What is erased or replaced has left the files after this, and ten times as long again for each GiB.
  Duration purge_period = 1min;
  bool names_in_keys = false;  // which must then leave RocksDB's manifest too
};

// Writes stay in memory until it fills, or until sync(), which only the thread that writes may call. It gives
// back the space of what is erased by itself, on a thread of its own.
class RocksDatabase : public Database {
 public:
  [[nodiscard]] static Stored<std::unique_ptr<RocksDatabase>> open(const std::filesystem::path& path,
                                                                   RocksOptions options);

  // For a disk that is too full for RocksDB to open a database for writing. It is read as it is, and writes
  // stay in memory until a sync finds space, and opens it in earnest.
  [[nodiscard]] static Stored<std::unique_ptr<RocksDatabase>> open_until_there_is_space(
      const std::filesystem::path& path, RocksOptions options);

  // Grows with every change, and falls only if changes were lost.
  [[nodiscard]] virtual std::uint64_t changes() const = 0;

  // Reads every table, as a compaction sooner or later will.
  [[nodiscard]] virtual Stored<void> verify() = 0;
};

// Whether a small file can be made in a database's folder.
[[nodiscard]] Stored<void> try_space(const std::filesystem::path& path, rocksdb::Env* env);

}  // namespace bloomery::node
