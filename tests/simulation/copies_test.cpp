#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "router/cluster/cluster_requests.hpp"
#include "tests/simulation/await.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

// The simulated etcd stays whole, so a recovery has nothing to ask of this.
class IdleAdmin final : public ClusterAdmin {
 public:
  void drain(std::string /*name*/, Done<void> /*done*/) override { FAIL(); }
  void undrain(std::string /*name*/, Done<void> /*done*/) override { FAIL(); }
  void remove(std::string /*name*/, Done<void> /*done*/) override { FAIL(); }
  void restore(ClusterView /*view*/, Done<void> /*done*/) override { FAIL(); }
};

class Copies {
 public:
  explicit Copies(const Simulation::Options& options = {.shards = 2}) : cluster{options} {
    cluster.heal();
    EXPECT_TRUE(create("f"));
  }

  Result<Creation> create(const std::string& name) {
    const Settings settings{
        .goal = {.capacity = 2000, .error_rate = limits::min_error_rate, .partitions = 2}};
    return await<Result<Creation>>([&](auto& router, auto done) {
      router.catalog().create(name, settings, test::writer(router), done);
    });
  }

  template <class T, class Request>
  T await(Request request) {
    return sim::await<T>(cluster, 1, request, 1h);
  }

  void add(const std::vector<std::string_view>& keys) {
    EXPECT_FALSE(await<KeyResult>([&](auto& router, auto done) {
                   test::write_keys<request::Add>(router, "f", keys, {}, done);
                 }).error);
  }

  // Empty if it gets an error.
  std::optional<bool> has(const std::vector<std::string_view>& keys) {
    const auto answers = await<Result<std::vector<filter::Answer>>>(
        [&](auto& router, auto done) { test::check_keys(router, "f", keys, done); });
    if (!answers) return std::nullopt;
    return std::ranges::count(*answers, filter::Answer::no) == 0;
  }

  bool marked() {
    const auto found = await<Result<Description>>(
        [&](auto& router, auto done) { router.catalog().describe("f", test::writer(router), done); });
    return found && found->descriptor.lost_keys_at;
  }

  void accept_loss(Router& router, Done<Recovery> done) {
    router.cluster().set_admin(&admin);
    router.cluster().recover({.accept_loss = true}, std::move(done));
  }

  void crash_all() {
    for (const NodeId id : cluster.members()) cluster.node(id).crash();
  }

  void start_from(NodeId id, const Drive::Image& image) {
    cluster.node(id).disk().restore(image);
    cluster.node(id).start();
  }

  const std::vector<std::string_view> fresh{"a", "b", "c", "d", "e", "f", "g", "h"};
  IdleAdmin admin;
  Simulation cluster;
};

TEST(Marks, APeerThatIsOutOfSyncRemembersWhatEtcdWasNotTold) {
  Copies story;
  Simulation& cluster = story.cluster;
  cluster.etcd.takes_marks = false;
  const Drive::Image old = cluster.node(1).disk().copy();
  story.add(story.fresh);
  cluster.world.run_for(2s);
  cluster.node(2).crash();
  cluster.world.run_for(5s);
  cluster.node(3).crash();
  cluster.node(1).stop();
  cluster.world.run_for(6s);
  story.start_from(1, old);
  cluster.node(2).start();
  // With no other member in the set, an unclean stop would not hold it back.
  cluster.etcd.remove(3);
  EXPECT_EQ(story.has(story.fresh), std::nullopt);
}

TEST(Marks, ASnapshotDoesNotOverwriteCommittedEntriesThatTheLeaderLacks) {
  Copies story{{.shards = 2, .tuning = {.replication = {.absent_log_bytes = 0}, .checkpoint_log_bytes = 1}}};
  Simulation& cluster = story.cluster;
  cluster.expect_forks();
  cluster.world.run_for(2s);
  cluster.etcd.takes_marks = false;
  const Drive::Image first = cluster.node(1).disk().copy();
  const Drive::Image second = cluster.node(2).disk().copy();
  story.add(story.fresh);
  cluster.world.run_for(2s);
  story.crash_all();
  cluster.world.run_for(10ms);  // a frame that is still under way would bring the mark
  story.start_from(1, first);
  story.start_from(2, second);
  ASSERT_EQ(story.has(story.fresh), false);

  const auto trimmed_past = [&](ShardId shard, LogIndex index) {
    const NodeId leader = cluster.view().records[shard].leader;
    return cluster.node(leader).host(shard)->shard(shard).replica.log().base().index > index;
  };
  std::vector<std::string_view> filler;
  while (filler.size() < 2000) filler.insert(filler.end(), {"i", "j", "k", "l", "m", "n", "o", "p"});
  for (int round = 0; round < 500 && !(trimmed_past(0, 50) && trimmed_past(1, 50)); ++round) {
    story.add(filler);
  }
  ASSERT_TRUE(trimmed_past(0, 50) && trimmed_past(1, 50));
  cluster.node(3).start();
  cluster.world.run_for(5s);
  EXPECT_EQ(story.has(story.fresh), std::nullopt);
  for (const ShardId shard : {0U, 1U}) {
    EXPECT_LT(cluster.node(3).host(shard)->shard(shard).report().last.index, 50);
    EXPECT_TRUE(cluster.node(3).host(shard)->shard(shard).machine.loaded());
  }
}

