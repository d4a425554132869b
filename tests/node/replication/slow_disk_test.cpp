#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "node/replication/slow_disk_detector.hpp"

namespace bloomery::node {
namespace {

// The detectors of nodes 1 and up, which hear each other at once.
class Disks {
 public:
  using Times = std::vector<Duration>;

  explicit Disks(NodeId nodes, std::uint32_t replicas = 3) : view{.replicas = replicas}, probing_(nodes) {
    for (NodeId id = 1; id <= nodes; ++id) {
      view.members.push_back({.id = id});
      view.alive.insert(id);
      detectors_.emplace_back(id);
    }
  }

  // Unless they are `busy`, nodes sync only to probe. Gives the number of probes.
  int run(Duration span, const Times& times, bool busy = true) {
    int probes = 0;
    for (const Instant end = now_ + span; now_ < end; now_ += SlowDiskDetector::round) {
      for (std::size_t node = 0; node < detectors_.size(); ++node) {
        const auto synced = busy || probing_[node] ? std::optional{times[node]} : std::nullopt;
        const SlowDiskDetector::Actions actions = detectors_[node].on_round(synced, view, now_);
        probing_[node] = actions.probe;
        probes += actions.probe ? 1 : 0;
        for (std::size_t peer = 0; peer < detectors_.size(); ++peer) {
          if (actions.report && peer != node) detectors_[peer].on_report(*actions.report, now_);
        }
      }
    }
    return probes;
  }

  // A letter for each node.
  [[nodiscard]] std::string slow() const {
    std::string letters;
    for (const SlowDiskDetector& detector : detectors_) letters += detector.slow() ? 'S' : '-';
    return letters;
  }

  ClusterView view;

 private:
  Instant now_{1s};
  std::vector<SlowDiskDetector> detectors_;
  std::vector<bool> probing_;
};

std::string slow_after_a_minute(const Disks::Times& times, std::uint32_t replicas = 3) {
  Disks disks{times.size(), replicas};
  disks.run(1min, times);
  return disks.slow();
}

TEST(SlowDiskDetector, BlamesOnlyTheFewThatAreMuchSlowerThanAMajority) {
  EXPECT_EQ(slow_after_a_minute({100ms, 1ms, 1ms}), "S--");
  EXPECT_EQ(slow_after_a_minute({100ms, 100ms, 1ms, 1ms, 1ms}), "SS---");
  EXPECT_EQ(slow_after_a_minute({600ms, 100ms, 100ms}), "S--");
  EXPECT_EQ(slow_after_a_minute({25ms, 1ms, 1ms}), "---") << "that is tolerable";
  EXPECT_EQ(slow_after_a_minute({100ms, 40ms, 40ms}), "---");
  EXPECT_EQ(slow_after_a_minute({100ms, 100ms, 1ms}), "---") << "a shard needs one of the two";
  EXPECT_EQ(slow_after_a_minute({100ms, 100ms, 100ms, 1ms, 1ms, 1ms, 1ms}), "-------") << "one shard is busy";
  EXPECT_EQ(slow_after_a_minute({100ms, 1ms, 1ms}, 2), "---");
}

TEST(SlowDiskDetector, TheReplicasOfABusyShardAreNotSlowForGoodAfterOneWasIdle) {
  Disks disks{5};
  disks.run(1min, {100ms, 100ms, 1ms, 1ms, 1ms});
  disks.run(1min, {100ms, 100ms, 100ms, 1ms, 1ms});
  EXPECT_EQ(disks.slow(), "-----");
  EXPECT_EQ(SlowDiskDetector::without_transfer(100ms, 8'000'000), 0ms);
  EXPECT_EQ(SlowDiskDetector::without_transfer(100ms, 50'000), 99ms);
}

TEST(SlowDiskDetector, WaitsForVersion2) {
  Disks disks{3};
  disks.view.version = oldest_version;
  disks.run(1min, {100ms, 1ms, 1ms});
  EXPECT_EQ(disks.slow(), "---");
}

TEST(SlowDiskDetector, TheWaitDoublesWithEachRelapseUpToALimitAndIsForgotten) {
  Disks disks{3};
  const auto seconds_out = [&] {
    disks.run(4s, {100ms, 1ms, 1ms});
    int seconds = 0;
    for (; disks.slow() == "S--"; ++seconds) disks.run(1s, {1ms, 1ms, 1ms});
    return seconds;
  };
  for (const int wait : {10, 20, 40, 80, 160, 320, 600, 600}) EXPECT_EQ(seconds_out(), wait);
  disks.run(61min, {1ms, 1ms, 1ms});
  EXPECT_EQ(seconds_out(), 10);
}

TEST(SlowDiskDetector, IdleNodesProbeOnlyWhileOneIsInDoubt) {
  Disks disks{3};
  disks.run(500ms, {100ms, 100ms, 100ms});
  disks.run(5s, {100ms, 100ms, 100ms}, false);
  EXPECT_EQ(disks.run(1min, {100ms, 100ms, 100ms}, false), 0);

  disks.run(500ms, {100ms, 1ms, 1ms});
  disks.run(5s, {100ms, 1ms, 1ms}, false);
  EXPECT_EQ(disks.slow(), "S--");
  disks.run(15s, {1ms, 1ms, 1ms}, false);
  EXPECT_EQ(disks.slow(), "---");
  EXPECT_EQ(disks.run(1min, {1ms, 1ms, 1ms}, false), 0);
}

}  // namespace
}  // namespace bloomery::node
