#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

using filter::Answer;

// One shard, with one filter of one partition. The router is never told of a view, so it sends nothing.
class ShardClientStory : public ::testing::Test {
 protected:
  ShardClientStory() {
    const filter::Goal goal{.capacity = 100, .error_rate = 0.001, .partitions = 1};
    const Descriptor descriptor{
        .name = "f", .id = 1, .goal = goal, .first_layer = filter::plan(goal)->first_layer};
    cluster.commit(0, command::Create{{.deadline = 2h}, descriptor});
  }

  void tell() { cluster.client.on_view(std::make_shared<const ClusterView>(cluster.truth)); }

  static request::Add add(filter::KeyHash hash) { return {{{1, 0}, {{0, 1}}, {hash}}}; }

  Response call(Request request, std::optional<RequestId> kept = {}) {
    return cluster.await<Response>(
        [&](auto done) { cluster.client.call(0, std::move(request), kept, cluster.now() + 10s, done); });
  }

  void start(Request request) {
    cluster.client.call(0, std::move(request), {}, cluster.now() + 10s,
                        [this](Response response) { responses.push_back(std::move(response)); });
  }

  static Answer answer(const Response& response) {
    return std::get<response::Answers>(response).answers.at(0);
  }

  // The first add takes effect, and its reply is held back.
  void hold_first_add_reply() {
    cluster.network = [this](NodeId node, const Call& call) -> std::optional<Reply> {
      Reply reply = cluster.serve(node, call);
      if (held || !std::holds_alternative<request::Add>(*call.request)) return reply;
      held = std::move(reply);
      return std::nullopt;
    };
  }

  ScriptedCluster cluster{1};
  std::vector<Response> responses;
  std::optional<Reply> held;
};

TEST_F(ShardClientStory, AFirstWriteLearnsTheShardsTimeAndLaterOnesGoStraightOut) {
  tell();
  EXPECT_EQ(answer(call(add(5))), Answer::yes);
  cluster.run_for(3s);
  EXPECT_EQ(answer(call(add(5))), Answer::no);

  EXPECT_EQ(cluster.sent<request::Ping>().size(), 1);
  const auto adds = cluster.sent<request::Add>();
  ASSERT_EQ(adds.size(), 2);
  EXPECT_NE(adds[0].call.ticket.id, adds[1].call.ticket.id);
  EXPECT_EQ(adds[1].call.ticket.deadline, cluster.shard_time + 11s);
}

TEST_F(ShardClientStory, ACallWaitsForTheClusterToBeFounded) {
  start(add(5));
  cluster.run_for(5s);
  EXPECT_TRUE(cluster.log.empty());
  tell();
  cluster.deliver();
  EXPECT_EQ(answer(responses.at(0)), Answer::yes);
}

TEST_F(ShardClientStory, AWriteWhoseReplyDiedWithItsLeaderGetsItsFirstAnswerFromTheNext) {
  tell();
  hold_first_add_reply();
  start(add(5));
  cluster.run_for(100ms);
  cluster.elect(0, 2);
  tell();
  cluster.deliver();
  EXPECT_EQ(answer(responses.at(0)), Answer::yes);

  cluster.client.on_reply(Reply{*held});
  EXPECT_EQ(responses.size(), 1);
}

TEST_F(ShardClientStory, ALateReplyToAnEarlierAttemptSettlesTheCall) {
  tell();
  hold_first_add_reply();
  start(add(5));
  cluster.deliver();
  cluster.frozen = {1, 2, 3};
  cluster.run_for(9s);
  std::vector<NodeId> asked;
  for (const auto& sent : cluster.sent<request::Add>()) asked.push_back(sent.node);
  EXPECT_EQ(asked, (std::vector<NodeId>{1, 2, 1, 3, 1}));

  cluster.client.on_reply(Reply{*held});
  EXPECT_EQ(answer(responses.at(0)), Answer::yes);
}

TEST_F(ShardClientStory, WithEtcdDownAFollowerTellsWhoReplacedAFrozenLeader) {
  tell();
  cluster.frozen = {1};
  cluster.elect(0, 3);
  const Instant began = cluster.now();
  EXPECT_EQ(answer(call(add(5))), Answer::yes);
  EXPECT_EQ(cluster.now() - began, 2s);
}

TEST_F(ShardClientStory, NewsThatOneCallBringsReachesTheOthersAtTheNextTick) {
  tell();
  cluster.frozen = {1};
  cluster.elect(0, 3);
  start(request::Lookup{"f"});
  cluster.run_for(1s);
  start(request::Lookup{"f"});
  cluster.run_for(1s);
  EXPECT_EQ(responses.size(), 1);
  cluster.run_for(20ms);
  EXPECT_EQ(responses.size(), 2);
  EXPECT_EQ(std::ranges::count(cluster.log, 3U, &ScriptedCluster::Sent::node), 2);
}

