#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "common/cluster/cluster_view.hpp"
#include "node/replication/heartbeats.hpp"

namespace bloomery::node {

// Tells whether this node's syncs are persistently much slower than those of its peers (R30). A disk serves
// all shards, so the node judges itself once for all of them, the idle ones too.
class SlowDiskDetector {
 public:
  static constexpr Duration round = 500ms;
  static constexpr Duration tolerable = 30ms;  // for a sync, however fast the peers are
  static constexpr int times_slower = 4;
  static constexpr Duration persistence = 3s;
  static constexpr Duration recovery = 5s;     // of syncs that are not slow, before it returns
  static constexpr Duration first_wait = 10s;  // out of the sets; it doubles with each relapse
  static constexpr Duration longest_wait = 10min;
  static constexpr Duration forgiven_after = 1h;

  struct Actions {
    std::optional<SyncReport> report;  // for every running member
    bool probe = false;                // sync something, so that a later round has a time
  };

  // A large batch takes time on a sound disk too, and is compared with the probes of idle peers.
  [[nodiscard]] static Duration without_transfer(Duration took, std::uint64_t bytes) {
    constexpr std::uint64_t bytes_per_microsecond = 50;
    return std::max(took - Duration{static_cast<Duration::rep>(bytes / bytes_per_microsecond)}, Duration{});
  }

  explicit SlowDiskDetector(NodeId self) : self_(self) {}

  void on_report(const SyncReport& report, Instant now) { peers_[report.from] = {report, now}; }

  // Once in each round, with the mean time of the syncs that ended in it, if any did.
  [[nodiscard]] Actions on_round(std::optional<Duration> sync_time, const ClusterView& view, Instant now);

  [[nodiscard]] bool slow() const { return slow_; }
  [[nodiscard]] Duration sync_time() const { return sync_time_; }
  [[nodiscard]] Duration wait() const { return wait_; }  // the least that it stays slow this time

 private:
  enum class Comparison : std::uint8_t { fine, unknown, slower };

  struct Peer {
    SyncReport report;
    Instant heard_at;
  };

  // Rounds in a row that speak against what `slow_` says.
  struct Streak {
    Instant since;
    unsigned rounds = 0;
  };

  [[nodiscard]] Comparison compare(const ClusterView& view) const;
  void judge(Comparison comparison, Instant now);

  NodeId self_;
  std::map<NodeId, Peer> peers_;
  Duration sync_time_{};
  Streak streak_;
  bool slow_ = false;
  Instant changed_at_;
  Duration wait_{};
};

}  // namespace bloomery::node
