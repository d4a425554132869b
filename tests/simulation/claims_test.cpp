#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

// One request at a time, to one filter.
class Claimer {
 public:
  Claimer(Simulation& cluster, filter::KindId kind) : cluster_(cluster) {
    cluster.heal();
    const Settings settings{
        .goal = {.capacity = 60'000, .error_rate = limits::min_error_rate, .partitions = 1, .kind_id = kind}};
    const auto made = wait_for<Result<Creation>>([&](Router& router, auto done) {
      router.catalog().create(name, settings, test::writer(router), done);
    });
    require(made.has_value(), "the filter was not created");
  }

  response::Claims claim(Lease lease) { return run<request::Claim>("event", events, lease); }
  void release(LeaseId lease) { ASSERT_FALSE(run<request::Release>("event", events, {lease}).error); }
  void add_others() { ASSERT_FALSE(run<request::Add>("other", 1500, {}).error); }
  [[nodiscard]] static std::vector<ClaimAnswer> all(ClaimAnswer answer) { return {events, answer}; }

 private:
  static constexpr const char* name = "claimed";
  static constexpr std::size_t events = 600;

  template <class Reply>
  Reply wait_for(auto request) {
    std::optional<Reply> reply;
    cluster_.router(cluster_.world.random.below(2)).ask([&](Router& router) {
      request(router, [&reply](const Reply& given) { reply = given; });
    });
    if (!cluster_.world.run_until([&] { return reply.has_value(); }, 60s) || !reply)
      throw Violation{"a request was never answered"};
    return *std::move(reply);
  }

  template <class Op>
  Op::Reply run(std::string_view prefix, std::size_t count, Lease lease) {
    std::vector<std::string> texts;
    while (texts.size() < count) texts.push_back(fmt::format("{}-{}", prefix, texts.size()));
    const std::vector<std::string_view> keys{texts.begin(), texts.end()};
    return wait_for<typename Op::Reply>([&](Router& router, auto done) {
      router.keys().run<typename Op::Reply>(key_operation<Op>, name, keys, test::writer(router), done, lease);
    });
  }

  Simulation& cluster_;
};

TEST(Claims, GoToTheHalvesInPiecesWithTheTimeThatTheyHaveLeft) {
  for (const auto kind : {filter::KindId::set, filter::KindId::ordered_bloom}) {
    Simulation cluster{{.nodes = 5, .shards = 5, .tuning = {.slice_bytes = 1000, .split_bytes = 2500}}};
    Claimer client{cluster, kind};
    const Duration began = cluster.world.now();
    ASSERT_EQ(client.claim({1, 30s}).answers, Claimer::all(ClaimAnswer::granted));
    cluster.world.run_for(10s);
    client.add_others();
    ASSERT_TRUE(cluster.world.run_until([&] { return cluster.world.tally["split: done"] >= 3; }, 15s));

    cluster.world.run_for(began + 29s - cluster.world.now());
    EXPECT_EQ(client.claim({2, 30s}).answers, Claimer::all(ClaimAnswer::held));
    cluster.world.run_for(2s);
    EXPECT_EQ(client.claim({2, 30s}).answers, Claimer::all(ClaimAnswer::granted));
  }
}

TEST(Claims, OutlastAFailoverAndAPowerCutAndStillLapse) {
  Simulation cluster{{.shards = 1}};
  Claimer client{cluster, filter::KindId::bloom};
  ASSERT_EQ(client.claim({1, 30s}).answers, Claimer::all(ClaimAnswer::granted));
  cluster.world.run_for(15s);
  cluster.node(cluster.view().records[0].leader).crash();
  EXPECT_EQ(client.claim({2, 30s}).answers, Claimer::all(ClaimAnswer::held));

  for (const NodeId id : cluster.members()) cluster.node(id).crash();
  cluster.mend();
  cluster.heal();
  client.release(2);
  EXPECT_EQ(client.claim({2, 30s}).answers, Claimer::all(ClaimAnswer::held));

  // The time before the failures counts, but for its last two seconds.
  cluster.world.run_for(18s);
  EXPECT_EQ(client.claim({2, 30s}).answers, Claimer::all(ClaimAnswer::granted));
}

TEST(Claims, WaitForVersion2) {
  Simulation cluster{{.version = oldest_version}};
  Claimer client{cluster, filter::KindId::bloom};
  EXPECT_NE(client.claim({1, 30s}).error.value_or(Error{}).message.find("upgrade"), std::string::npos);
  cluster.upgrade();
  cluster.world.run_for(1s);
  EXPECT_EQ(client.claim({1, 30s}).answers, Claimer::all(ClaimAnswer::granted));
}

}  // namespace
}  // namespace bloomery::sim
