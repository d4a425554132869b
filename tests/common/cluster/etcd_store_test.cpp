#include <csignal>
#include <span>
#include <thread>

#include "common/cluster/placement.hpp"
#include "tests/common/cluster/etcd_cluster.hpp"

namespace bloomery::test {
namespace {

using Joining = EtcdCluster;
using Swapping = EtcdCluster;
using Administration = EtcdCluster;

TEST_F(Joining, TheClusterIsFoundedOnceEnoughNodesHaveJoinedWithTheFirstOnesSettings) {
  Peer& router = peer();
  EXPECT_FALSE(peer()->join(member(1), 0, 2, 8).value()->founded());
  EXPECT_TRUE(fails_with(peer()->join(member(2), 0, 3, {}), "--replicas 2 and --shards 8"));
  EXPECT_TRUE(fails_with(peer()->join(member(2), 0, {}, 9), "--replicas 2 and --shards 8"));

  const SharedView view = peer()->join(member(2), 0, {}, {}).value();
  EXPECT_EQ(view->founders, (std::vector<NodeId>{1, 2}));
  EXPECT_EQ(view->records, founding_records(place({member(1), member(2)}, 8, 2)));
  EXPECT_TRUE(router.sees([&](auto& seen) { return seen.id == view->id && seen.alive.size() == 2; }));
}

TEST_F(Joining, NodesThatStartTogetherBeforeEtcdFoundOneCluster) {
  server.kill();
  std::vector<std::future<Result<SharedView>>> joins;
  for (NodeId id = 1; id <= 6; ++id) {
    joins.push_back(
        std::async(std::launch::async, [&node = peer(), id] { return node->join(member(id), 0, {}, {}); }));
  }
  server.restart();
  for (auto& join : joins) ASSERT_TRUE(join.get());
  for (Peer& node : peers) {
    ASSERT_TRUE(node.sees([](auto& view) { return view.founded() && view.members.size() == 6; }));
    EXPECT_EQ(node.view().id, peers[0].view().id);
    EXPECT_EQ(node.view().records.size(), 64U);
  }
}

TEST_F(Joining, CanBeCancelledWhileEtcdIsDown) {
  server.kill();
  Peer& node = peer();
  const std::jthread joining{[&](const std::stop_token& cancelled) {
    EXPECT_TRUE(fails_with(node->join(member(1), 0, {}, {}, cancelled), "stopping"));
  }};
}

TEST_F(Joining, ALaterNodeChangesTheTargetButNotTheFoundersRecords) {
  const ClusterView founded = found();
  const SharedView view = peer()->join(member(4), 0, {}, {}).value();
  EXPECT_EQ(view->records, founded.records);
  EXPECT_EQ(view->founders, founded.founders);
  EXPECT_EQ(view->target, place(view->members, 8, 3));
  EXPECT_NE(view->target, founded.target);
}

TEST_F(Joining, ARestartedNodeUpdatesItsAddressAndKeepsDraining) {
  const ClusterId cluster = found(4).id;
  ASSERT_TRUE(peers[0].ask(&ClusterAdmin::drain, "n4"));
  peers[3]->stop();
  Member moved{.id = 4, .name = "n4", .address = "127.0.0.1:1", .zone = "zürich"};
  const SharedView view = peer()->join(moved, cluster, {}, {}).value();
  moved.draining = true;
  EXPECT_EQ(*view->member(4), moved);
}

TEST_F(Joining, AnEmptiedNodeReplacesItsPredecessorUntilThatOneIsBack) {
  const ClusterView founded = found();
  peers[2]->stop();
  const SharedView view = peer()->join(member(9, "n3"), 0, {}, {}).value();
  EXPECT_EQ(view->members, (std::vector{member(1), member(2), member(9, "n3")}));
  EXPECT_EQ(view->records, founded.records);

  const ShardRecord refilled{1, 1, 1, {1, 2, 9}};
  for (ShardId shard = 0; shard < founded.shards; ++shard) {
    ASSERT_EQ(peers[0].start_swap(shard, founded.records[shard], refilled).get().outcome,
              SwapOutcome::swapped);
  }
  peers[3]->stop();
  EXPECT_TRUE(fails_with(peer()->join(member(3, "n2"), founded.id, {}, {}), "is that of node \"n3\""));
  EXPECT_EQ(peer()->join(member(3), founded.id, {}, {}).value()->members, founded.members);
}

TEST_F(Joining, NodesThatAllStartOnEmptyDirectoriesReplaceNobody) {
  const ClusterView founded = found();
  for (NodeId id = 1; id <= 3; ++id) peers[id - 1]->stop();
  std::deque<std::jthread> waiting;
  for (NodeId id = 1; id <= 3; ++id) {
    Peer& node = peer();
    ASSERT_TRUE(node.sees([](auto& view) { return view.founded() && view.present.empty(); }));
    waiting.emplace_back([&node, id](const std::stop_token& cancelled) {
      EXPECT_TRUE(fails_with(node->join(member(10 + id, member(id).name), 0, {}, {}, cancelled), "stopping"));
    });
  }
  // It takes as long as a replacement would.
  ASSERT_TRUE(peer()->join(member(4), 0, {}, {}));
  waiting.clear();
  for (NodeId id = 1; id <= 3; ++id) EXPECT_TRUE(peer()->join(member(id), founded.id, {}, {}));
}

TEST_F(Joining, TheLastInSyncMemberIsNeitherReplacedNorRemoved) {
  const ClusterView founded = found();
  for (NodeId id = 1; id <= 2; ++id) {
    peers[id - 1]->stop();
    ASSERT_TRUE(peer()->join(member(10 + id, member(id).name), 0, {}, {}));
  }
  peers[2]->stop();
  EXPECT_TRUE(fails_with(peer()->join(member(13, "n3"), 0, {}, {}), "that its volume is mounted"));
  EXPECT_TRUE(fails_with(peer().ask(&ClusterAdmin::remove, "n3"), "the last in-sync replica of shard 0"));
  EXPECT_TRUE(peer()->join(member(3), founded.id, {}, {}));
}

TEST_F(Joining, AReplacementWaitsForAKilledNodesPresenceToLapse) {
  found();
  peers[2]->stop();
  const HttpReply granted = server.client().post("/v3/lease/grant", etcd::grant_request(1s));
  tamper(
      etcd::Put{"present/0000000000000003",
                R"({"format":1,"id":"3","name":"n3","address":"","zone":"","draining":false,"cluster":"0"})",
                etcd::parse_lease_reply(granted.body).value()});
  EXPECT_EQ(peer()->join(member(9, "n3"), 0, {}, {}).value()->member(3), nullptr);
}

TEST_F(Joining, RefusalsNameTheirCauseAndChangeNothing) {
  const ClusterView founded = found();
  EXPECT_TRUE(fails_with(peer()->join(member(9), founded.id ^ 2, {}, {}), "belongs to cluster"));
  EXPECT_TRUE(fails_with(peer()->join(member(1, "n2"), founded.id, {}, {}), "is that of node \"n1\""));
  EXPECT_TRUE(fails_with(peer()->join(member(9, "\xff"), 0, {}, {}), "UTF-8"));
  EXPECT_TRUE(fails_with(peer()->join(member(9), 0, 0, {}), "--replicas must be"));
  EXPECT_TRUE(fails_with(peer()->join(member(9, "n2"), 0, {}, {}), "is running at 127.0.0.1:7002"));
  EXPECT_TRUE(peers[0].sees([&](auto& view) { return view == founded; }));
}

TEST_F(Joining, ClustersOfOtherNamesDoNotMeet) {
  found();
  options.cluster = "default2";
  EXPECT_EQ(peer()->join(member(7), 0, 1, 1).value()->members.size(), 1U);
}

TEST_F(Joining, PresenceEndsWithACleanStopAndComesBackAfterItsLeaseIsLost) {
  options.presence_ttl = 600s;
  found();
  peers[2]->stop();
  EXPECT_TRUE(peers[0].sees([](auto& view) { return view.alive == std::set<NodeId>{1, 2}; }));

  options.presence_ttl = 1s;
  ASSERT_TRUE(peer()->join(member(3), 0, {}, {}));
  const auto lease = [&] {
    const auto request =
        etcd::transaction_request("/bloomery/default/present/", {.then = {etcd::Get{"0000000000000003"}}});
    const auto found =
        etcd::parse_transaction_reply("", server.client().post("/v3/kv/txn", request).body).value().found;
    return found.empty() ? 0 : found[0].lease;
  };
  const etcd::LeaseId first = lease();
  server.client().post("/v3/lease/revoke", etcd::lease_request(first));
  EXPECT_TRUE(wait_until([&] { return lease() != 0 && lease() != first; }));
}

TEST_F(Swapping, OfRivalsExactlyOneWinsEachShard) {
  const ClusterView founded = found(3, 32);
  std::vector<std::future<SwapResult>> results;
  for (ShardId shard = 0; shard < 32; ++shard) {
    // The very same record, so that what the store holds afterwards does not tell who wrote it.
    const ShardRecord& record = founded.records[shard];
    for (Peer& node : peers) results.push_back(node.start_swap(shard, record, successor(record)));
  }
  for (ShardId shard = 0; shard < 32; ++shard) {
    int winners = 0;
    for (std::size_t rival = 0; rival < 3; ++rival) {
      const SwapResult result = results[shard * 3 + rival].get();
      winners += result.outcome == SwapOutcome::swapped;
      EXPECT_EQ(result.current, successor(founded.records[shard]));
    }
    EXPECT_EQ(winners, 1);
  }
  EXPECT_TRUE(peers[1].sees(
      [](auto& view) { return std::ranges::count(view.records, 1U, &ShardRecord::epoch) == 32; }));
}

TEST_F(Swapping, ManyShareATransactionAndEachSucceedsOrFailsByItself) {
  constexpr ShardId shards = 130;
  const ClusterView founded = found(3, shards);
  const auto revision = [&] {
    const auto request = etcd::transaction_request("/", {.then = {etcd::Get{"none"}}});
    return etcd::parse_transaction_reply("", server.client().post("/v3/kv/txn", request).body)
        .value()
        .revision;
  };
  std::vector<ShardRecord> held = founded.records;
  for (int round = 0; round < 2; ++round) {
    // Ten shards are asked for twice, so that a transaction holds swaps that must fail.
    std::deque<std::promise<SwapResult>> results;
    std::vector<RecordSwap> swaps;
    for (ShardId number = 0; number < shards + 10; ++number) {
      const ShardId shard = (number + shards - 5) % shards;
      swaps.push_back(
          {shard, held[shard], successor(held[shard]),
           [&result = results.emplace_back()](SwapResult given) { result.set_value(std::move(given)); }});
    }
    const etcd::Revision before = revision();
    peers[0]->swap(swaps);
    std::vector<int> winners(shards);
    for (std::size_t i = 0; i < swaps.size(); ++i) {
      const SwapResult result = results[i].get_future().get();
      winners[swaps[i].shard] += result.outcome == SwapOutcome::swapped;
      EXPECT_EQ(result.current, swaps[i].next);
    }
    EXPECT_EQ(winners, std::vector<int>(shards, 1));
    EXPECT_LE(revision(), before + 10);
    std::ranges::transform(held, held.begin(), successor);
    EXPECT_TRUE(peers[1].sees([&](auto& view) { return view.records == held; }));
  }
}

TEST_F(Swapping, NeedsTheExactRecordButNotAViewThatShowsIt) {
  ShardRecord record = found().records[0];
  ShardRecord invented = record;
  invented.in_sync = {record.leader};
  EXPECT_EQ(peers[0].advance(0, invented).current, record);

  for (std::size_t turn = 0; turn < 30; ++turn, record = successor(record)) {
    ASSERT_EQ(peers[turn % 3].advance(0, record).outcome, SwapOutcome::swapped);
  }
  const SwapResult result = peers[0].advance(0, successor(record));
  EXPECT_EQ(result.outcome, SwapOutcome::refused);
  EXPECT_EQ(result.current, record);
}

TEST_F(Swapping, IsUnknownWhileEtcdIsFrozenAndTheViewStands) {
  const ClusterView founded = found(3, 64);
  server.freeze();
  std::vector<std::future<SwapResult>> results;
  for (const ShardRecord& record : founded.records) {
    results.push_back(peers[0].start_swap(results.size(), record, successor(record)));
  }
  // Those that waited for their turn may never have been sent.
  EXPECT_EQ(results.front().get().outcome, SwapOutcome::unknown);
  for (auto& result : std::span{results}.subspan(1)) {
    const SwapResult given = result.get();
    EXPECT_TRUE(given.outcome != SwapOutcome::swapped && !given.current);
  }
  EXPECT_EQ(peers[0].view(), founded);

  server.thaw();
  EXPECT_TRUE(wait_until(
      [&] { return peers[0].advance(0, founded.records[0]).current == successor(founded.records[0]); }));
}

TEST_F(Swapping, EndsWhenTheStoreStops) {
  const ShardRecord record = found().records[0];
  server.freeze();
  auto pending = peers[0].start_swap(0, record, successor(record));
  peers[0]->stop();
  EXPECT_EQ(pending.get().outcome, SwapOutcome::unknown);
  EXPECT_EQ(peers[0].advance(0, record).outcome, SwapOutcome::unknown);
  EXPECT_TRUE(fails_with(peers[0].ask(&ClusterAdmin::drain, "n1"), "stopping"));
  server.thaw();
}

TEST_F(Swapping, GoesOnAfterEtcdRestarts) {
  const ShardRecord record = found().records[0];
  server.restart();
  EXPECT_EQ(peers[0].advance(0, record).outcome, SwapOutcome::swapped);
  EXPECT_TRUE(peers[1].sees([](auto& view) { return view.records[0].epoch == 1 && !view.store_lost; }));
}

TEST_F(Swapping, GetsPastUrlsThatRefuseOrNeverAnswer) {
  const FreePort closed;
  Etcd frozen;
  frozen.freeze();
  options.urls = {closed.address() + "," + frozen.url(), server.url()};
  const ShardRecord record = peer()->join(member(1), 0, 1, 1).value()->records.at(0);
  EXPECT_EQ(peers[0].advance(0, record).outcome, SwapOutcome::swapped);
}

TEST_F(Swapping, IsSeenByARouterWhoseWatchHasGoneSilent) {
  const ShardRecord record = peer()->join(member(1), 0, 1, 1).value()->records.at(0);
  const FreePort port;
  const std::string listen = "--listen-addr=" + port.address();
  const Process proxy{{"etcd", "gateway", "start", "--endpoints=" + server.address(), listen}};
  ASSERT_TRUE(wait_until([&] { return HttpClient{port.number()}.get("/health").status == 200; }));
  options = {.urls = {port.address(), server.url()}, .list_period = 1s};
  Peer& router = peer();
  ASSERT_TRUE(router.sees(&ClusterView::founded));

  proxy.signal(SIGSTOP);
  ASSERT_EQ(peers[0].advance(0, record).outcome, SwapOutcome::swapped);
  EXPECT_TRUE(router.sees([](auto& view) { return view.records[0].epoch == 1; }));
}

TEST_F(Administration, OfTwoDrainsThatWouldTogetherLeaveTooFewOneIsRefused) {
  found(4);
  for (int round = 0; round < 5; ++round) {
    auto rival = std::async(std::launch::async, [&] { return peers[0].ask(&ClusterAdmin::drain, "n1"); });
    const Result<void> second = peers[1].ask(&ClusterAdmin::drain, "n2");
    const Result<void> first = rival.get();
    ASSERT_NE(first.has_value(), second.has_value());
    EXPECT_TRUE(fails_with(first ? second : first, "would leave 2 of the 3"));
    const std::string drained = first ? "n1" : "n2";
    EXPECT_TRUE(peers[2].ask(&ClusterAdmin::drain, drained));
    EXPECT_TRUE(peers[2].ask(&ClusterAdmin::undrain, drained));
    EXPECT_EQ(std::ranges::count(peers[2].view().members, true, &Member::draining), 0);
  }
  EXPECT_EQ(peers[0].ask(&ClusterAdmin::drain, "n9").error().code, ErrorCode::not_found);
}

TEST_F(Administration, RemovesANodeOnlyWhenItIsDownOrDrained) {
  const ClusterId cluster = found(4).id;
  Peer& admin = peers[1];
  EXPECT_TRUE(fails_with(admin.ask(&ClusterAdmin::remove, "n1"), "drain it first"));
  EXPECT_TRUE(fails_with(admin.ask(&ClusterAdmin::remove, "n1"), "just died counts as running for 3 s"));
  ASSERT_TRUE(admin.ask(&ClusterAdmin::drain, "n1"));
  EXPECT_TRUE(fails_with(admin.ask(&ClusterAdmin::remove, "n1"), "let its drain finish"));

  const ClusterView view = admin.view();
  for (ShardId shard = 0; shard < view.shards; ++shard) {
    ASSERT_EQ(admin.start_swap(shard, view.records[shard], {1, 1, 2, {2, 3, 4}}).get().outcome,
              SwapOutcome::swapped);
  }
  EXPECT_TRUE(admin.ask(&ClusterAdmin::remove, "n1"));
  peers[3]->stop();
  EXPECT_TRUE(admin.ask(&ClusterAdmin::remove, "n4"));

  const std::vector left{member(2), member(3)};
  EXPECT_TRUE(admin.sees([&](auto& seen) { return seen.members == left && seen.present == left; }));
  peers[0]->stop();
  EXPECT_TRUE(fails_with(peer()->join(member(1), cluster, {}, {}), "removed"));
  // The records still list it, so its data may be needed.
  EXPECT_TRUE(peer()->join(member(4), cluster, {}, {}));
}

TEST_F(Administration, IsUnavailableWhileEtcdIsDown) {
  server.kill();
  EXPECT_TRUE(fails_with(peer().ask(&ClusterAdmin::drain, "n1"), server.address()));
}

}  // namespace
}  // namespace bloomery::test
