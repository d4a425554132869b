#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"
#include "node/storage/log_store.hpp"

namespace bloomery::node {

// Where log writes are synced (R6), before they are filed in the log's database in bulk. Its two files are
// overwritten in turn, because a sync that changes no file's size costs a third as much. See docs/formats.md.
//
// One thread may be in append() while others are in the rest. Failures are as a Database's.
class Journal {
 public:
  using Files = std::array<std::unique_ptr<File>, 2>;

  // Each record starts a block, so no write can tear one that was synced.
  static constexpr std::size_t block_bytes = 4096;

  // A file is left once it holds `file_bytes`, which is not 0.
  Journal(Database& log, Files files, std::size_t file_bytes)
      : log_(&log), writer_(log), files_(std::move(files)), file_bytes_(file_bytes) {}

  // One of these two comes first. `salt` is random, and keeps users' bytes from passing for a record.
  [[nodiscard]] Stored<void> create(std::uint64_t salt);
  [[nodiscard]] Stored<void> recover();

  // Every job is a WriteLog. They take effect together, and are synced.
  [[nodiscard]] Stored<void> append(std::span<const DiskJob> jobs);

  // The database then shows all that was appended.
  [[nodiscard]] Stored<void> catch_up();

  // It then also holds that without the journal. Do it once due, or append() will soon have to.
  [[nodiscard]] Stored<void> save();
  [[nodiscard]] bool save_due() const { return saved_ < left_behind_; }

 private:
  // The end of a record. The next one begins there, or at the start of the other file.
  struct Mark {
    std::uint64_t number = 0;
    std::uint8_t file = 0;
    std::uint64_t offset = 0;
  };

  struct Progress {
    std::uint64_t salt = 0;
    std::uint64_t least_bytes = 0;  // of each file
    Mark filed;
  };

  [[nodiscard]] std::string seed(std::uint64_t number) const;
  [[nodiscard]] Record progress_record(Mark filed) const;
  void encode(std::span<const DiskJob> jobs, std::uint64_t number);

  // The jobs of the record with this number that begins at this place, and its end. Empty if there is none.
  [[nodiscard]] Stored<std::optional<Mark>> read(Mark start, std::vector<DiskJob>& jobs);
  [[nodiscard]] Stored<std::optional<Mark>> read_after(Mark previous, std::vector<DiskJob>& jobs);

  // Stops early at a record that is missing.
  [[nodiscard]] Stored<void> file_through(std::uint64_t last);
  [[nodiscard]] Stored<void> file_appended();
  [[nodiscard]] Stored<void> check_whole(std::uint8_t file);

  Database* log_;
  LogWriter writer_;
  Files files_;
  std::size_t file_bytes_;
  std::uint64_t salt_ = 0;
  std::uint64_t least_bytes_ = 0;

  Mark end_;  // these two are append()'s own
  std::string outgoing_;

  std::mutex filing_mutex_;
  Mark filed_;
  std::string incoming_;

  // Numbers of records.
  std::atomic<std::uint64_t> appended_ = 0;
  std::atomic<std::uint64_t> left_behind_ = 0;  // the last in the other file
  std::atomic<std::uint64_t> saved_ = 0;
};

}  // namespace bloomery::node
