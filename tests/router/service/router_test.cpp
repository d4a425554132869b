#include <algorithm>

#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

using filter::Answer;
using Answers = std::vector<Answer>;
using Words = std::vector<std::string>;

Words words(std::size_t count, std::string_view stem = "key") {
  Words all;
  for (std::size_t i = 0; i < count; ++i) all.push_back(fmt::format("{}-{}", stem, i));
  return all;
}

Settings sized(std::uint32_t partitions, std::uint64_t capacity = 10'000) {
  return {.goal = {.capacity = capacity, .error_rate = 1e-6, .grow = false, .partitions = partitions}};
}

class RouterStory : public ::testing::Test {
 protected:
  RouterStory() { cluster.publish(); }

  Result<Creation> create(const std::string& name, const Settings& settings, RetryId id = {}) {
    return cluster.await<Result<Creation>>(
        [&](auto done) { router.catalog().create(name, settings, writer(router, id), done); });
  }
  Result<Description> describe(const std::string& name) {
    return cluster.await<Result<Description>>(
        [&](auto done) { router.catalog().describe(name, writer(router), done); });
  }
  Result<void> drop(const std::string& name, const std::optional<std::vector<FilterId>>& only = {}) {
    return cluster.await<Result<void>>(
        [&](auto done) { router.catalog().drop({name, {.only_ids = only}}, writer(router), done); });
  }
  KeyResult add(const std::string& name, const Words& keys, RetryId id = {}) {
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    return cluster.await<KeyResult>(
        [&](auto done) { write_keys<request::Add>(router, name, views, id, done); });
  }
  Result<Answers> check(const std::string& name, const Words& keys) {
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    return cluster.await<Result<Answers>>([&](auto done) { check_keys(router, name, views, done); });
  }

  // Through another router, so that this one's cache does not learn of it.
  void replace_elsewhere(const std::string& name, const std::optional<Settings>& settings) {
    Router other{cluster, cluster.client, {}, 99, cluster.defer};
    other.on_view(std::make_shared<const ClusterView>(router.view()));
    ASSERT_TRUE(
        cluster.await<Result<void>>([&](auto done) { other.catalog().drop(name, writer(other), done); }));
    if (!settings) return;
    ASSERT_TRUE(cluster.await<Result<Creation>>(
        [&](auto done) { other.catalog().create(name, *settings, writer(other), done); }));
  }

  void lose_shard(ShardId shard) {
    cluster.network = [this, shard](NodeId node, const Call& call) {
      return call.shard == shard ? std::nullopt : std::optional{cluster.serve(node, call)};
    };
  }

  ScriptedCluster cluster{4, {.keys_in_flight = 5000, .cached_filters = 2}};
  Router& router = cluster.router;
};

TEST(KeySplitter, GroupsAsAPlainStableSortDoes) {
  KeySplitter splitter;
  for (const std::uint32_t partitions : {1U, 2U, 7U, 64U, 65U, 1000U, 65536U}) {
    for (const std::uint32_t shards : {1U, 3U, 64U, 1024U}) {
      for (const std::size_t count : {1000U, 1U, 8U, 9U, 203U}) {
        const Descriptor filter{.goal = {.partitions = partitions}, .seed = 5, .first_shard = shards - 1};
        const Words keys = words(count);
        const std::vector<std::string_view> views{keys.begin(), keys.end()};
        std::vector<std::uint32_t> partition_of(count);
        std::vector<filter::KeyHash> hashes(count);
        filter::hash_keys(views, filter.seed, partitions, partition_of, hashes);

        using Row = std::tuple<ShardId, std::uint32_t, std::size_t, filter::KeyHash>;
        std::vector<Row> expected;
        for (std::size_t key = 0; key < count; ++key) {
          expected.emplace_back((filter.first_shard + partition_of[key]) % shards, partition_of[key], key,
                                hashes[key]);
        }
        std::ranges::sort(expected);

        const SplitKeys split = splitter.split(filter, PartitionMap{filter, shards}, views);
        std::vector<Row> actual;
        std::set<ShardId> called;
        for (const ShardShare& share : split.shares) {
          const ShardId shard = share.shard;
          const KeyBatch batch = split.batch_of(share, {});
          ASSERT_TRUE(called.insert(shard).second);
          auto hash = batch.hashes.begin();
          for (const PartitionSlice& slice : batch.slices) {
            for (std::uint32_t key = 0; key < slice.keys; ++key) {
              const std::size_t position =
                  partitions == 1 || count == 1 ? actual.size() : split.positions.at(actual.size());
              actual.emplace_back(shard, slice.partition, position, *hash++);
            }
          }
          ASSERT_EQ(hash, batch.hashes.end());
        }
        std::ranges::stable_sort(actual, {}, [](const Row& row) { return std::get<0>(row); });
        ASSERT_EQ(actual, expected) << partitions << " partitions, " << shards << " shards, " << count
                                    << " keys";
      }
    }
  }
}

