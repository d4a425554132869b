#pragma once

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
#include "node/storage/journal/segments.hpp"

namespace bloomery::node {

// Where log writes are synced (R6), and where their entries stay. The log's database is its index, and is
// written in bulk. Segments are overwritten once the logs are trimmed past them, because a sync that changes
// no file's size is the cheapest. See docs/formats.md.
//
// One thread may be in append() while others are in the rest. Failures are as a Database's.
class Journal {
 public:
  static constexpr std::size_t block_bytes = journal::block_bytes;

  Journal(Database& log, std::unique_ptr<JournalFiles> files, SegmentSizes sizes)
      : files_(std::move(files)),
        segment_bytes_(sizes.bytes),
        log_(log, *files_),
        writer_(log_),
        segments_(log_, writer_, *files_, sizes) {}

  // The database, with the entries that it refers to. Logs must be read through this.
  [[nodiscard]] Database& log() { return log_; }

  // One of these two comes first. `salt` is random, and keeps another journal's bytes from passing for ours.
  // The entries that the database refers to in an earlier journal are filed in it first (R18).
  [[nodiscard]] Stored<void> create(std::uint64_t salt);

  // Corruption means that a synced record may be lost. Those before it are indexed all the same. If the
  // database cannot be synced for lack of space, that is no error, and a save is due.
  [[nodiscard]] Stored<void> recover();

  // After recover() has found corruption: files the whole records that lie beyond it, which leaves gaps
  // in the logs. True if there were none, and the database holds all that the note says was synced.
  [[nodiscard]] Stored<bool> salvage();

  // Every job is a WriteLog. They take effect together, and are synced.
  [[nodiscard]] Stored<void> append(std::span<const DiskJob> jobs);

  // Makes the note of all that was appended outlast a power cut. Do it several times a second.
  [[nodiscard]] Stored<void> sync_note();

  // log() then shows all that was appended.
  [[nodiscard]] Stored<void> catch_up();

  // The same for one shard. It needs no space if that has appended nothing.
  [[nodiscard]] Stored<void> catch_up(ShardId shard);

  // A start then need not read any of that again.
  [[nodiscard]] Stored<void> save();

  // Catches up, has a segment ready, and saves now and then. Do it once due, or append() will soon have to.
  [[nodiscard]] Stored<void> tend(bool short_of_space = false);
  [[nodiscard]] bool tending_due() const { return turned_ || save_due_; }

  // Once a minute. Takes old records out of the files: all of them, if few were appended and few are needed.
  [[nodiscard]] Stored<void> purge();

 private:
  // The end of a record. The next one begins there, or at the start of another segment.
  struct Mark {
    std::uint64_t number = 0;
    SegmentId segment = 0;
    std::uint64_t offset = 0;
  };

  struct Progress {
    std::uint64_t salt = 0;
    std::uint64_t least_bytes = 0;  // of each permanent segment
    Mark indexed;
    bool stamped = false;  // otherwise the files hold records of data format 1
  };

  struct ShardWrite {
    ShardId shard = 0;
    job::WriteLog write;
  };

  // What the database has yet to hear of.
  struct Unindexed {
    LogChanges changes;
    std::vector<SegmentId> closed;
    std::optional<Mark> through;

    void refer_to(Mark start, std::span<const ShardWrite> writes, std::string_view payload);
    void include(std::span<const ShardWrite> writes);
  };

  // Its payload is in `incoming_`.
  struct ReadRecord {
    Mark start;
    Mark end;
    std::vector<ShardWrite> writes;
    std::string_view payload;
  };

  [[nodiscard]] Record progress_record(Mark indexed) const;
  [[nodiscard]] Stored<void> index(Unindexed& unindexed);
  [[nodiscard]] Stored<void> index_appended();
  [[nodiscard]] static std::vector<ShardWrite> join(std::span<const DiskJob> jobs);
  [[nodiscard]] Stored<void> turn();
  [[nodiscard]] Stored<bool> purge_segments(Segments::Purge extent);

  // Of a start, in journal_recovery.cpp.
  [[nodiscard]] Stored<std::optional<journal::RecordId>> read_note() const;
  [[nodiscard]] Stored<void> load_progress();
  [[nodiscard]] Stored<std::optional<ReadRecord>> read(Mark start);
  [[nodiscard]] Stored<std::optional<ReadRecord>> read_after(Mark previous,
                                                             std::span<const SegmentId> segments);
  [[nodiscard]] Stored<std::vector<SegmentId>> index_found(std::span<const SegmentId> segments);
  [[nodiscard]] Stored<void> check_whole(SegmentId segment);
  [[nodiscard]] Stored<void> check_nothing_lost(std::span<const SegmentId> segments);
  [[nodiscard]] Stored<void> secure_recovered(std::span<const SegmentId> read_from);
  [[nodiscard]] Stored<void> begin_stamps();

  // Adds the first block of each record that is not indexed. With `trust_start`, a segment that begins with
  // an indexed record is taken to have none, unless it is the last that was indexed.
  [[nodiscard]] Stored<void> find_pending(SegmentId segment, bool trust_start,
                                          std::map<std::uint64_t, Mark>& found);

  std::unique_ptr<JournalFiles> files_;
  std::size_t segment_bytes_;
  std::uint64_t salt_ = 0;
  std::uint64_t least_bytes_ = 0;
  bool stamped_ = true;
  ResolvedLog log_;
  std::string incoming_;
  std::uint64_t last_corrupt_ = 0;  // the number of a record

  std::mutex append_mutex_;  // these three are taken in this order
  Mark end_;
  std::unique_ptr<File> open_segment_;  // the one that `end_` names, or null
  std::string outgoing_;
  std::string framed_;
  std::atomic<std::uint64_t> turns_ = 0;

  std::mutex index_mutex_;
  LogWriter writer_;
  Segments segments_;
  Mark indexed_;
  Unindexed indexing_;  // until the database takes it

  std::mutex appended_mutex_;
  Unindexed unindexed_;

  std::atomic<bool> turned_ = false;
  std::atomic<bool> save_due_ = false;
  std::uint64_t turns_at_purge_ = 0;

  // Numbers of records.
  std::atomic<std::uint64_t> appended_ = 0;
  std::atomic<std::uint64_t> noted_ = 0;
  std::uint64_t purged_ = 0;
};

}  // namespace bloomery::node
