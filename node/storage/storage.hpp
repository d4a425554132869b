#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"
#include "node/storage/journal/journal.hpp"
#include "node/storage/journal/log_store.hpp"
#include "node/storage/recovery.hpp"
#include "node/storage/salvage/quarantine.hpp"

namespace bloomery::node {

// Carries out disk jobs on the calling thread. One thread may be in write_log() while another is in the
// rest. A call that fails for lack of space may be made again; after any other failure, stop (R16).
class Storage {
 public:
  // Without a journal, each log write syncs the log's database.
  Storage(Database& log, Database& pages, Journal* journal = nullptr)
      : log_(journal != nullptr ? &journal->log() : &log), pages_(&pages), journal_(journal), writer_(log) {}

  // For a server with no peers, before all else. A bad page then costs only its filter, and what is said of
  // any damage ends with `advice`.
  void stand_alone(std::string advice, Quarantine::Report report);

  // Any thread may call it, for a shard with no job under way. The only error is out_of_memory, unless the
  // disk fails writes.
  [[nodiscard]] Result<RecoveredShard> recover(ShardId shard, std::uint32_t shards,
                                               MemoryBudget& budget) const;

  // WriteLog jobs of any shards, with one sync (R6). Gives a result for each.
  [[nodiscard]] Stored<std::vector<DiskResult>> write_log(std::span<const DiskJob> jobs);

  // Indexes the journal in the log's database, and recycles its segments. Any thread calls it several times a
  // second, and soon once it is due.
  [[nodiscard]] Stored<void> write_back(bool short_of_space = false);
  [[nodiscard]] bool write_back_due() const { return journal_ != nullptr && journal_->tending_due(); }

  // Takes old records out of the journal's files. The write-back thread calls it at this period.
  [[nodiscard]] Stored<void> purge_log() { return journal_ != nullptr ? journal_->purge() : Stored<void>{}; }
  static constexpr Duration purge_period = 1min;

  // For a Scrubber, which only reads.
  [[nodiscard]] Database& pages() const { return *pages_; }

  // Any job but a WriteLog. What a read meets is no error, but the outcome Damaged.
  [[nodiscard]] Stored<std::optional<DiskResult>> run(const DiskJob& job);

  // run() in two halves, so that jobs can share a flush. While one is due, no result may be passed on.
  [[nodiscard]] Stored<std::optional<DiskResult>> run_unflushed(const DiskJob& job);
  [[nodiscard]] bool flush_due() const { return flush_due_; }
  [[nodiscard]] Stored<void> flush_if_due();

 private:
  [[nodiscard]] Stored<void> catch_up(ShardId shard) const {
    return journal_ != nullptr ? journal_->catch_up(shard) : Stored<void>{};
  }
  template <class Read>
  [[nodiscard]] DiskResult result_of(const DiskJob& job, Result<Read> read) const;
  [[nodiscard]] Stored<Result<outcome::LogRead>> read_log(ShardId shard, job::ReadLog read) const;
  [[nodiscard]] Stored<DiskResult> salvage(const DiskJob& job) const;
  [[nodiscard]] DiskResult read_snapshot(const DiskJob& job, std::size_t max_bytes);

  Database* log_;
  Database* pages_;
  Journal* journal_;
  LogWriter writer_;
  std::map<std::pair<ShardId, std::uint64_t>, CheckpointReader> snapshots_;
  bool flush_due_ = false;
  std::unique_ptr<Quarantine> quarantine_;
  std::string advice_;
};

}  // namespace bloomery::node
