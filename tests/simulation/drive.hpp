#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "node/storage/disk/disk_space.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/simulation/world.hpp"

namespace bloomery::sim {

// A node's files and databases, which outlive its process, and all that can go wrong with them.
class Drive {
 public:
  static constexpr std::size_t sector_bytes = 512;

  // A copy of all that it holds, by name.
  struct Image {
    std::map<std::string, std::string> files;
    std::map<std::string, test::MemoryDatabase::Values> databases;
  };

  explicit Drive(World& world) : world_(world) {}

  Duration longest_job = 2ms;
  Duration sync_delay{};  // on top of that, for each job

  // A job takes its time before its step, in which the clock then stands still. Whoever times a sync is to
  // see it pass, so this is what the disk's clock lags by until the next sync.
  Duration unseen_time{};

  bool files_need_space = true;  // to be overwritten, as on a file system that copies on write

  // Each is made, empty, if there is none of that name.
  [[nodiscard]] std::unique_ptr<node::File> open_file(const std::string& name);
  [[nodiscard]] std::unique_ptr<node::Database> open_database(const std::string& name);

  void make_file(const std::string& name) { files_.try_emplace(name); }
  [[nodiscard]] bool has_file(const std::string& name) const { return files_.contains(name); }

  [[nodiscard]] std::vector<std::string> files(std::string_view prefix) const;

  // Leaves the file empty, or with `keep` false, removes it. It may not be open.
  [[nodiscard]] node::Stored<void> clear_file(const std::string& name, bool keep);

  // For reading past the node, whatever state the drive is in.
  [[nodiscard]] node::Database& database(const std::string& name) { return databases_[name]; }

  // All whose names begin so. None of them may be open.
  void remove(std::string_view prefix);

  [[nodiscard]] Image copy() const;

  // Puts back those of the image whose names begin so, as synced. None of them may be open.
  void restore(const Image& image, std::string_view prefix = "");

  [[nodiscard]] bool has_unsynced_sectors() const;

  // The process is ending: this many more writes and syncs succeed, and the next write only in part.
  void cut_off_after(std::uint64_t operations) { operations_left_ = operations; }
  [[nodiscard]] bool cut_off() const { return operations_left_.has_value(); }

  // The process has ended, and each database keeps some prefix of what it had not synced. Files keep all of
  // that until the power goes, and then any of its sectors.
  void on_process_ended();
  void lose_power();

  // Gives what flips it back, unless its record has been written since. Empty if there is no record.
  std::function<void()> flip_bit_in_database(const std::string& name);

  void flip_bit_in_file(std::string_view prefix);

  // One sector, or all from one on: writes that were lost though they were synced.
  void zero_sectors(std::string_view prefix);

  void stall(Duration length, bool log, bool pages);
  [[nodiscard]] bool stalled(bool pages) const;

  // Space runs short for a while, and if `full` no write succeeds.
  void run_short(Duration length, bool full);
  [[nodiscard]] node::DiskSpace space() const;

  void mend();

 private:
  struct Content {
    std::string bytes;
    std::map<std::size_t, std::string> synced_sectors;  // of those that have changed since, by offset
    std::size_t synced_size = 0;

    void overwrite(std::size_t offset, std::string_view with);
    void sync();
  };
  struct Write {
    const Content* content = nullptr;
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  class OpenFile;
  class OpenDatabase;

  [[nodiscard]] node::Stored<void> admit(bool needs_space);

  // A file and a place in it, more often than not within the latest record.
  [[nodiscard]] std::pair<Content*, std::size_t> choose_place(std::string_view prefix);

  World& world_;
  std::map<std::string, Content> files_;
  std::map<std::string, test::MemoryDatabase> databases_;
  Write latest_record_;  // the latest write of more than a sector
  std::optional<std::uint64_t> operations_left_;
  Duration log_stalled_until_{};
  Duration pages_stalled_until_{};
  Duration short_until_{};
  Duration full_until_{};
};

}  // namespace bloomery::sim
