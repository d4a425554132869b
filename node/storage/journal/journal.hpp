#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"
#include "node/storage/journal/journal_record.hpp"
#include "node/storage/journal/log_store.hpp"

namespace bloomery::node {

// Where log writes are synced (R6), before they are written back to the log's database in bulk. Its two files
// are overwritten in turn, because a sync that changes no file's size costs a third as much. See
// docs/formats.md.
//
// One thread may be in append() while others are in the rest. Failures are as a Database's.
class Journal {
 public:
  // The two that hold the records, then the note of how far they are synced (R19).
  using Files = std::array<std::unique_ptr<File>, 3>;

  static constexpr std::size_t block_bytes = journal::block_bytes;

  // A file is left once it holds `file_bytes`, which is not 0.
  Journal(Database& log, Files files, std::size_t file_bytes)
      : log_(&log), writer_(log), files_(std::move(files)), file_bytes_(file_bytes) {}

  // One of these two comes first. `salt` is random, and keeps another journal's bytes from passing for ours.
  [[nodiscard]] Stored<void> create(std::uint64_t salt);

  // Corruption means that a synced record may be lost. Those before it are written back all the same. If the
  // database cannot be synced for lack of space, that is no error, and a save is due.
  [[nodiscard]] Stored<void> recover();

  // After recover() has found corruption: writes back the whole records that lie beyond it, which leaves gaps
  // in the logs. True if there were none, and the database holds all that the note says was synced.
  [[nodiscard]] Stored<bool> salvage();

  // Every job is a WriteLog. They take effect together, and are synced.
  [[nodiscard]] Stored<void> append(std::span<const DiskJob> jobs);

  // Makes the note of all that was appended outlast a power cut. Do it several times a second.
  [[nodiscard]] Stored<void> sync_note();

  // The database then shows all that was appended.
  [[nodiscard]] Stored<void> catch_up();

  // It then also holds that without the journal. Do it once due, or append() will soon have to.
  [[nodiscard]] Stored<void> save();
  [[nodiscard]] bool save_due() const { return saved_ < std::max<std::uint64_t>(left_behind_, recovered_); }

  // Saves what was appended so far, and overwrites it with zeros.
  [[nodiscard]] Stored<void> scrub();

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
    Mark written_back;
    bool stamped = false;  // otherwise the files hold records of data format 1
  };

  [[nodiscard]] File& note() const { return *files_.back(); }
  [[nodiscard]] Stored<std::optional<journal::RecordId>> read_note() const;
  [[nodiscard]] Record progress_record(Mark written_back) const;
  [[nodiscard]] Stored<void> load_progress();
  [[nodiscard]] Stored<void> check_nothing_lost();
  [[nodiscard]] Stored<void> secure_recovered();
  void encode(std::span<const DiskJob> jobs, std::uint64_t number);
  void turn();

  // The jobs of the record with this number that begins at this place, and its end. Empty if there is none.
  [[nodiscard]] Stored<std::optional<Mark>> read(Mark start, std::vector<DiskJob>& jobs);
  [[nodiscard]] Stored<std::optional<Mark>> read_after(Mark previous, std::vector<DiskJob>& jobs);

  // Stops early at a record that is missing or corrupt.
  [[nodiscard]] Stored<void> write_back_through(std::uint64_t last);
  [[nodiscard]] Stored<void> write_back_appended();

  // Adds the first block of each record that is not written back, and gives the file's size.
  [[nodiscard]] Stored<std::uint64_t> find_pending(std::uint8_t file, std::map<std::uint64_t, Mark>& found);

  // Zeros whatever of the file is no longer needed.
  [[nodiscard]] Stored<void> wipe(std::uint8_t file);

  Database* log_;
  LogWriter writer_;
  Files files_;
  std::size_t file_bytes_;
  std::uint64_t salt_ = 0;
  std::uint64_t least_bytes_ = 0;
  bool stamped_ = true;

  std::mutex append_mutex_;  // taken before the other
  Mark end_;
  std::string outgoing_;

  std::mutex write_back_mutex_;
  Mark written_back_;
  std::string incoming_;

  // Numbers of records.
  std::uint64_t last_corrupt_ = 0;  // these two are as write-back found them
  std::uint64_t last_turn_ = 0;
  std::uint64_t recovered_ = 0;
  std::atomic<std::uint64_t> appended_ = 0;
  std::atomic<std::uint64_t> left_behind_ = 0;  // the last in the other file
  std::atomic<std::uint64_t> saved_ = 0;
  std::atomic<std::uint64_t> noted_ = 0;
  std::atomic<std::uint64_t> scrubbed_ = 0;
};

}  // namespace bloomery::node
