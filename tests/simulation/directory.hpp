#pragma once

#include <memory>
#include <optional>

#include "node/storage/storage.hpp"
#include "tests/simulation/drive.hpp"

namespace bloomery::sim {

// Stands for a DataDirectory: opens the real Journal and Storage on a Drive.
class Directory {
 public:
  // What the names on the drive begin with.
  static constexpr const char* log = "log";
  static constexpr const char* journal = "log/journal";
  static constexpr const char* pages = "pages";

  // In the tally.
  static constexpr std::string_view set_aside = "disk: journal set aside";

  struct Options {
    std::uint32_t shards = 0;
    std::size_t journal_bytes = 0;
  };

  // A damaged journal is set aside, and every shard is incomplete from then on. Null if the drive is full.
  [[nodiscard]] static std::unique_ptr<Directory> open(World& world, Drive& drive, const Options& options);

  [[nodiscard]] node::Storage& storage() { return *storage_; }
  [[nodiscard]] bool stopped_cleanly() const { return stopped_cleanly_; }
  [[nodiscard]] bool mark_clean();

 private:
  Directory(World& world, Drive& drive, const Options& options)
      : world_(world), drive_(drive), options_(options) {}

  [[nodiscard]] node::Stored<void> start();
  [[nodiscard]] node::Stored<void> open_journal(bool create);
  [[nodiscard]] node::Stored<void> mark_all_incomplete();

  World& world_;
  Drive& drive_;
  Options options_;
  bool stopped_cleanly_ = false;
  std::unique_ptr<node::Database> log_;
  std::unique_ptr<node::Database> pages_;
  std::optional<node::Journal> journal_;
  std::optional<node::Storage> storage_;
};

}  // namespace bloomery::sim
