#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

// What replicas do when memory, disk or the network is scarce, and how a client paces itself.
namespace bloomery::sim {
namespace {

constexpr std::uint64_t most_of_memory = 7'000'000;  // as a capacity; a simulated node has 16 MiB
constexpr std::uint32_t shard_count = 8;

class Scarcity : public testing::Test {
 protected:
  explicit Scarcity(node::Tuning tuning = {}) : cluster{{.shards = shard_count, .tuning = tuning}} {
    cluster.heal();
  }

  void wait_for(const std::function<bool()>& done) {
    require(cluster.world.run_until(done, 30s), "the story's next step never came");
  }

  template <class Outcome, class Request>
  Outcome ask(Request request) {
    std::optional<Outcome> outcome;
    cluster.router(0).ask(
        [&](Router& router) { request(router, [&](Outcome given) { outcome = std::move(given); }); });
    wait_for([&] { return outcome.has_value(); });
    return *std::move(outcome);
  }

  Descriptor create(const std::string& name, std::uint64_t capacity, std::uint32_t partitions) {
    const Settings settings{.goal = {.capacity = capacity, .error_rate = 0.01, .partitions = partitions}};
    return ask<Result<Creation>>([&](auto& router, auto done) {
             router.catalog().create(name, settings, test::writer(router), done);
           })
        .value()
        .description.descriptor;
  }

  void drop(const std::string& name) {
    ASSERT_TRUE(ask<Result<void>>(
        [&](auto& router, auto done) { router.catalog().drop(name, test::writer(router), done); }));
  }

  std::optional<Error> add(const std::string& name, std::size_t count) {
    std::vector<std::string> keys(count);
    for (std::string& key : keys) key = std::to_string(next_key++);
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    return ask<KeyResult>([&](auto& router, auto done) {
             test::write_keys<request::Add>(router, name, views, {}, done);
           })
        .error;
  }

  const node::HostedShard& hosted(NodeId id, ShardId shard) { return cluster.node(id).host()->shard(shard); }

  std::size_t unreclaimed(NodeId id) {
    std::size_t partitions = 0;
    for (ShardId shard = 0; shard < shard_count; ++shard)
      partitions += hosted(id, shard).state().partitions().changes().removed.size();
    return partitions;
  }

  Simulation cluster;
  std::uint64_t next_key = 0;
};

class TinyWindows : public Scarcity {
 protected:
  static constexpr std::uint64_t window_bytes = 4000;
  TinyWindows() : Scarcity{{.replication = {.append_bytes = 1, .window_bytes = window_bytes}}} {}
};

TEST_F(Scarcity, MemoryThatADropGaveToAnotherShardIsFreeAfterACrash) {
  for (const NodeId id : cluster.members()) cluster.node(id).disk().stall(Simulation::forever, false, true);
  for (const char* name : {"a", "b", "c"}) {
    create(name, most_of_memory, 1);
    drop(name);
    cluster.world.run_for(2 * node::timing::heartbeat);
  }
  create("kept", most_of_memory, 1);
  EXPECT_FALSE(add("kept", 1));
  for (const NodeId id : cluster.members()) cluster.node(id).crash();
  for (const NodeId id : cluster.members()) EXPECT_NO_THROW(cluster.node(id).start());
}

TEST_F(Scarcity, AFollowerWithNoMemoryForRepliesMakesTheLeaderRefuseWrites) {
  const ShardId shard = create("f", 1000, 1).first_shard;
  NodeProcess& follower = cluster.node(cluster.view().target[shard][1]);
  follower.squeeze_memory(0, true);
  cluster.world.run_for(1s);
  follower.squeeze_memory(0, true);  // also what it has evicted meanwhile
  cluster.world.run_for(2 * node::timing::heartbeat);
  EXPECT_EQ(add("f", 1).value().code, ErrorCode::overloaded);
  EXPECT_TRUE(cluster.view().records[shard].includes(follower.id()));

  follower.relieve_memory();
  cluster.world.run_for(1s);
  EXPECT_FALSE(add("f", 1));
}

class StarvedFollower : public Scarcity {
 protected:
  StarvedFollower() {
    cluster.node(1).crash();
    cluster.world.run_for(3s);
    shard = create("big", most_of_memory, 1).first_shard;
    EXPECT_FALSE(add("big", 10));
    cluster.node(1).start();
    cluster.node(1).squeeze_memory(limits::mib, false);
    cluster.world.run_for(2s);
  }