TEST(RetryId, DependsOnWhereEachPartEnds) {
  using Parts = std::vector<std::string_view>;
  EXPECT_EQ(idempotency_id(Parts{"ab", "c"}), idempotency_id(Parts{"ab", "c"}));
  EXPECT_NE(idempotency_id(Parts{"ab", "c"}), idempotency_id(Parts{"a", "bc"}));
}

TEST_F(RouterStory, AnswersComeBackInTheOrderOfTheKeysWithOneCallForEachShard) {
  for (const std::uint32_t partitions : {1U, 3U, 10U}) {
    const std::string name = fmt::format("over-{}", partitions);
    ASSERT_TRUE(create(name, sized(partitions)).value().created);
    Words mixed;
    Answers present;
    for (const std::string& key : words(300)) {
      mixed.insert(mixed.end(), {key + "?", key});
      present.insert(present.end(), {Answer::no, Answer::yes});
    }
    cluster.log.clear();
    EXPECT_EQ(add(name, words(300)).answers, Answers(300, Answer::yes));
    EXPECT_EQ(cluster.log.size(), std::min(partitions, 4U));
    EXPECT_EQ(check(name, mixed).value(), present);
    EXPECT_EQ(add(name, {"twin", "twin"}).answers, (Answers{Answer::yes, Answer::no}));
  }
}

TEST_F(RouterStory, AMissingFilterIsAnErrorAndIsFoundOnceItIsMade) {
  EXPECT_EQ(check("f", {"a"}).error().code, ErrorCode::filter_not_found);
  const KeyResult refused = add("f", {"a"});
  EXPECT_EQ(refused.error.value().code, ErrorCode::filter_not_found);
  EXPECT_TRUE(refused.answers.empty());
  ASSERT_TRUE(create("f", {}));
  EXPECT_EQ(check("f", {"a"}).value(), Answers{Answer::no});
}

TEST_F(RouterStory, AFilterReplacedBehindTheCacheGetsTheKeysHashedItsOwnWay) {
  ASSERT_TRUE(create("f", sized(3)));
  add("f", words(50));
  replace_elsewhere("f", sized(7));
  EXPECT_EQ(add("f", words(100)).answers, Answers(100, Answer::yes));
  EXPECT_EQ(check("f", words(100)).value(), Answers(100, Answer::yes));
}

TEST_F(RouterStory, AFilterDroppedBehindTheCacheIsNotFoundEvenByAnEmptyBatch) {
  for (const Words& keys : {Words{}, words(5)}) {
    ASSERT_TRUE(create("f", sized(3)));
    EXPECT_EQ(check("f", keys).value().size(), keys.size());
    replace_elsewhere("f", std::nullopt);
    EXPECT_EQ(check("f", keys).error().code, ErrorCode::filter_not_found);
  }
}

TEST_F(RouterStory, AnAddThatStraddlesAReplacementIsAnsweredByTheNewFilterAlone) {
  ASSERT_TRUE(create("f", sized(4)));
  add("f", words(100));
  int adds = 0;
  cluster.network = [&](NodeId node, const Call& call) {
    if (std::holds_alternative<request::Add>(*call.request) && ++adds == 3) replace_elsewhere("f", sized(2));
    return cluster.serve(node, call);
  };
  const KeyResult added = add("f", words(100));
  EXPECT_FALSE(added.error);
  EXPECT_EQ(added.answers, Answers(100, Answer::yes));
}

