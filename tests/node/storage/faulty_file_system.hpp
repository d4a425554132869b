#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

namespace rocksdb {
class Env;
}

namespace bloomery::test {

// Real files for RocksDB, with a record of which bytes and names were synced. Each call that changes a file
// or a directory is a step. It never waits for a real sync.
class FaultyFileSystem {
 public:
  // Writes what a power cut would have left of the files under `from`, to `to`.
  using Image = std::function<void(const std::filesystem::path& from, const std::filesystem::path& to)>;

  FaultyFileSystem();
  ~FaultyFileSystem();

  [[nodiscard]] rocksdb::Env* env() const;

  // `seed` picks between dropping all that was not synced and keeping a part.
  [[nodiscard]] Image image(std::uint64_t seed) const;

  // Called before each step from now on, on the thread that takes it, and never twice at once.
  void before_each_step(std::function<void()> watch);

  // The sync that follows this many others fails, once.
  void fail_sync_after(std::uint64_t syncs);

  // After this many steps the disk is full, until space is given back. The first write is left half done.
  void fill_after(std::uint64_t steps);
  void give_space_back();
  void report_as_quota();

  [[nodiscard]] bool has_failed() const;

 private:
  class Files;

  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace bloomery::test