TEST_F(ShardClientStory, AClosedConnectionCostsOneTickAndAStaleViewDoesNotUndoTheNews) {
  const auto stale = std::make_shared<const ClusterView>(cluster.truth);
  tell();
  cluster.dead = {1};
  cluster.elect(0, 3);
  const Instant began = cluster.now();
  EXPECT_EQ(answer(call(add(5))), Answer::yes);
  EXPECT_EQ(cluster.now() - began, 20ms);

  cluster.client.on_view(stale);
  EXPECT_EQ(cluster.client.record(0).leader, 3);
}

TEST_F(ShardClientStory, ABusyLeaderIsAskedAgainAtOnceAndThenEachTick) {
  tell();
  cluster.network = [](NodeId, const Call& call) { return Reply{call.id, 1h, response::Busy{}}; };
  start(request::Lookup{"f"});
  cluster.deliver();
  EXPECT_EQ(cluster.log.size(), 2);
  cluster.run_for(100ms);
  EXPECT_EQ(cluster.log.size(), 7);

  cluster.run_for(10s);
  const Error& error = std::get<Error>(responses.at(0));
  EXPECT_EQ(error.code, ErrorCode::unavailable);
  EXPECT_EQ(error.message, "shard 0 is unavailable: node n1 leads it but cannot serve it now");
}

TEST_F(ShardClientStory, AWriteThatIsGivenUpSaysThatItsOutcomeIsUnknown) {
  tell();
  call(request::Ping{});
  cluster.dead = {1, 2, 3};
  const Error error = std::get<Error>(call(add(5)));
  EXPECT_TRUE(mentions(error, "shard 0") && mentions(error, "cannot be reached") &&
              mentions(error, "unknown"))
      << error.message;
}

TEST_F(ShardClientStory, AnExpiredOnlyAttemptGetsANewDeadline) {
  tell();
  call(request::Ping{});
  cluster.shard_time += 1min;
  EXPECT_EQ(answer(call(add(5))), Answer::yes);
  EXPECT_EQ(cluster.sent<request::Add>().size(), 2);
}

TEST_F(ShardClientStory, AnExpiredWriteThatMayHaveTakenEffectIsNotMadeTwice) {
  tell();
  hold_first_add_reply();
  start(add(5));
  cluster.deliver();
  cluster.shard_time += 1min;
  cluster.run_for(3s);
  EXPECT_TRUE(mentions(std::get<Error>(responses.at(0)), "unknown"));
  for (const auto& sent : cluster.sent<request::Add>()) EXPECT_EQ(sent.call.ticket.deadline, 1h + 11s);
}

TEST_F(ShardClientStory, ARepeatedReplyToThePingIsNotTakenForTheWrites) {
  tell();
  cluster.network = [this](NodeId node, const Call& call) {
    Reply reply = cluster.serve(node, call);
    cluster.client.on_reply(Reply{reply});
    return reply;
  };
  EXPECT_EQ(answer(call(add(5))), Answer::yes);
}

TEST_F(ShardClientStory, AKeptIdGetsItsFirstAnswerMinutesLater) {
  tell();
  EXPECT_EQ(answer(call(add(5), RequestId{1, 2})), Answer::yes);
  cluster.run_for(9min);
  EXPECT_EQ(answer(call(add(5), RequestId{1, 2})), Answer::yes);
  EXPECT_EQ(answer(call(add(5))), Answer::no);
}

TEST_F(ShardClientStory, AReplyToAnEarlierClientSettlesNothing) {
  tell();
  cluster.frozen = {1};
  ShardClient earlier{cluster, cluster, 8};
  earlier.on_view(std::make_shared<const ClusterView>(cluster.truth));
  earlier.call(0, request::Ping{}, {}, cluster.now() + 1s, [](const Response&) {});
  start(request::Lookup{"f"});
  cluster.client.on_reply(cluster.serve(1, cluster.log.front().call));
  EXPECT_TRUE(responses.empty());
}

TEST_F(ShardClientStory, ACallbackOfACallThatTimedOutMayCallAgain) {
  cluster.client.call(0, request::Ping{}, {}, cluster.now() + 1s, [this](const Response& response) {
    EXPECT_TRUE(mentions(std::get<Error>(response), "not founded"));
    tell();
    start(add(5));
  });
  cluster.run_for(1s);
  EXPECT_EQ(answer(responses.at(0)), Answer::yes);
}

}  // namespace
}  // namespace bloomery::test