TEST_F(RouterStory, AShardThatLacksAListedFiltersPartitionGivesAnErrorAndNeverAbsent) {
  const Descriptor filter = create("f", sized(4)).value().description.descriptor;
  add("f", words(100));
  cluster.commit(2, request::RemovePartitions{filter.id});
  const Error error = check("f", words(100)).error();
  EXPECT_TRUE(error.code == ErrorCode::unavailable && mentions(error, "shard 2")) << error.message;
  EXPECT_EQ(describe("f").error().code, ErrorCode::unavailable);
}

TEST_F(RouterStory, ALostShardFailsACheckWholeAndAnAddInPart) {
  ASSERT_TRUE(create("f", sized(4)));
  lose_shard(1);
  const Instant began = cluster.now();
  const KeyResult added = add("f", words(100));
  EXPECT_EQ(cluster.now() - began, 10s);
  EXPECT_EQ(added.error.value().code, ErrorCode::unavailable);
  EXPECT_EQ(std::ranges::count(added.answers, Answer::no), 0);
  EXPECT_EQ(check("f", words(100)).error().code, ErrorCode::unavailable);

  lose_shard(9);
  const Answers present = check("f", words(100)).value();
  for (std::size_t key = 0; key < present.size(); ++key) {
    EXPECT_EQ(present[key] == Answer::yes, added.answers[key] == Answer::yes);
  }
  EXPECT_NEAR(static_cast<double>(std::ranges::count(present, Answer::yes)), 75, 20);
}

TEST_F(RouterStory, FilterFullIsSaidOnlyWhenEveryUnsettledKeyWasRefused) {
  ASSERT_TRUE(create("f", sized(4, 20)));
  EXPECT_EQ(add("f", words(1000)).error.value().code, ErrorCode::filter_full);
  lose_shard(1);
  EXPECT_EQ(add("f", words(1000, "more")).error.value().code, ErrorCode::unavailable);
}

TEST_F(RouterStory, AnIdempotencyIdRepeatsAnswersOnlyForTheSameKeys) {
  ASSERT_TRUE(create("f", sized(1)));
  const RequestId id{3, 4};
  EXPECT_EQ(add("f", {"61"}, id).answers, Answers{Answer::yes});
  EXPECT_EQ(add("f", {"61"}, id).answers, Answers{Answer::yes});
  EXPECT_EQ(add("f", {"a"}, id).answers, Answers{Answer::yes});
  EXPECT_EQ(check("f", {"a"}).value(), Answers{Answer::yes});
}

TEST_F(RouterStory, CreatingAgainDescribesTheFilterOrNamesTheSettingThatDiffers) {
  Settings settings = sized(6);
  const Description first = create("f", settings, RequestId{1, 1}).value().description;
  EXPECT_LE(first.descriptor.seed, limits::seed);
  EXPECT_TRUE(create("f", settings, RequestId{1, 1}).value().created);
  add("f", words(500));

  const Creation again = create("f", settings).value();
  EXPECT_FALSE(again.created);
  EXPECT_EQ(again.description.descriptor.id, first.descriptor.id);
  EXPECT_EQ(again.description.count, 500);
  EXPECT_EQ(again.description.bytes, first.bytes);

  settings.seed = first.descriptor.seed;
  EXPECT_TRUE(create("f", settings));
  settings.seed = first.descriptor.seed + 1;
  EXPECT_TRUE(mentions(create("f", settings).error(), "its seed is"));
  const Error error = create("f", sized(6, 77)).error();
  EXPECT_EQ(error.code, ErrorCode::filter_exists);
  EXPECT_TRUE(mentions(error, "capacity is 10000, not 77")) << error.message;
}

