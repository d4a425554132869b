#include "node/replication/log.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {

Log::Log(const TickClock& time, const StateMachine& machine, const RecoveredLog& recovered)
    : time_(time),
      machine_(machine),
      written_meta_(recovered.meta.value_or(LogMeta{})),
      incomplete_on_disk_(written_meta_.incomplete) {
  if (!machine.loaded()) return;
  base_ = written_meta_.base;
  last_ = commit_ = machine.applied().index;
  released_offset_ = recovered.replayed_bytes;
  for (const LogPosition& start : recovered.epoch_starts) {
    if (start.index <= last_) epoch_starts_.push_back(start);
  }
  for (const EntryPtr& entry : recovered.unapplied) append(entry);
  written_ = synced_ = last_;
}

LogPosition Log::position_at(LogIndex index) const {
  INVARIANT(index >= base_.index && index <= last_);
  const auto later = std::ranges::upper_bound(epoch_starts_, index, {}, &LogPosition::index);
  return {later == epoch_starts_.begin() ? base_.epoch : std::prev(later)->epoch, index};
}

EpochHistory Log::history() const {
  EpochHistory history = machine_.history();
  for (LogIndex index = machine_.applied().index + 1; index <= last_; ++index) history.include(*at(index));
  return history;
}

std::uint64_t Log::offset_at(LogIndex index) const {
  return index + 1 == first_held() ? released_offset_ : held_.at(index - first_held()).offset;
}

Log::Fit Log::fit(LogPosition previous, std::span<const EntryPtr> entries) const {
  if (previous.index > last_) return Fit::gap;
  // What was trimmed was committed, and of no later epoch than the base.
  const auto differs = [this](LogPosition other) {
    return other.index >= base_.index ? position_at(other.index) != other : other.epoch > base_.epoch;
  };
  if (differs(previous)) return previous.index <= commit_ ? Fit::contradicts_commit : Fit::conflict;
  for (const EntryPtr& entry : entries) {
    if (entry->position.index > commit_) break;
    if (differs(entry->position)) return Fit::contradicts_commit;
  }
  return Fit::follows;
}

void Log::merge(std::span<const EntryPtr> entries) {
  for (const EntryPtr& entry : entries) {
    const LogIndex index = entry->position.index;
    if (index <= commit_ || (index <= last_ && position_at(index) == entry->position)) continue;
    if (index <= last_) truncate_after(index - 1);
    append(entry);
  }
}

void Log::append(EntryPtr entry) {
  const Epoch last_epoch = last().epoch;
  INVARIANT(entry->position.index == last_ + 1 && entry->position.epoch >= last_epoch);
  if (entry->position.epoch != last_epoch) epoch_starts_.push_back(entry->position);
  const std::uint64_t offset = offset_at(last_) + weight(*entry);
  held_.push_back({std::move(entry), offset});
  ++last_;
}

void Log::truncate_after(LogIndex index) {
  INVARIANT(index >= commit_);
  for (; last_ > index; --last_) held_.pop_back();
  while (!epoch_starts_.empty() && epoch_starts_.back().index > index) epoch_starts_.pop_back();
  written_ = std::min(written_, index);
  synced_ = std::min(synced_, index);
  for (Write& write : writes_) write.last = std::min(write.last, index);
}

void Log::commit_through(LogIndex index) {
  INVARIANT(index <= last_);
  commit_ = std::max(commit_, index);
}

void Log::release_through(LogIndex index) {
  INVARIANT(index <= commit_ && index <= synced_);
  while (first_held() <= index) {
    released_offset_ = held_.front().offset;
    held_.pop_front();
  }
}

void Log::trim(LogIndex keep_after, std::uint64_t spare_bytes) {
  const CheckpointPosition latest = machine_.checkpoint();
  if (latest.position.index > (checkpoints_.empty() ? base_ : checkpoints_.back().position).index) {
    checkpoints_.push_back(latest);
  }
  for (; !checkpoints_.empty(); checkpoints_.pop_front()) {
    const auto& [position, offset] = checkpoints_.front();
    const std::uint64_t kept = offset_at(last_) - offset;
    if (position.index > keep_after && kept <= spare_bytes + 2 * machine_.bytes()) return;
    trim_through(position);
  }
}

void Log::trim_through(LogPosition position) {
  release_through(position.index);
  base_ = position;
  while (!epoch_starts_.empty() && epoch_starts_.front().index <= position.index) epoch_starts_.pop_front();
  reshaped_ = true;
}

void Log::restart_at(LogPosition position) {
  base_ = position;
  last_ = commit_ = written_ = synced_ = position.index;
  epoch_starts_.clear();
  held_.clear();
  checkpoints_.clear();
  released_offset_ = 0;
  for (Write& write : writes_) write.last = 0;
  reshaped_ = true;
}

std::optional<job::WriteLog> Log::take_write(const ShardRecord& record, bool incomplete, LogPosition mark,
                                             std::uint64_t serial) {
  if (written_ == last_ && !reshaped_ && incomplete == written_meta_.incomplete &&
      !record.newer_than(written_meta_.record)) {
    return std::nullopt;
  }
  written_meta_ = {record, incomplete, commit_, base_, last_, mark > last() ? mark : LogPosition{}};
  written_at_ = time_.awake();
  job::WriteLog write{written_meta_};
  write.entries.reserve(last_ - written_);
  while (written_ < last_) write.entries.push_back(at(++written_));
  reshaped_ = false;
  writes_.push_back({serial, last_, incomplete, written_at_});
  return write;
}

void Log::on_written(std::uint64_t serial) {
  INVARIANT(!writes_.empty() && writes_.front().serial == serial);
  synced_ = std::max(synced_, writes_.front().last);
  incomplete_on_disk_ = writes_.front().incomplete;
  writes_.pop_front();
}

}  // namespace bloomery::node
