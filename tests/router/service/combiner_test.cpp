#include <algorithm>
#include <deque>

#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

class Combining : public ::testing::Test {
 protected:
  using Answer = filter::Answer;

  // A request that is under way.
  struct Asked {
    std::vector<std::string> keys;
    std::vector<std::string_view> views;
    std::optional<KeyResult> result;

    [[nodiscard]] bool all(Answer answer) const {
      return result && !result->error && result->answers == std::vector(keys.size(), answer);
    }
  };

  Combining() { cluster.publish(); }

  void create(const std::string& name, std::uint32_t partitions, std::uint64_t capacity = 100'000) {
    const Settings settings{
        .goal = {.capacity = capacity, .error_rate = 1e-9, .grow = false, .partitions = partitions}};
    ASSERT_TRUE(cluster.await<Result<Creation>>(
        [&](auto done) { cluster.router.catalog().create(name, settings, writer(cluster.router), done); }));
    ask<request::Check>(name, 0, 1);
    cluster.run_for(100ms);
    cluster.log.clear();
  }

  template <class Op>
  Asked& ask(const std::string& name, std::size_t first, std::size_t count, RetryId id = {}) {
    Asked& asked = requests.emplace_back();
    for (std::size_t key = first; key < first + count; ++key)
      asked.keys.push_back(fmt::format("key-{}", key));
    asked.views.assign(asked.keys.begin(), asked.keys.end());
    write_keys<Op>(cluster.router, name, asked.views, id,
                   [&asked](KeyResult result) { asked.result = std::move(result); });
    return asked;
  }

  std::deque<Asked> requests;
  ScriptedCluster cluster{4};
};

TEST_F(Combining, ConcurrentRequestsShareOneCallForEachShardAndGetTheirOwnAnswers) {
  for (const std::uint32_t partitions : {1U, 3U, 11U}) {
    const std::string name = fmt::format("over-{}", partitions);
    create(name, partitions);
    const Asked& first = ask<request::Add>(name, 0, 200);
    const Asked& again = ask<request::Add>(name, 50, 150);
    const Asked& last = ask<request::Add>(name, 200, 101);
    cluster.deliver();
    EXPECT_TRUE(first.all(Answer::yes) && again.all(Answer::no) && last.all(Answer::yes)) << name;

    const Asked& absent = ask<request::Check>(name, 301, 177);
    const Asked& both = ask<request::Check>(name, 201, 200);
    const Asked& present = ask<request::Check>(name, 3, 150);
    cluster.deliver();
    EXPECT_TRUE(absent.all(Answer::no) && present.all(Answer::yes)) << name;
    std::vector expected(100, Answer::yes);
    expected.resize(200, Answer::no);
    EXPECT_EQ(both.result.value_or(KeyResult{}).answers, expected) << name;
    EXPECT_EQ(cluster.log.size(), 2 * std::min(partitions, 4U)) << name;
  }
}

TEST_F(Combining, ARequestNeitherWaitsForNorFailsWithAPartitionThatItDoesNotNeed) {
  create("f", 8);
  std::size_t lost = 0;
  cluster.network = [&](NodeId node, const Call& call) -> Reply {
    const KeyBatch& keys = std::get<request::Check>(*call.request).keys;
    if (std::ranges::count(keys.slices, 2U, &PartitionSlice::partition) == 0)
      return cluster.serve(node, call);
    EXPECT_EQ(keys.slices.size(), 1);
    lost = keys.size();
    return {call.id, {}, response::Busy{}};
  };
  requests.clear();
  for (std::size_t key = 0; key < 80; ++key) ask<request::Check>("f", key, 1);
  cluster.deliver();
  const auto answered = [](const Asked& asked) { return asked.all(Answer::no); };
  EXPECT_GT(lost, 1);
  EXPECT_EQ(std::ranges::count_if(requests, answered), 80 - lost);

  cluster.run_for(11s);
  for (const Asked& asked : requests)
    EXPECT_TRUE(answered(asked) || (asked.result && asked.result->error && asked.result->answers.empty()));
  EXPECT_EQ(std::ranges::count_if(requests, answered), 80 - lost);
}

TEST_F(Combining, OnlyTheRequestWhoseKeysAreRefusedHearsThatTheFilterIsFull) {
  create("f", 1, 100);
  const Asked& fits = ask<request::Add>("f", 0, 60);
  const Asked& overflows = ask<request::Add>("f", 60, 2000);
  const Asked& known = ask<request::Add>("f", 0, 10);
  cluster.deliver();
  EXPECT_EQ(cluster.log.size(), 1);
  EXPECT_TRUE(fits.all(Answer::yes) && known.all(Answer::no));
  EXPECT_EQ(overflows.result.value_or(KeyResult{}).error.value_or(Error{}).code, ErrorCode::filter_full);
}

TEST_F(Combining, AWriteWithAClientsIdAndALargeOneGoAlone) {
  create("f", 1);
  ask<request::Add>("f", 0, 10);
  const Asked& keyed = ask<request::Add>("f", 10, 10, RequestId{1, 2});
  ask<request::Add>("f", 20, 9000);
  cluster.deliver();
  EXPECT_EQ(cluster.log.size(), 3);
  const Asked& repeat = ask<request::Add>("f", 10, 10, RequestId{1, 2});
  cluster.deliver();
  EXPECT_TRUE(keyed.all(Answer::yes) && repeat.all(Answer::yes));
}

TEST_F(Combining, WritersWaitAMomentForEachOtherAndALoneOneDoesNot) {
  create("f", 1);
  cluster.network = [this](NodeId node, const Call& call) {
    cluster.pass(300us);
    return cluster.serve(node, call);
  };
  std::size_t next = 0;
  const auto add = [&]() -> const Asked& {
    const Asked& asked = ask<request::Add>("f", next++, 1);
    cluster.deliver();
    return asked;
  };
  EXPECT_TRUE(add().result && add().result);

  ask<request::Add>("f", next++, 1);
  add();
  cluster.log.clear();
  const Asked& early = add();
  EXPECT_FALSE(early.result);
  EXPECT_TRUE(add().all(Answer::yes) && early.all(Answer::yes));
  EXPECT_EQ(cluster.log.size(), 1);

  const Asked& abandoned = add();
  EXPECT_FALSE(abandoned.result);
  cluster.run_for(20ms);
  EXPECT_TRUE(abandoned.all(Answer::yes) && add().all(Answer::yes));
}

}  // namespace
}  // namespace bloomery::test
