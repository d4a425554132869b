#pragma once

#include <cstdint>
#include <string>

#include "node/replication/group.hpp"

namespace bloomery::node {

// Its log holds every entry that it has acknowledged, as far as it knows.
[[nodiscard]] inline bool complete(Completeness completeness) {
  return completeness == Completeness::whole || completeness == Completeness::suspect;
}

// How far this node's copy of a shard, the log and the state machine together, can be trusted. It alone
// drops or erases them (R13, R18).
class LocalCopy {
 public:
  LocalCopy(Group& group, Log& log, StateMachine& machine, const RecoveredLog& recovered,
            bool stopped_cleanly);

  [[nodiscard]] Completeness completeness() const;
  [[nodiscard]] bool current() const { return complete(completeness()) && !group_.log_ends_before_mark(); }
  [[nodiscard]] std::uint64_t session() const { return session_; }  // changes whenever it may lose entries
  [[nodiscard]] const std::string& damage() const { return damage_; }
  [[nodiscard]] bool has_unused_data() const { return has_unused_data_; }
  [[nodiscard]] bool erasing() const { return erase_due_; }

  // How far the data on its disk goes, usable or not.
  [[nodiscard]] LogIndex reach() const { return machine_.loaded() ? log_.last().index : reach_; }

  // Whether it is from before writes were given up in epoch `loss`, and may differ at the same position.
  [[nodiscard]] bool predates(Epoch loss) const { return std::max(log_.last().epoch, installed_in_) < loss; }

  // False for a disk job from before the data was last dropped.
  [[nodiscard]] bool owns_data_read_by(std::uint64_t serial) const { return serial > dropped_at_serial_; }

  void become_whole() { completeness_ = Completeness::whole; }
  void fall_behind();

  // The state machine was loaded from a snapshot or a salvage. The log starts again where that ends.
  void on_installed();

  // Stops using the data, and leaves it on disk as it is. Only discard() erases it (R18).
  void unload(std::string damage = {});
  void discard();

  // Raises the mark above every entry before `epoch`, and stores it.
  void fence(Epoch epoch);

  // Has the disk take the mark and the commit index, once no entry seems to come that would carry them.
  void on_tick();
  [[nodiscard]] bool written() const;  // so that it has nothing to do

  // Hands the disk what has changed. A replica is marked incomplete there before anything is erased (R13).
  void persist();

 private:
  void drop_data();

  Group& group_;
  ReplicaContext& context_ = group_.context;
  Log& log_;
  StateMachine& machine_;

  Completeness completeness_ = Completeness::empty;
  std::uint64_t session_;
  std::string damage_;
  Epoch installed_in_ = 0;
  LogIndex reach_;
  bool has_unused_data_ = false;  // on the disk
  bool log_frozen_ = false;       // its log may hold some, and a write would erase that
  bool erase_due_ = false;
  std::uint64_t dropped_at_serial_ = 0;
};

}  // namespace bloomery::node
