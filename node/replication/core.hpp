#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "node/replication/backlog.hpp"
#include "node/replication/checkpoints.hpp"
#include "node/replication/fetcher.hpp"
#include "node/replication/grants.hpp"
#include "node/replication/log.hpp"
#include "node/replication/memory_holds.hpp"
#include "node/replication/thread_context.hpp"

namespace bloomery::node {

// What a replica has in every role: its record, log and data, and how far they can be trusted.
class Core {
 public:
  Core(ThreadContext& at, ShardId id, RecoveredShard recovered, bool stopped_cleanly);

  ThreadContext& context;
  const ShardId shard;
  ShardRecord record;  // the newest seen
  Log log;
  Grants grants;
  MemoryHolds holds;
  Backlog backlog{context.memory};
  Checkpoints checkpoints;
  Fetcher fetcher;

  [[nodiscard]] const std::vector<NodeId>& target() const { return context.view->target[shard]; }
  [[nodiscard]] bool targets(NodeId node) const { return std::ranges::count(target(), node) > 0; }
  [[nodiscard]] std::string name_of(NodeId node) const;

  // These six need data.
  [[nodiscard]] bool has_data() const { return data_.has_value(); }
  [[nodiscard]] const ShardState& state() const;
  [[nodiscard]] ShardState& state();
  [[nodiscard]] Checkpointer& checkpointer();
  [[nodiscard]] LoadedShard& data();
  [[nodiscard]] LogIndex applied() const { return state().applied().index; }
  [[nodiscard]] EpochHistory history() const;  // of the whole log, applied or not

  // The latest entry that anyone is known to have committed. No log that ends before it may lead (R17).
  [[nodiscard]] LogPosition mark() const { return std::max(mark_, log.position_at(log.commit())); }
  [[nodiscard]] bool short_of_mark() const { return log.last() < mark_; }
  void raise_mark(LogPosition mark) { mark_ = std::max(mark_, mark); }

  // Raises the mark above every entry before `epoch`, so that only a recovery can lead the shard again.
  void fence(Epoch epoch);
  [[nodiscard]] bool fenced() const { return mark().epoch > 0 && mark().index == 0; }

  // Has the disk take the mark and the commit index, once no entry seems to come that would carry them.
  void save_mark();

  [[nodiscard]] Standing standing() const;
  [[nodiscard]] bool current() const;  // complete, and not short of the mark

  // Whether its data is from before keys were given up in epoch `loss`, and may differ at the same position.
  [[nodiscard]] bool predates(Epoch loss) const { return std::max(log.last().epoch, installed_in_) < loss; }

  // How far the data on its disk goes, usable or not.
  [[nodiscard]] LogIndex reach() const { return data_ ? log.last().index : reach_; }
  [[nodiscard]] bool has_remains() const { return has_remains_; }
  [[nodiscard]] std::uint64_t session() const { return session_; }
  [[nodiscard]] const std::string& damage() const { return damage_; }
  [[nodiscard]] bool wiping() const { return wipe_due_; }
  [[nodiscard]] bool log_stalled() const { return log.stalled_for(context.awake) >= timing::stuck; }
  [[nodiscard]] bool applying_stalled() const {
    return std::max(checkpoints.stalled_for(context.awake), fetcher.stalled_for(context.awake)) >=
           timing::stuck;
  }

  // False for a disk job from before the data was last dropped.
  [[nodiscard]] bool owns_data_read_by(std::uint64_t serial) const { return serial > dropped_at_serial_; }

  void become_whole() { standing_ = Standing::whole; }
  void fall_behind();
  void install(LoadedShard snapshot);
  void adopt(LoadedShard salvaged);

  // These two stop using the data, and leave it on disk as it is. Only discard() erases it (R18).
  void condemn(std::string damage);
  void set_aside();
  void discard();

  // Hands the disk what has changed. A replica is marked incomplete there before anything is wiped (R13).
  void persist();

  void send(NodeId to, Message message) const;
  [[nodiscard]] std::uint64_t swap(ShardRecord next);
  [[nodiscard]] std::uint64_t write_pages(job::WritePages pages);
  [[nodiscard]] std::uint64_t next_serial() { return ++serial_; }

  template <class Work>
  void submit(std::uint64_t serial, Work work) const {
    context.out.disk_jobs.push_back({shard, serial, std::move(work)});
  }

  template <class... Args>
  void note(Note::Level level, fmt::format_string<Args...> format, Args&&... args) const {
    context.out.notes.push_back(
        {level, fmt::format("shard {}: {}", shard, fmt::format(format, std::forward<Args>(args)...))});
  }

 private:
  void drop_data();

  std::optional<LoadedShard> data_;
  Standing standing_ = Standing::empty;
  std::uint64_t session_;
  std::string damage_;
  LogPosition mark_;
  Epoch installed_in_ = 0;
  LogIndex reach_;
  bool has_remains_ = false;  // the disk may hold data that is not in use
  bool log_frozen_ = false;   // so may its log, and a write would erase that
  bool wipe_due_ = false;
  std::uint64_t serial_ = 0;
  std::uint64_t dropped_at_serial_ = 0;
};

// Its log holds every entry that it has acknowledged, as far as it knows.
[[nodiscard]] inline bool complete(Standing standing) {
  return standing == Standing::whole || standing == Standing::suspect;
}

}  // namespace bloomery::node