TEST_F(RouterStory, AFilterThatCannotBePlannedIsRefusedBeforeAnyShardIsAsked) {
  const Error error =
      create("f", {.goal = {.capacity = limits::capacity, .error_rate = 1e-9, .partitions = 1}}).error();
  EXPECT_TRUE(error.code == ErrorCode::invalid_request && mentions(error, "partitions is 1"))
      << error.message;
  EXPECT_TRUE(cluster.sent<request::Create>().empty());
}

TEST_F(RouterStory, TheEstimatedRateIsTheMeanOverPartitions) {
  ASSERT_TRUE(create("f", {.goal = {.capacity = 4000, .error_rate = 0.01, .grow = false, .partitions = 6}}));
  add("f", words(4000));
  double sum = 0;
  for (ShardId shard = 0; shard < cluster.truth.shards; ++shard) {
    for (const auto& [id, partition] : cluster.state(1, shard).partitions().resident())
      sum += partition.state->estimated_error_rate();
  }
  EXPECT_GT(sum, 0);
  EXPECT_NEAR(describe("f").value().estimated_error_rate, sum / 6, 1e-12);
}

TEST_F(RouterStory, AScanGivesEachNameOnce) {
  Words made = words(23);
  for (const std::string& name : made) ASSERT_TRUE(create(name, sized(1, 10)));
  EXPECT_EQ(
      cluster.await<Result<std::uint64_t>>([&](auto done) { router.lists().count(writer(router), done); })
          .value(),
      made.size());
  std::ranges::sort(made);
  for (const std::uint32_t limit : {1U, 5U, 23U, 100U}) {
    Words seen;
    NamePage page;
    do {
      page = cluster
                 .await<Result<NamePage>>(
                     [&](auto done) { router.lists().scan(page.next, limit, writer(router), done); })
                 .value();
      ASSERT_LE(page.names.size(), limit);
      seen.insert(seen.end(), page.names.begin(), page.names.end());
    } while (page.next != 0 && seen.size() <= made.size());
    std::ranges::sort(seen);
    EXPECT_EQ(seen, made);
  }
}

TEST_F(RouterStory, AnExpiryChangesOnlyOnItsCondition) {
  ASSERT_TRUE(create("f", sized(1)));
  const auto set = [&](const ExpiryChange& change) {
    return cluster
        .await<Result<bool>>(
            [&](auto done) { router.catalog().set_expiry("f", change, writer(router), done); })
        .value();
  };
  const UnixTime soon = cluster.unix_time() + 1h;
  EXPECT_FALSE(set({.at = soon, .only_if_set = true}));
  EXPECT_FALSE(set({.at = soon, .only_if_later = true}));
  EXPECT_TRUE(set({.at = soon, .only_if_sooner = true}));
  EXPECT_FALSE(set({.at = soon + 1s, .only_if_unset = true}));
  EXPECT_TRUE(set({.at = soon + 1s, .only_if_later = true}));
  EXPECT_EQ(describe("f").value().descriptor.expires_at(), soon + 1s);
  EXPECT_TRUE(set({.at = UnixTime::min()}));
  EXPECT_EQ(describe("f").error().code, ErrorCode::filter_not_found);
}

TEST_F(RouterStory, ADropHonoursItsIds) {
  const FilterId id = create("f", sized(5)).value().description.descriptor.id;
  EXPECT_EQ(drop("f", std::vector{id + 1}).error().code, ErrorCode::precondition_failed);
  EXPECT_TRUE(drop("f", std::vector{id}));
  EXPECT_EQ(drop("f").error().code, ErrorCode::filter_not_found);
  EXPECT_EQ(describe("f").error().code, ErrorCode::filter_not_found);
}

TEST_F(RouterStory, PagesListEveryFilterOnceInNameOrderOrFail) {
  Words names = words(21, "in");
  for (const std::string& name : names) ASSERT_TRUE(create(name, sized(1, 10)));
  ASSERT_TRUE(create("out", sized(1, 10)));
  std::ranges::sort(names);
  Words listed;
  const auto next_page = [&] {
    const std::string after = listed.empty() ? "" : listed.back();
    return cluster.await<Result<FilterPage>>(
        [&](auto done) { router.lists().list({"in", after, 7}, writer(router), done); });
  };
  for (int pages = 1; pages <= 3; ++pages) {
    const FilterPage page = next_page().value();
    for (const Descriptor& filter : page.filters) listed.push_back(filter.name);
    EXPECT_EQ(page.more, pages < 3);
  }
  EXPECT_EQ(listed, names);
  lose_shard(3);
  EXPECT_EQ(next_page().error().code, ErrorCode::unavailable);
}