// The router falls silent and the power fails, one step later each time, until the recovery is through.
TEST(AcceptedLoss, ThatIsCutShortLeavesNoFilterServingUnmarked) {
  std::size_t closed = 0;
  bool finished = false;
  for (Duration delay{}; !finished; delay += 4ms) {
    SCOPED_TRACE(delay / 1ms);
    Copies story;
    Simulation& cluster = story.cluster;
    cluster.expect_forks();
    std::vector<Drive::Image> old;
    for (const NodeId id : {1U, 2U, 3U}) old.push_back(cluster.node(id).disk().copy());
    story.add(story.fresh);
    cluster.world.run_for(2s);
    story.crash_all();
    for (const NodeId id : {1U, 2U, 3U}) story.start_from(id, old[id - 1]);
    cluster.world.run_for(1s);
    cluster.etcd.longest_mark_delay = 10ms;

    cluster.router(0).ask([&](Router& router) {
      story.accept_loss(router,
                        [&finished](const Result<Recovery>& recovery) { finished = recovery.has_value(); });
    });
    cluster.world.run_for(delay);
    cluster.router(0).pause(Simulation::forever);
    story.crash_all();
    for (const NodeId id : {1U, 2U, 3U}) cluster.node(id).start();
    if (story.has(story.fresh).has_value()) {
      EXPECT_TRUE(story.marked());
    } else {
      ++closed;
    }

    const auto again =
        story.await<Result<Recovery>>([&](auto& router, auto done) { story.accept_loss(router, done); });
    ASSERT_TRUE(again) << again.error().message;
    EXPECT_TRUE(story.marked());
    story.add(story.fresh);
    EXPECT_EQ(story.has(story.fresh), true);
    ASSERT_LT(delay, 10s);
  }
  EXPECT_GT(closed, 3);
}

// The home of one of the two names is lost, or goes back to a copy, from one step later each time.
TEST(AcceptedLoss, InTheMiddleOfAReplaceLeavesNoNameLocked) {
  for (const bool loses_source : {false, true}) {
    for (const bool restored : {false, true}) {
      bool finished = false;
      for (Duration delay{}; !finished; delay += 1ms) {
        SCOPED_TRACE(fmt::format("source {}, restored {}, after {} ms", loses_source, restored, delay / 1ms));
        ASSERT_LT(delay, 1s);
        Copies story{{.nodes = 2, .replicas = 1, .shards = 2}};
        Simulation& cluster = story.cluster;
        cluster.expect_forks();
        const auto holder = [&](const std::string& name) {
          return cluster.view().records[home_shard(name, 2)].leader;
        };
        std::string target = "g";
        while (holder(target) == holder("f")) target += 'g';
        const NodeId victim = holder(loses_source ? "f" : target);

        bool replaced = false;
        cluster.router(0).ask([&](Router& router) {
          router.catalog().replace(
              target, "f", {}, test::writer(router),
              [&replaced](const Result<Description>& made) { replaced = made.has_value(); });
        });
        cluster.world.run_for(delay);
        finished = replaced;
        const Drive::Image copy = cluster.node(victim).disk().copy();
        if (restored) {
          ASSERT_TRUE(story.create("later"));
          cluster.world.run_for(3s);
        }
        cluster.node(victim).crash();
        if (restored) story.start_from(victim, copy);
        cluster.world.run_for(15s);
        const auto recovery =
            story.await<Result<Recovery>>([&](auto& router, auto done) { story.accept_loss(router, done); });
        ASSERT_TRUE(recovery) << recovery.error().message;
        cluster.world.run_for(3s);

        // A drop takes the filter's partitions with it, so none may be left under both names.
        int dropped = 0;
        for (const std::string& name : {std::string{"f"}, target}) {
          const auto drop = story.await<Result<void>>(
              [&](auto& router, auto done) { router.catalog().drop(name, test::writer(router), done); });
          ASSERT_TRUE(drop || drop.error().code == ErrorCode::filter_not_found) << drop.error().message;
          dropped += drop ? 1 : 0;
          EXPECT_TRUE(story.create(name));
        }
        EXPECT_LE(dropped, 1);
        EXPECT_TRUE(dropped == 1 || !restored || !loses_source);
      }
    }
  }
}

}  // namespace
}  // namespace bloomery::sim
