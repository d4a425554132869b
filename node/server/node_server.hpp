#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "common/cluster/config_store.hpp"
#include "common/metrics/families.hpp"
#include "common/net/frame_server.hpp"
#include "node/server/platform.hpp"
#include "node/server/scratch_files.hpp"
#include "node/shard/memory/memory_budget.hpp"
#include "node/state_machine/tuning.hpp"
#include "node/storage/directory/data_directory.hpp"

namespace bloomery::node {

class Node;

// What `bloomery node` and `bloomery serve` both run: a Node on real sockets, threads and files.
// Destroy it after the loops have stopped, and after the store has stopped calling back.
class NodeServer {
 public:
  struct Parts {
    std::vector<EventLoop*> loops;
    ConfigStore& store;
    DataDirectory& directory;                   // which knows its cluster
    std::uint64_t filter_bytes = 0;             // their share of --max-memory
    std::function<void(std::string)> on_fatal;  // a write or a sync failed: the process must end (R16)
    PeerOptions peers;
    Tuning tuning;
  };

  // Blocks while it loads the shards. Fails if the system refuses the memory for that.
  [[nodiscard]] static Result<std::unique_ptr<NodeServer>> start(Parts parts);
  ~NodeServer();
  NodeServer(const NodeServer&) = delete;
  NodeServer& operator=(const NodeServer&) = delete;

  // Takes calls and messages from other processes.
  void listen(Acceptor acceptor);

  // A way to this node for a router in the same process.
  [[nodiscard]] std::unique_ptr<ShardTransport> make_direct_transport(EventLoop& loop, ShardClient& client);

  // Blocks until other nodes have taken over what they can, for a few seconds at most. Not on a loop.
  void hand_over();

  // Once the loops have stopped: finishes the disk's work, and records a clean stop if it was one.
  [[nodiscard]] Result<void> close();

 private:
  explicit NodeServer(Parts parts);

  Parts parts_;
  ScratchFiles scratch_{parts_.directory.path()};
  MemoryBudget memory_{parts_.filter_bytes, &scratch_};
  metrics::Probe memory_used_{metrics::filter_memory, [this] { return static_cast<double>(memory_.used()); }};
  metrics::Probe memory_limit_{metrics::filter_memory_limit,
                               [this] { return static_cast<double>(memory_.limit()); }};
  std::vector<std::unique_ptr<Loop>> loops_;
  std::unique_ptr<Node> node_;
  std::optional<FrameServer> frames_;
};

}  // namespace bloomery::node
