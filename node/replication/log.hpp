#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "node/replication/state_machine.hpp"
#include "node/replication/tick_clock.hpp"

namespace bloomery::node {

// A replica's log as the protocol sees it: the epoch of every entry, the latest entries themselves, and how
// much of it is on disk. An offset is the weight of the log up to an entry, from an arbitrary start.
class Log {
 public:
  enum class Fit : std::uint8_t {
    follows,
    gap,
    conflict,
    contradicts_commit,  // some replica has lost committed entries
  };

  Log(const TickClock& time, const StateMachine& machine, const RecoveredLog& recovered);

  [[nodiscard]] LogPosition base() const { return base_; }
  [[nodiscard]] LogPosition last() const { return position_at(last_); }
  [[nodiscard]] LogIndex commit() const { return commit_; }
  [[nodiscard]] LogIndex synced() const { return synced_; }
  [[nodiscard]] LogPosition position_at(LogIndex index) const;  // from base() to last()
  [[nodiscard]] EpochHistory history() const;  // applied or not; needs the state machine to be loaded

  [[nodiscard]] LogIndex first_held() const { return last_ + 1 - held_.size(); }
  [[nodiscard]] const EntryPtr& at(LogIndex index) const { return held_.at(index - first_held()).entry; }
  [[nodiscard]] std::uint64_t offset_at(LogIndex index) const;  // from first_held() - 1
  [[nodiscard]] std::uint64_t bytes_after(LogIndex index) const {
    return offset_at(last_) - offset_at(index);
  }

  // Whether entries that come after `previous` in another log can be merged into this one.
  [[nodiscard]] Fit fit(LogPosition previous, std::span<const EntryPtr> entries) const;

  // For entries that fit. Truncates only at a conflict (R8).
  void merge(std::span<const EntryPtr> entries);

  void append(EntryPtr entry);
  void commit_through(LogIndex index);
  void release_through(LogIndex index);  // from memory only
  void restart_at(LogPosition position);

  // Of the commit index and the mark, which otherwise wait for an entry.
  void force_write() { reshaped_ = true; }

  // Up to a checkpoint (R15). Keeps the entries after `keep_after`, unless they outweigh `spare_bytes` plus
  // twice the state machine.
  void trim(LogIndex keep_after, std::uint64_t spare_bytes);

  // What has changed since the last write, if anything has. `serial` comes back in on_written().
  [[nodiscard]] std::optional<job::WriteLog> take_write(const ShardRecord& record, bool incomplete,
                                                        LogPosition mark, std::uint64_t serial);
  void on_written(std::uint64_t serial);

  // Whether the disk lacks the commit index, or a mark beyond the log's end. Neither causes a write by
  // itself.
  [[nodiscard]] bool unwritten(LogPosition mark) const {
    return commit_ > written_meta_.commit || mark > std::max(last(), written_meta_.mark);
  }

  [[nodiscard]] Instant written_at() const { return written_at_; }
  [[nodiscard]] bool writing() const { return !writes_.empty(); }
  [[nodiscard]] bool settled() const { return writes_.empty() && !reshaped_; }
  [[nodiscard]] bool incomplete_on_disk() const { return incomplete_on_disk_; }
  [[nodiscard]] bool stalled() const {
    return !writes_.empty() && time_.since(writes_.front().started) >= timing::stuck;
  }

 private:
  struct Held {
    EntryPtr entry;
    std::uint64_t offset = 0;
  };
  struct Write {
    std::uint64_t serial = 0;
    LogIndex last = 0;
    bool incomplete = false;
    Instant started;
  };

  void truncate_after(LogIndex index);
  void trim_through(LogPosition position);

  const TickClock& time_;
  const StateMachine& machine_;

  LogPosition base_;
  LogIndex last_ = 0;
  LogIndex commit_ = 0;
  LogIndex written_ = 0;
  LogIndex synced_ = 0;
  std::deque<LogPosition> epoch_starts_;
  std::deque<Held> held_;
  std::uint64_t released_offset_ = 0;
  std::deque<CheckpointPosition> checkpoints_;  // those that it is not yet trimmed to

  std::deque<Write> writes_;
  LogMeta written_meta_;
  Instant written_at_;
  bool reshaped_ = false;
  bool incomplete_on_disk_ = false;
};

}  // namespace bloomery::node