TEST_F(RouterStory, APageIsWholeThoughOneShardHasMostOfIt) {
  Words names;
  for (const std::string& name : words(300)) {
    if (home_shard(name, 4) == 0 || name.ends_with("00")) names.push_back(name);
  }
  for (const std::string& name : names) ASSERT_TRUE(create(name, sized(1, 10)));
  std::ranges::sort(names);
  for (const std::uint32_t limit : {40U, static_cast<std::uint32_t>(names.size())}) {
    const FilterPage page = cluster
                                .await<Result<FilterPage>>([&](auto done) {
                                  router.lists().list({"", "", limit}, writer(router), done);
                                })
                                .value();
    Words listed;
    for (const Descriptor& filter : page.filters) listed.push_back(filter.name);
    EXPECT_EQ(listed, Words(names.begin(), names.begin() + limit));
    EXPECT_EQ(page.more, limit < names.size());
  }
}

TEST_F(RouterStory, TheCacheKeepsTheMostRecentlyUsed) {
  ASSERT_TRUE(create("a", {}) && create("b", {}) && check("a", {"k"}) && create("c", {}) &&
              check("a", {"k"}));
  EXPECT_TRUE(cluster.sent<request::Lookup>().empty());
  ASSERT_TRUE(check("b", {"k"}));
  EXPECT_EQ(cluster.sent<request::Lookup>().size(), 1);
}

TEST_F(RouterStory, TooManyKeysInFlightAreRefusedUntilThereIsRoom) {
  ASSERT_TRUE(create("f", sized(1)));
  const std::vector<std::string_view> waiting(4000, "k");
  check_keys(router, "f", waiting, [](const Result<Answers>& answers) { EXPECT_TRUE(answers); });
  const KeyResult refused = add("f", words(2000));
  EXPECT_EQ(refused.error.value().code, ErrorCode::overloaded);
  EXPECT_TRUE(refused.answers.empty());
  EXPECT_FALSE(add("f", words(2000)).error);
}

TEST_F(RouterStory, ASmallRequestFindsRoomBesideLargeOnes) {
  ASSERT_TRUE(create("f", sized(1)));
  const std::vector<std::string_view> waiting(4900, "k");
  check_keys(router, "f", waiting, [](const Result<Answers>& answers) { EXPECT_TRUE(answers); });
  EXPECT_FALSE(add("f", words(100)).error);
}

TEST_F(RouterStory, ItIsReadyFromReachingEveryShardUntilItShutsDown) {
  EXPECT_FALSE(router.ready());
  cluster.deliver();
  EXPECT_TRUE(router.ready());
  router.begin_shutdown();
  EXPECT_FALSE(router.ready());
}

TEST_F(RouterStory, ItIsReadyAfterTenSecondsOfTryingAShard) {
  lose_shard(2);
  cluster.run_for(9s);
  EXPECT_FALSE(router.ready());
  cluster.run_for(1s);
  EXPECT_TRUE(router.ready());
}

TEST(UnfoundedCluster, RequestsWaitForItAsLongAsTheirTimeoutAllows) {
  ScriptedCluster cluster;
  std::vector<Result<Creation>> results;
  const auto create = [&] {
    cluster.router.catalog().create("f", {}, writer(cluster.router),
                                    [&](const auto& result) { results.push_back(result); });
  };
  create();
  cluster.run_for(6s);
  create();
  cluster.run_for(6s);
  EXPECT_FALSE(cluster.router.ready());
  cluster.publish();
  cluster.deliver();
  EXPECT_EQ(results.at(0).error().code, ErrorCode::unavailable);
  EXPECT_TRUE(results.at(1).value().created);
}

}  // namespace
}  // namespace bloomery::test
