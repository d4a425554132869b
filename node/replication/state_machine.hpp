#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/base/error.hpp"
#include "node/replication/epoch_history.hpp"
#include "node/replication/log_jobs.hpp"

namespace bloomery::node {

// The log up to `position` is not needed to load the state machine again.
struct CheckpointPosition {
  LogPosition position;
  std::uint64_t log_offset = 0;  // Log::offset_at() of it; 0 for the one that was loaded
};

// Fills an empty state machine with the records of another's checkpoint, in their order.
class SnapshotLoader {
 public:
  virtual ~SnapshotLoader() = default;

  // Takes any bytes. Gives the serial of the disk job that stores them, which ends in PagesWritten.
  [[nodiscard]] virtual Result<std::uint64_t> store(std::span<const Record> records, bool last) = 0;

  // Once the last are stored. Unless it fails, the state machine is loaded.
  [[nodiscard]] virtual Result<void> finish() = 0;
};

// What a shard's log is applied to, and all that replication knows of it. It writes its own checkpoints, when
// it sees fit.
class StateMachine {
 public:
  enum class Applied : std::uint8_t {
    not_yet,  // it waits for the disk or for memory; offer the same entry again after the next event
    done,
    freed_memory,  // done; another shard may take that memory, so a restart must apply this entry too
  };

  struct MemoryStatus {
    bool overloaded = false;  // leaders should hold back their writes
    std::uint64_t free_bytes = 0;
  };

  virtual ~StateMachine() = default;

  // Whether a payload from a peer is safe to log and apply. Takes any bytes.
  [[nodiscard]] virtual bool validate(const Payload& payload) const = 0;

  // Sets aside what an entry will need, before it is acknowledged (R7). May be repeated.
  [[nodiscard]] virtual Result<void> reserve(const Reservation& memory) = 0;
  [[nodiscard]] virtual MemoryStatus memory() const = 0;

  // Whether the next entry has waited for timing::stuck.
  [[nodiscard]] virtual bool stalled() const = 0;

  // The next six need it to be loaded.
  [[nodiscard]] virtual bool loaded() const = 0;
  [[nodiscard]] virtual LogPosition applied() const = 0;
  [[nodiscard]] virtual ShardTime time() const = 0;                 // of that entry
  [[nodiscard]] virtual const EpochHistory& history() const = 0;    // up to that entry
  [[nodiscard]] virtual std::uint64_t bytes() const = 0;            // about those of a snapshot
  [[nodiscard]] virtual CheckpointPosition checkpoint() const = 0;  // the latest that is synced

  // Takes the entry after applied(), which is committed and synced.
  [[nodiscard]] virtual Applied apply(const Entry& entry) = 0;

  // Whether a follower may leave the entry until the next tick, to apply it together with others.
  [[nodiscard]] virtual bool can_defer(const Entry& entry) const = 0;

  // Drops what is in memory, and leaves the checkpoint as it is. The next three need it to be unloaded.
  virtual void unload() = 0;
  virtual void erase_checkpoint() = 0;
  [[nodiscard]] virtual std::unique_ptr<SnapshotLoader> load_snapshot() = 0;

  // Begins to gather all that can be read of the checkpoint and the log (R20). Gives the serial of that disk
  // job, for Replica::awaits_salvage().
  [[nodiscard]] virtual std::uint64_t salvage() = 0;
};

}  // namespace bloomery::node
