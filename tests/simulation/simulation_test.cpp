#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "common/cluster/health.hpp"
#include "tests/simulation/traffic.hpp"
#include "tests/simulation/trial.hpp"

namespace bloomery::sim {
namespace {

constexpr std::uint64_t tellings = 3;
constexpr Duration unnoticed = 50ms;

using Story = std::function<void(Simulation& cluster, Traffic& traffic)>;

// Tells a story under constant load, from several seeds. No key may be lost, and the cluster must heal.
void tell(Simulation::Options options, const Story& story) {
  for (options.seed = 1; options.seed <= tellings; ++options.seed) {
    SCOPED_TRACE(options.seed);
    Simulation cluster{options};
    Traffic traffic{cluster};
    cluster.world.run_for(cluster.world.random.between(1s, 2s));
    story(cluster, traffic);
    traffic.finish();
    cluster.mend();
    cluster.heal();
  }
}

void expect_no_errors(const Traffic& traffic) {
  EXPECT_TRUE(traffic.errors.empty()) << traffic.errors.front().message;
}

// Clients see no error either, and wait no longer than `limit`.
void expect_pause(Duration limit, const Simulation::Options& options,
                  const std::function<void(Simulation&)>& story) {
  Duration longest{};
  tell(options, [&](Simulation& cluster, Traffic& traffic) {
    story(cluster);
    cluster.world.run_for(4s);
    traffic.finish();
    expect_no_errors(traffic);
    longest = std::max(longest, traffic.longest_pause());
  });
  fmt::print("longest pause: {} ms\n", longest / 1ms);
  EXPECT_LE(longest.count(), limit.count());
}

NodeProcess& leader(Simulation& cluster) { return cluster.node(cluster.view().records[0].leader); }
NodeProcess& follower(Simulation& cluster) { return cluster.node(cluster.view().target[0][1]); }

void wait_for(Simulation& cluster, const std::function<bool()>& done) {
  require(cluster.world.run_until(done, 30s), "the story's next step never came");
}

void wait_until_settled(Simulation& cluster) {
  wait_for(cluster, [&] { return healthy(cluster.view()); });
}

TEST(Failover, ADeadLeaderIsReplaced) {
  expect_pause(1s, {}, [](Simulation& cluster) { leader(cluster).crash(); });
}

TEST(Failover, AFrozenLeaderIsReplacedAndComesBack) {
  expect_pause(1s, {}, [](Simulation& cluster) {
    leader(cluster).pause(5s);
    cluster.world.run_for(5s);
    wait_until_settled(cluster);
  });
}

TEST(Failover, ACutOffLeaderIsReplaced) {
  expect_pause(1s, {}, [](Simulation& cluster) { cluster.isolate(leader(cluster).id()); });
}

TEST(Failover, TakesAsLongAsInTheFirstReleaseUntilTheVersionHasRisen) {
  tell({.shards = 1, .version = oldest_version}, [](Simulation& cluster, Traffic& traffic) {
    leader(cluster).crash();
    cluster.world.run_for(3s);
    expect_no_errors(traffic);
    EXPECT_GT(traffic.longest_add, node::timing::longest_lease);
  });
}

TEST(Failover, ANodeThatIsHeldUpAgainAndAgainKeepsItsPlace) {
  tell({}, [](Simulation& cluster, Traffic& traffic) {
    const std::vector<ShardRecord> records = cluster.view().records;
    for (int round = 0; round < 6; ++round) {
      NodeProcess& slow = cluster.node(cluster.world.random.one_of(cluster.members()));
      round % 2 == 0 ? slow.pause(550ms) : slow.disk().stall(550ms, true, true);
      cluster.world.run_for(700ms);
    }
    expect_no_errors(traffic);
    EXPECT_EQ(cluster.view().records, records);
  });
}

TEST(Failover, ALeaderWithAStalledDiskIsReplaced) {
  expect_pause(3s, {},
               [](Simulation& cluster) { leader(cluster).disk().stall(Simulation::forever, true, true); });
}

TEST(Failover, ALeaderStuckInACheckpointIsReplaced) {
  const node::Tuning partitions_outgrow_the_queue{
      .checkpoint_log_bytes = 1, .slice_bytes = 1, .queued_slices = 0};
  expect_pause(3s, {.shards = 1, .tuning = partitions_outgrow_the_queue}, [](Simulation& cluster) {
    NodeProcess& stuck = leader(cluster);
    stuck.disk().stall(Simulation::forever, false, true);
    wait_for(cluster, [&] { return !cluster.view().records[0].includes(stuck.id()); });
  });
}

TEST(Failover, ALeaderThatRestartsAtOnceLeadsAgain) {
  expect_pause(3s, {}, [](Simulation& cluster) {
    NodeProcess& node = leader(cluster);
    node.crash();
    node.start();
  });
}

TEST(Failover, AStalledFollowerResumesAsTheLeaderDies) {
  expect_pause(3s, {.shards = 1}, [](Simulation& cluster) {
    NodeProcess& stalled = follower(cluster);
    stalled.pause(Simulation::forever);
    cluster.world.run_for(5s);
    EXPECT_FALSE(cluster.view().records[0].includes(stalled.id()));
    leader(cluster).crash();
    stalled.resume();
  });
}

TEST(Failover, ChecksGoOnWhileADeadFollowerIsDropped) {
  tell({.shards = 1}, [](Simulation& cluster, Traffic& traffic) {
    follower(cluster).crash();
    cluster.world.run_for(3s);
    expect_no_errors(traffic);
    EXPECT_LE(traffic.longest_check, unnoticed);
    EXPECT_LE(traffic.longest_add, 1s);
  });
}

TEST(Failover, AnEmptiedNodeIsRefilledByASnapshot) {
  expect_pause(3s, {}, [](Simulation& cluster) {
    cluster.replace(leader(cluster).id());
    wait_until_settled(cluster);
    EXPECT_GE(cluster.world.tally["snapshot: installed"], cluster.view().shards);
  });
}

TEST(Failover, ACutOffLeaderGivesNoAnswersOnceAnotherServes) {
  tell({.shards = 1}, [](Simulation& cluster, Traffic& traffic) {
    const NodeId old_leader = leader(cluster).id();
    int answers = 0;
    const auto ask = [&] {
      cluster.check_at(old_leader, traffic.filter(), "o-17", [&](filter::Answer) { ++answers; });
      cluster.world.run_for(2s);
    };
    ask();
    ASSERT_EQ(answers, 1);
    cluster.isolate(old_leader);
    cluster.world.run_for(unnoticed);
    wait_for(cluster, [&, served = traffic.served] { return traffic.served > served; });
    ASSERT_NE(cluster.node(old_leader).host()->shard(0).replica.leader(), nullptr);
    ask();
    EXPECT_EQ(answers, 1);
  });
}

TEST(Failover, WithoutAMajorityClientsGetErrorsUntilItReturns) {
  tell({.request_timeout = 2s}, [](Simulation& cluster, Traffic& traffic) {
    cluster.node(1).crash();
    cluster.node(2).crash();
    cluster.world.run_for(node::timing::lease);
    const std::uint64_t served = traffic.served;
    cluster.world.run_for(4s);
    EXPECT_EQ(traffic.served, served);
    EXPECT_FALSE(traffic.errors.empty());
    cluster.mend();
    wait_until_settled(cluster);
  });
}

TEST(Failover, APowerCutOfAllNodesLosesNothing) {
  expect_pause(3s, {}, [](Simulation& cluster) {
    for (const NodeId id : cluster.members()) cluster.node(id).crash();
    cluster.mend();
  });
}

// Of the replicas on the nodes that run.
bool all_idle(Simulation& cluster) {
  return std::ranges::all_of(cluster.members(), [&](NodeId id) {
    for (ShardId shard = 0; shard < cluster.view().shards; ++shard) {
      const node::Host* host = cluster.node(id).host(shard);
      if (host != nullptr && !host->is_idle(shard)) return false;
    }
    return true;
  });
}

TEST(IdleShards, KeepTheirLeadersWithoutAMessageOfTheirOwn) {
  Simulation cluster{{.nodes = 4, .shards = 16, .loops = 3}};
  cluster.heal();
  cluster.world.run_for(5s);
  const std::vector<ShardRecord> records = cluster.view().records;
  const std::uint64_t messages = cluster.world.tally["replica: sent a message"];
  cluster.world.run_for(2 * node::timing::longest_idle);
  EXPECT_EQ(cluster.world.tally["replica: sent a message"], messages);
  EXPECT_EQ(cluster.view().records, records);
  wait_for(cluster, [&] { return all_idle(cluster); });
}

TEST(IdleShards, FailOverInASecondAndAreIdleAgainUntilTheNodeIsBack) {
  Simulation cluster{{.shards = 16, .loops = 2}};
  cluster.heal();
  wait_for(cluster, [&] { return all_idle(cluster); });
  cluster.node(1).pause(Simulation::forever);
  cluster.world.run_for(1s);
  for (const ShardRecord& record : cluster.view().records)
    EXPECT_EQ(record.in_sync, (std::vector<NodeId>{2, 3}));
  wait_for(cluster, [&] { return all_idle(cluster); });
  cluster.node(1).resume();
  cluster.heal(5s);
}

TEST(Rebalancing, ANewNodeTakesItsShare) {
  expect_pause(1s, {.shards = 8}, [](Simulation& cluster) {
    const NodeId newcomer = cluster.join();
    wait_until_settled(cluster);
    EXPECT_GT(std::ranges::count(cluster.view().records, newcomer, &ShardRecord::leader), 0);
  });
}

TEST(Rebalancing, ADrainedNodeCanBeSwitchedOff) {
  expect_pause(1s, {.nodes = 4, .shards = 8}, [](Simulation& cluster) {
    const NodeId leaving = leader(cluster).id();
    cluster.drain(leaving);
    wait_until_settled(cluster);
    cluster.remove(leaving);
  });
}

TEST(Rebalancing, ASnapshotThatWasDiscardedHalfwayIsSentAgain) {
  const node::Tuning many_chunks{
      .replication = {.chunk_bytes = 1}, .checkpoint_log_bytes = 200, .slice_bytes = 1};
  tell({.nodes = 4, .shards = 1, .tuning = many_chunks}, [](Simulation& cluster, Traffic& /*traffic*/) {
    const ShardRecord record = cluster.view().records[0];
    NodeId outsider = 1;
    while (record.includes(outsider)) ++outsider;
    NodeProcess& receiver = cluster.node(outsider);

    // It never learns that the shard is meant for it, and the leader never finds it silent.
    cluster.network.cut(Network::etcd, &receiver, Simulation::forever);
    cluster.drain(follower(cluster).id());
    wait_for(cluster, [&] { return receiver.memory().used() > 0; });
    for (const NodeId id : record.in_sync) cluster.node(id).pause(node::timing::discard + 1s);
    wait_for(cluster, [&] { return receiver.memory().used() == 0; });
    wait_until_settled(cluster);
  });
}

TEST(Rebalancing, ARollingRestartIsHardlyNoticed) {
  expect_pause(1s, {}, [](Simulation& cluster) {
    for (const NodeId id : cluster.members()) {
      cluster.node(id).stop();
      wait_for(cluster, [&] { return !cluster.node(id).running(); });
      cluster.world.run_for(cluster.world.random.between(0s, 2s));
      cluster.node(id).start();
      wait_until_settled(cluster);
    }
    EXPECT_EQ(cluster.world.tally["node: stopped cleanly"], 3);
  });
}

TEST(WithoutEtcd, AClusterWhoseNodesStayUpServesOn) {
  expect_pause(unnoticed, {}, [](Simulation& cluster) {
    cluster.etcd.freeze(60s);
    cluster.world.run_for(60s);
  });
}

TEST(WithoutEtcd, ARestoredBackupDoesNotLetAStaleReplicaLead) {
  tell({.shards = 1}, [](Simulation& cluster, Traffic& /*traffic*/) {
    const std::vector<ShardRecord> backup = cluster.view().records;
    NodeProcess& stale = follower(cluster);
    stale.crash();
    cluster.world.run_for(3s);
    const std::vector<ShardRecord> lost = cluster.view().records;
    leader(cluster).crash();
    cluster.etcd.overwrite(backup);
    stale.start();
    cluster.world.run_for(4s);
    EXPECT_EQ(cluster.view().records, backup);
    cluster.etcd.overwrite(lost);
    wait_for(cluster, [&] { return cluster.view().records[0].includes(stale.id()); });
  });
}

TEST(FullDisk, OneNodeIsLeftOutUntilItHasSpace) {
  expect_pause(3s, {}, [](Simulation& cluster) {
    NodeProcess& full = leader(cluster);
    full.disk().run_short(5s, true);
    cluster.world.run_for(4s);
    EXPECT_FALSE(cluster.view().records[0].includes(full.id()));
    wait_until_settled(cluster);
  });
}

TEST(FullDisk, OnAllNodesItRefusesAddsAndChecksGoOn) {
  tell({}, [](Simulation& cluster, Traffic& traffic) {
    for (const NodeId id : cluster.members()) cluster.node(id).disk().run_short(3s, false);
    cluster.world.run_for(4s);
    const std::size_t refused = traffic.errors.size();
    EXPECT_GT(refused, 0);
    cluster.world.run_for(1s);
    EXPECT_EQ(std::ranges::count(traffic.errors, ErrorCode::out_of_disk, &Error::code), refused);
    EXPECT_LE(traffic.longest_check, unnoticed);
  });
}

// Runs `request(router, done)`, and waits for its result.
template <class T>
T answer_to(Simulation& cluster, const auto& request) {
  std::optional<T> answer;
  cluster.router(0).ask(
      [&](Router& router) { request(router, [&](T given) { answer = std::move(given); }); });
  wait_for(cluster, [&] { return answer.has_value(); });
  return std::move(answer).value();
}

TEST(LateFrames, APieceOfAFinishedImportBringsNoKeyBack) {
  const std::vector<std::string_view> keys{"gone"};
  for (const auto kind : {filter::KindId::set, filter::KindId::counters}) {
    Simulation cluster{{.shards = 1}};
    cluster.heal();
    const auto call_leader = [&](Request request) {
      std::optional<Response> response;
      leader(cluster).call({.request = std::make_shared<const Request>(std::move(request))},
                           [&](const Reply& reply) { response = reply.response; });
      wait_for(cluster, [&] { return response.has_value(); });
      return response.value();
    };
    const auto write = [&](auto verb, const char* name) {
      return answer_to<KeyResult>(cluster,
                                  [&](Router& router, auto done) { verb(router, name, keys, {}, done); })
          .answers;
    };
    const Settings settings{.goal = {.capacity = 10, .error_rate = 1e-6, .grow = false, .kind_id = kind}};
    const auto source = answer_to<Result<Creation>>(cluster, [&](Router& router, auto done) {
      router.catalog().create("source", settings, test::writer(router), done);
    });
    ASSERT_EQ(write(test::write_keys<request::Add>, "source"), std::vector{filter::Answer::yes});

    const auto file = answer_to<Result<std::shared_ptr<Export>>>(cluster, [](Router& router, auto done) {
      router.exports().begin("source", filter::FileFormat::bloomery, test::writer(router), done);
    });
    const auto import = answer_to<std::shared_ptr<Import>>(cluster, [](Router& router, auto done) {
      done(router.imports().begin("copy", {}, test::writer(router)));
    });
    for (;;) {
      const auto bytes = answer_to<Result<std::string>>(
          cluster, [&](Router& /*router*/, auto done) { (*file)->read(done); });
      if (bytes->empty()) break;
      ASSERT_TRUE(answer_to<Result<void>>(
          cluster, [&](Router& /*router*/, auto done) { import->write(*bytes, done); }));
    }
    const auto copy =
        answer_to<Result<Description>>(cluster, [&](Router& /*router*/, auto done) { import->finish(done); });
    ASSERT_EQ(write(test::write_keys<request::Remove>, "copy"), std::vector{filter::Answer::yes});

    const Response cut = call_leader(request::ReadPiece{{source->description.descriptor.id, 0}, 0, {}, 1});
    call_leader(request::LoadPiece{{copy->descriptor.id, 0}, std::get<filter::Cut>(cut).piece});
    EXPECT_EQ(write(test::write_keys<request::Remove>, "copy"), std::vector{filter::Answer::no});
  }
}

TEST(Seeds, OneReplaysExactly) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    EXPECT_EQ(run_trial(seed).fingerprint, run_trial(seed).fingerprint);
    EXPECT_NE(run_trial(seed).fingerprint, run_trial(seed + 1).fingerprint);
  }
}

