#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "node/storage/directory/folder.hpp"
#include "node/storage/disk/disk_space.hpp"
#include "node/storage/identity.hpp"
#include "node/storage/rocksdb/rocks_database.hpp"
#include "node/storage/scrub/scrubber.hpp"
#include "node/storage/storage.hpp"

namespace bloomery::node {

// All that a process keeps on disk, locked against other processes while this lives.
class DataDirectory {
 public:
  struct Options {
    std::filesystem::path path;
    Mode mode = Mode::serve;
    std::uint64_t memory_hint = std::numeric_limits<std::uint64_t>::max();  // a small one shrinks the buffers
    rocksdb::Env* env = nullptr;                                            // null for the real file system
  };

  // Initialises a directory that is missing or empty. A database that is too damaged to open is an error for
  // `serve`. A node sets it aside, and finds every shard incomplete from then on, until each is refilled.
  // One that is missing is an error for both. From now on the process makes files that only its user can
  // read.
  [[nodiscard]] static Result<std::unique_ptr<DataDirectory>> open(Options options);

  // Moves what a repair has built into place. Gives the names under which it kept what was there.
  static std::vector<std::string> finish_repair(const Folder& folder);

  // Those of the log's database, if the last stop was clean. One that has fewer has gone back.
  [[nodiscard]] static std::optional<std::uint64_t> changes_at_clean_stop(const Folder& folder);

  [[nodiscard]] const std::filesystem::path& path() const { return options_.path; }
  [[nodiscard]] const Identity& identity() const { return identity_; }

  // Synced. It must come before the first write to any shard.
  [[nodiscard]] Result<void> set_cluster(ClusterId cluster, std::uint32_t shards);

  // Whether the directory is new, or its last user called mark_clean() (R9).
  [[nodiscard]] bool stopped_cleanly() const { return stopped_cleanly_; }

  // Once the last log write has finished.
  [[nodiscard]] Result<void> mark_clean();

  // What open() set aside and why, for the operator. Empty if nothing.
  [[nodiscard]] const std::string& damage() const { return damage_; }

  // Ends a message about damage with the way out, if the operator has to take it.
  [[nodiscard]] std::string advice() const;

  [[nodiscard]] Storage& storage() { return *storage_; }

  // It must not outlive this.
  [[nodiscard]] Scrubber::Bookmark scrub_bookmark() const;

  // Any thread may call it.
  [[nodiscard]] DiskSpace space() const;

 private:
  explicit DataDirectory(Options options) : options_(std::move(options)), folder_(options_.path) {}

  Result<void> start();
  Result<void> check_unused() const;
  Result<void> check_complete() const;
  Result<void> read_identity();
  Result<void> open_databases(bool create);
  Result<void> open_database(const std::string& name, bool create);
  Stored<void> open_log(RocksOptions options, bool disk_is_full);
  std::string begin_setting_aside(const std::string& name, const std::string& cause);
  Result<void> recreate(const std::string& name, const std::filesystem::path& aside);
  Result<void> mark_all_incomplete();
  [[nodiscard]] Result<void> usable(const Stored<void>& outcome) const;
  [[nodiscard]] tl::unexpected<Error> refuse(std::string_view why) const;

  Options options_;
  Folder folder_;
  Identity identity_;
  bool stopped_cleanly_ = false;
  std::string damage_;
  std::unique_ptr<RocksDatabase> log_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<RocksDatabase> pages_;
  std::optional<Storage> storage_;
};

}  // namespace bloomery::node
