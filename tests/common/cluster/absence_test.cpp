#include "common/cluster/absence.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/cluster/etcd/plans.hpp"
#include "common/cluster/health.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Nodes from 1 up, with one letter for the zone of each, and a watch whose changes take effect at once.
class Watched {
 public:
  explicit Watched(std::string_view zones, std::optional<Duration> replace_after = 10min)
      : watch_(replace_after) {
    for (const char zone : zones) {
      const NodeId id = view.members.size() + 1;
      view.members.push_back({.id = id, .name = fmt::format("n{}", id), .zone = std::string(1, zone)});
      view.alive.insert(id);
    }
    view.target = place(view.members, view.shards, view.replicas);
    finish_moves();
  }

  // Gives those that are absent by then.
  std::set<NodeId> pass(Duration span, Duration step = 500ms) {
    for (const Instant end = now_ + span; now_ < end; now_ += step) {
      if (const auto change = watch_.observe(view, now_)) {
        view.members.at(change->node - 1).absent = change->absent;
        view.target = place(view.members, view.shards, view.replicas);
      }
    }
    std::set<NodeId> absent;
    for (const Member& member : view.members) {
      if (member.absent) absent.insert(member.id);
    }
    return absent;
  }

  void finish_moves() {
    view.records = founding_records(view.target);
    for (ShardRecord& record : view.records) record.epoch = 1;
  }

  [[nodiscard]] Health health() const {
    Contacts contacts;
    for (const NodeId node : view.alive) contacts.nodes[node] = now_;
    for (ShardId shard = 0; shard < view.shards; ++shard) contacts.shards[shard] = now_;
    return assess(view, contacts, {}, now_);
  }

  ClusterView view{.id = 7, .shards = 16, .replicas = 3};

 private:
  AbsenceWatch watch_;
  Instant now_{1h};
};

const std::set<NodeId> nobody;
const std::set<NodeId> first{1};

TEST(Absence, TheClusterIsHealthyAgainOnceTheShardsHaveMovedAndStillShowsTheMember) {
  Watched cluster{"abcd"};
  cluster.view.alive.erase(1);
  EXPECT_EQ(cluster.pass(599s), nobody);
  EXPECT_THAT(cluster.health().notes, ElementsAre(HasSubstr("until it has been down for")));
  EXPECT_EQ(cluster.pass(2s), first);
  EXPECT_FALSE(cluster.health().healthy);

  cluster.finish_moves();
  const Health health = cluster.health();
  EXPECT_TRUE(health.healthy);
  EXPECT_EQ(health.nodes.at(0).state, MemberState::down);
  EXPECT_THAT(health.notes, ElementsAre(HasSubstr("\"n1\" is absent, and other nodes hold its shards")));

  const std::vector<Member> others{cluster.view.members.begin() + 1, cluster.view.members.end()};
  EXPECT_EQ(cluster.view.target, place(others, 16, 3)) << "so that its removal moves nothing";
}

TEST(Absence, NeverMeansNeverButOneThatReturnsIsWelcome) {
  Watched cluster{"abcde", std::nullopt};
  cluster.view.alive.erase(2);
  cluster.view.members[0].absent = true;
  EXPECT_EQ(cluster.pass(1h), nobody);
}

TEST(Absence, NeedsASpareNodeAndMostOfTheMembers) {
  Watched three{"abc"};
  three.view.alive.erase(1);
  EXPECT_EQ(three.pass(1h), nobody);
  EXPECT_THAT(three.health().notes, ElementsAre(HasSubstr("no spare node")));
  three.view.members.push_back({.id = 4, .name = "n4"});
  three.view.alive.insert(4);
  EXPECT_EQ(three.pass(1s), first);

  Watched six{"abcdef"};
  six.view.alive = {4, 5, 6};
  EXPECT_EQ(six.pass(1h), nobody);
  EXPECT_EQ(hindrance_to_replacing(six.view), Hindrance::minority);
  six.view.alive.insert(3);
  EXPECT_EQ(six.pass(9min), nobody) << "the outage does not count";
  EXPECT_EQ(six.pass(2min), (std::set<NodeId>{1, 2}));
}

TEST(Absence, APauseOfTheWatcherOrALossOfEtcdDoesNotCount) {
  Watched cluster{"abcd"};
  cluster.view.alive.erase(1);
  EXPECT_EQ(cluster.pass(1h, 20min), nobody);
  cluster.view.store_lost = true;
  cluster.pass(1h);
  cluster.view.store_lost = false;
  EXPECT_EQ(cluster.pass(9min), nobody);
}

TEST(Absence, ANodeThatKeepsCrashingIsReplacedOnceAndOneThatRestartsNowAndThenIsNot) {
  for (const Duration up : {20s, 70s}) {
    Watched cluster{"abcd"};
    for (int crash = 1; crash <= 8; ++crash) {
      const std::set<NodeId> expected = up < 1min && crash >= 3 ? first : nobody;
      cluster.view.alive.erase(1);
      EXPECT_EQ(cluster.pass(4min), expected);
      cluster.view.alive.insert(1);
      EXPECT_EQ(cluster.pass(up), expected);
    }
    EXPECT_EQ(cluster.pass(1min), nobody);
  }
}

TEST(Absence, ANodeThatIsNeededIsWelcomeAtOnce) {
  Watched cluster{"abcd"};
  cluster.view.alive.erase(1);
  cluster.pass(11min);
  cluster.view.alive.erase(2);
  EXPECT_EQ(cluster.pass(11min), first);
  cluster.view.alive.insert(1);
  EXPECT_EQ(cluster.pass(2s), std::set<NodeId>{2});
}

TEST(Absence, ReplicasStayInDistinctZonesWhileEachHasANode) {
  Watched cluster{"aabbcc"};
  cluster.view.alive.erase(1);
  cluster.pass(11min);
  for (const auto& nodes : cluster.view.target) EXPECT_EQ(std::ranges::count(nodes, 2U), 1);

  cluster.view.alive.erase(2);
  cluster.pass(11min);
  for (const auto& nodes : cluster.view.target) {
    EXPECT_EQ(nodes.size(), 3U);
    EXPECT_GT(std::ranges::min(nodes), 2U);
  }
}

TEST(Absence, AnAbsentMemberDoesNotCountAsOneThatADrainLeaves) {
  const Watched cluster{"abcd"};
  etcd::Contents contents;
  for (const Member& member : cluster.view.members)
    contents.apply({etcd::keys::member(member.id), etcd::encode(member), 1});
  contents.apply({"absent/0000000000000001", R"({"format":1,"name":"n1"})", 2});
  ClusterView view = cluster.view;
  view.members = contents.members_by_name();
  EXPECT_THAT(etcd::plan_draining(contents, view, "n2", true).error().message, HasSubstr("would leave 2"));
  EXPECT_TRUE(etcd::plan_draining(contents, view, "n1", true));
}

TEST(Health, NamesASlowNode) {
  Watched cluster{"abc"};
  cluster.view.slow = {2};
  const Health health = cluster.health();
  EXPECT_TRUE(health.nodes.at(1).slow);
  EXPECT_THAT(health.problems, ElementsAre(HasSubstr("the disk of node \"n2\" is much slower")));
}

}  // namespace
}  // namespace bloomery