  ShardId shard = 0;
};

TEST_F(StarvedFollower, AppliesWhatIsCommittedAllTheSame) {
  const LogIndex committed = hosted(2, shard).replica.log().commit();
  wait_for([&] {
    return cluster.view().records[shard].includes(1) && hosted(1, shard).state().applied().index >= committed;
  });
}

TEST_F(StarvedFollower, CatchesUpOnceTheFilterIsDropped) {
  drop("big");
  wait_for([&] { return cluster.view().records[shard].includes(1); });
}

TEST_F(Scarcity, ADropStartsACheckpointOnlyIfItIsWorthOneOrTheDiskIsShort) {
  create("big", 1'000'000, shard_count);
  ASSERT_FALSE(add("big", 1000));
  create("tiny", 1000, shard_count);
  drop("tiny");
  cluster.world.run_for(3 * node::timing::reclaim);
  EXPECT_EQ(unreclaimed(1), shard_count);

  cluster.node(1).disk().run_short(2 * node::timing::reclaim, false);
  wait_for([&] { return unreclaimed(1) == 0; });
  EXPECT_EQ(unreclaimed(2), shard_count);

  drop("big");
  wait_for([&] { return unreclaimed(2) == 0; });
}

TEST_F(TinyWindows, ShardsThatCatchUpShareOne) {
  create("f", 100'000, shard_count);
  cluster.node(1).crash();
  for (int batch = 0; batch < 40; ++batch) ASSERT_FALSE(add("f", 100));
  cluster.node(1).start();
  cluster.node(1).disk().stall(2s, true, false);
  cluster.world.run_for(500ms);
  std::uint64_t unsynced = 0;
  for (ShardId shard = 0; shard < shard_count; ++shard) {
    unsynced += hosted(1, shard).replica.log().bytes_after(hosted(1, shard).replica.log().synced());
  }
  EXPECT_GT(unsynced, window_bytes);
  EXPECT_LT(unsynced, 2 * window_bytes) << "half a window for each of two leading nodes, and an entry";
  cluster.heal();
}

// A leader that refuses everything, and its clock.
struct Refuser final : Clock, ShardTransport {
  [[nodiscard]] Instant now() const override { return time; }
  void send(const Member& /*node*/, const Call& call) override { calls.push_back(call.id); }

  // How many calls came in so long.
  std::size_t refuse_for(Duration length, ShardClient& client) {
    const std::size_t before = answered;
    for (const Instant end = time + length; time < end; time += node::timing::tick) {
      client.on_tick();
      while (answered < calls.size())
        client.on_reply({.id = calls[answered++], .response = response::Busy{}});
    }
    return answered - before;
  }

  Instant time{1h};
  std::vector<std::uint64_t> calls;
  std::size_t answered = 0;
};

TEST(Pacing, ARefusedCallIsSentLessOftenUntilThereIsNewsOfALeader) {
  ClusterView view{.id = 1, .shards = 1, .members = {{.id = 1}, {.id = 2}}, .records = {{1, 1, 1, {1, 2}}}};
  Refuser leader;
  ShardClient client{leader, leader, 1};
  client.on_view(std::make_shared<const ClusterView>(view));
  client.call(0, request::Ping{}, {}, leader.time + 10s, [](const Response&) {});
  leader.refuse_for(1s, client);
  EXPECT_EQ(leader.refuse_for(1s, client), 5);

  view.records = {{2, 2, 2, {1, 2}}};
  client.on_view(std::make_shared<const ClusterView>(view));
  EXPECT_EQ(leader.refuse_for(100ms, client), 5);
}

}  // namespace
}  // namespace bloomery::sim
