#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "common/cluster/cluster_view.hpp"
#include "node/memory/memory_budget.hpp"
#include "node/replication/messages.hpp"
#include "node/replication/tuning.hpp"

namespace bloomery::node {

using ReplyTo = std::function<void(Reply)>;

struct Swap {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  ShardRecord expected;
  ShardRecord next;
};

struct Note {
  enum class Level : std::uint8_t { detail, news, trouble };
  Level level = Level::detail;
  std::string text;
};

// What the logic has decided, for a shell to carry out.
struct Outbox {
  std::vector<std::pair<NodeId, Envelope>> messages;
  std::vector<DiskJob> disk_jobs;
  std::vector<Swap> swaps;
  std::vector<std::pair<NodeId, Call>> calls;
  std::vector<std::pair<ReplyTo, Reply>> replies;
  std::vector<Note> notes;
  Marks marks;              // that have risen, for the ConfigStore (R17)
  bool unfinished = false;  // long work has paused for other events, so take the next outbox soon
};

// What the replicas on one thread share.
struct ThreadContext {
  NodeId self = 0;
  const Clock& clock;
  MemoryBudget& memory;
  Tuning tuning;
  SharedView view;
  std::mt19937_64 random;

  // Moves with the ticks, and hardly at all while the process is held up, so that others are not blamed for
  // our own pause. Leases never use it.
  Instant awake;
  bool heartbeat_due = false;

  Condition condition;
  std::optional<ShardId> checkpointing;  // one at a time, so that none holds up its writes for long
  std::size_t queued_slices = 0;
  std::size_t snapshots = 0;
  std::map<NodeId, MemoryBudget> catch_up_windows;  // by follower
  Outbox out;

  // Odd, and so never 0.
  [[nodiscard]] std::uint64_t random_id() { return random() | 1U; }
  [[nodiscard]] Duration since(Instant then) const { return awake - then; }
};

}  // namespace bloomery::node