TEST(Seeds, TheFirstHundredsKeepEveryPromiseAndReachTheHardPaths) {
  // Under a sanitizer a seed takes a second, and so few do not reach every path.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  constexpr bool sanitized = true;
#else
  constexpr bool sanitized = false;
#endif
  Tally tally;
  for (std::uint64_t seed = 1; seed <= (sanitized ? 16 : 400); ++seed) {
    const Verdict verdict = run_trial(seed);
    EXPECT_FALSE(verdict.violation) << *verdict.violation << "; replay with scripts/simulate --trace "
                                    << seed;
    for (const auto& [path, times] : verdict.tally) tally[path] += times;
  }
  if (sanitized) return;
  for (const char* path : {"accident: every log unreadable",
                           "accident: older copies restored",
                           "accident: the only checkpoint damaged",
                           "accident: the only journal damaged",
                           "cluster: upgraded",
                           "disk: write torn",
                           "idle: heartbeat refused",
                           "idle: leader deposed",
                           "member: declared absent",
                           "member: found slow",
                           "member: welcomed back",
                           "swap: several in one transaction",
                           "catalog: intent concluded",
                           "catalog: name used again",
                           "claims: granted after a release",
                           "claims: granted again",
                           "claims: repeated a release",
                           "client: asked a deposed leader",
                           "client: repeated an add",
                           "disk: log read for a follower",
                           "election: later log offered for adoption",
                           "filter: grew",
                           "log: trimmed",
                           "log: truncated at a conflict",
                           "rebuild: committed",
                           "rebuild: committed a first build",
                           "rebuild: ended by its successor",
                           "rebuild: kept the old filter",
                           "replica: discarded after a move",
                           "replica: found damaged",
                           "snapshot: of three chunks or more",
                           "split: abandoned",
                           "split: absent keys compared",
                           "split: an add inherited answers",
                           "split: done, of a Bloom filter",
                           "split: done, of a rolling filter",
                           "split: done, of a table",
                           "split: patched after the seal",
                           "split: patched before the seal",
                           "swap: landed after its timeout",
                           "tables: counted",
                           "tables: full",
                           "tables: grew to several pages",
                           "tables: merged a large one",
                           "tables: repeated a merge",
                           "tables: retried a write",
                           "tables: shrank to one page",
                           "transfer: imported",
                           "transfer: import undone",
                           "transfer: replaced"}) {
    EXPECT_GT(tally[path], 0) << path;
  }
}

}  // namespace
}  // namespace bloomery::sim
