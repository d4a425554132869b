#include <nlohmann/json.hpp>

#include "common/protocol/descriptor.hpp"
#include "tests/system/faults/restores.hpp"

namespace bloomery::test {
namespace {

using AcceptedLoss = RestoreStory;

TEST_F(AcceptedLoss, LetsAStaleReplicaLeadAndTheCurrentOnesFollowIt) {
  add("old");
  ASSERT_EQ(cluster.node(0).terminate(), 0);
  add("new");
  kill({1, 2});
  start({0});

  expect_recover({}, 1, "n1.*\n  keys\n.*--accept-loss");
  EXPECT_EQ(status_of_check(), 503);
  expect_recover({"--accept-loss"}, 0, "\n  keys\n");
  EXPECT_TRUE(marked("keys"));
  EXPECT_EQ(found("old"), 200);
  EXPECT_EQ(cluster.router(1).client().post(add_path, keys("alone", 0, 1)).status, 503);

  start({1, 2});
  add("later");
  expect_whole(cluster);
  EXPECT_EQ(found("old"), 200);
}

TEST_F(AcceptedLoss, IsAWayOutWhenEtcdAndAMajorityAreGone) {
  add("old");
  kill({1, 2});
  cluster.etcd().wipe();
  cluster.etcd().restart();
  wait_for_status(cluster, "run `bloomery cluster recover`");
  ASSERT_TRUE(wait_until(
      [&] { return operate(cluster, {"recover", "--force"}).text.find("\n  keys\n") != std::string::npos; }));
  expect_recover({"--accept-loss"}, 0, "Restored.*\n  keys\n");
  EXPECT_TRUE(marked("keys"));
  EXPECT_EQ(found("old"), 200);

  for (const std::size_t node : {1U, 2U}) {
    cluster.node(node).wipe();
    cluster.node(node).start();
  }
  add("later");
  expect_whole(cluster);
}

class SoleCopy : public RestoreStory {
 protected:
  SoleCopy() : RestoreStory(2, 1) {}

  // A name that begins with `stem`, and whose home shard is on that node.
  std::string name_on(std::size_t node, const std::string& stem) {
    for (std::string name = stem;; name += 'x') {
      if (&cluster.leader_of(home_shard(name, 8)) == &cluster.node(node)) return name;
    }
  }

  void create(const std::string& name, const char* settings = R"({"partitions":8})") {
    ASSERT_EQ(http().put("/v1/filters/" + name, settings).status, 201);
  }

  HttpReply post(const std::string& name, const std::string& verb, const std::string& body) {
    return http().post("/v1/filters/" + name + "/" + verb, body);
  }
};

TEST_F(SoleCopy, ThatIsGoneLeavesEmptyShardsAndMarksOnlyTheFiltersInThem) {
  const std::string spread = name_on(0, "spread");
  const std::string spared = name_on(0, "spared");
  create(spread);
  create(spared, "{}");
  ASSERT_EQ(trues(post(spared, "add", keys("k", 0, 100))), 100);
  // The node that founds the cluster has every shard at first, and keeps its copies for a while.
  for (ShardId shard = 0; shard < 8; ++shard) {
    if (&cluster.leader_of(shard) == &cluster.node(0)) continue;
    const auto logged = [&](std::string_view event) {
      return cluster.node(0).process().err().find(fmt::format("shard {}: {}", shard, event)) !=
             std::string::npos;
    };
    ASSERT_TRUE(wait_until([&] { return !logged("leading") || logged("has moved away"); }));
  }
  kill({1});
  wait_for_status(cluster, "\nn1 +down");

  expect_recover({}, 1, "no copy.*\n  " + spread + "\n");
  expect_recover({"--accept-loss"}, 0, "\n  " + spread + "\n");
  EXPECT_TRUE(marked(spread));
  EXPECT_FALSE(marked(spared));
  EXPECT_EQ(trues(post(spread, "add", keys("k", 0, 100))), 100);
  EXPECT_EQ(trues(post(spared, "check", keys("k", 0, 100))), 100);
  EXPECT_EQ(operate(cluster, {"remove", "n1"}).code, 0);
  expect_whole(cluster);
}

TEST_F(SoleCopy, ThatIsOlderIsMadeToFitWhatWasCreatedDroppedAndRenamedSince) {
  const std::string dropped = name_on(1, "dropped");
  const std::string former = name_on(1, "former");
  const std::string renamed = name_on(0, "renamed");
  const std::string created = name_on(0, "created");
  create(dropped);
  create(former);
  ASSERT_EQ(trues(post(former, "add", keys("k", 0, 100))), 100);
  back_up(1);
  create(created);
  ASSERT_EQ(http().request("DELETE", "/v1/filters/" + dropped).status, 204);
  ASSERT_EQ(post(renamed, "replace", nlohmann::json{{"from", former}}.dump()).status / 100, 2);
  ASSERT_EQ(cluster.node(1).terminate(), 0);
  restore(1);
  start({1});
  EXPECT_THAT(http().post(check_path, keys("new", 0, 200)).body, testing::HasSubstr("an older copy"));

  expect_recover({"--accept-loss"}, 0, "\n  " + renamed + "\n");
  EXPECT_EQ(http().get("/v1/filters/" + former).status, 404);
  EXPECT_EQ(trues(post(renamed, "check", keys("k", 0, 100))), 100);
  for (const std::string& name : {dropped, renamed, created}) {
    EXPECT_TRUE(marked(name)) << name;
    EXPECT_EQ(trues(post(name, "add", keys("later", 0, 100))), 100) << name;
  }
}

TEST_F(SoleCopy, ThatLosesItsLogKeepsItsCheckpointForARecovery) {
  const std::string bulk = name_on(1, "bulk");
  create(bulk, R"({"capacity":1e6,"partitions":1})");
  for (std::size_t first = 0; first < 800'000; first += 100'000) {
    ASSERT_EQ(post(bulk, "add", keys("k", first, 100'000)).status, 200);
  }
  const auto checkpointed = [&] {
    const std::filesystem::directory_iterator files{cluster.node(1).data() / "pages"};
    return std::ranges::any_of(files, [](const auto& file) { return file.path().extension() == ".blob"; });
  };
  ASSERT_TRUE(wait_until(checkpointed));
  ASSERT_EQ(cluster.node(1).terminate(), 0);
  std::filesystem::remove(cluster.node(1).data() / "log" / "journal-0");
  start({1});
  EXPECT_EQ(status_of_check(), 503);
  ASSERT_EQ(cluster.node(1).terminate(), 0);
  start({1});

  expect_recover({}, 1, "damaged.*\n  " + bulk + "\n");
  expect_recover({"--accept-loss"}, 0, "\n  " + bulk + "\n");
  EXPECT_TRUE(marked(bulk));
  EXPECT_EQ(trues(post(bulk, "check", keys("k", 0, 100'000))), 100'000);
  cluster.node(1).restart();
  EXPECT_EQ(trues(post(bulk, "check", keys("k", 0, 100'000))), 100'000);
}

// Its sets split at about 35,000 keys.
class SplitSoleCopy : public SoleCopy {
 protected:
  void SetUp() override {
    for (const std::size_t node : {0U, 1U}) {
      ASSERT_EQ(cluster.node(node).terminate(), 0);
      cluster.node(node).extra_args.emplace_back("--split-at=256KiB");
    }
    start({0, 1});
    cluster.wait_until_healthy();
  }

  nlohmann::json partitions_of(const std::string& name) {
    return nlohmann::json::parse(http().get("/v1/filters/" + name + "/partitions").body).at("partitions");
  }

  // Adds 50,000 keys, and waits until no partition is too large.
  void fill(const std::string& name, std::string_view prefix) {
    ASSERT_EQ(trues(post(name, "add", keys(prefix, 0, batch))), batch);
    const auto fits = [](const nlohmann::json& row) { return row.at("bytes") <= 256 * 1024; };
    ASSERT_TRUE(wait_until([&] { return std::ranges::all_of(partitions_of(name), fits); }));
  }

  std::size_t held(std::size_t router, const std::string& name, std::string_view prefix) {
    return trues(
        cluster.router(router).client().post("/v1/filters/" + name + "/check", keys(prefix, 0, batch)));
  }

  void go_back_to_the_copy_of_n1() {
    ASSERT_EQ(cluster.node(1).terminate(), 0);
    restore(1);
    start({1});
    EXPECT_THAT(http().post(check_path, keys("new", 0, 200)).body, testing::HasSubstr("an older copy"));
  }

  static constexpr std::size_t batch = 50'000;
};

TEST_F(SplitSoleCopy, ThatKnowsOnlyOlderPartitionsGetsTheNewerOnesEmpty) {
  const std::string name = name_on(0, "set");
  create(name, R"({"type":"set"})");
  fill(name, "a");
  back_up(1);
  fill(name, "b");
  const nlohmann::json before = partitions_of(name);
  go_back_to_the_copy_of_n1();

  expect_recover({"--accept-loss"}, 0, "\n  " + name + "\n");
  EXPECT_TRUE(marked(name));
  nlohmann::json after = partitions_of(name);
  ASSERT_EQ(after.size(), before.size());
  for (std::size_t at = 0; at < after.size(); ++at)
    EXPECT_EQ(after[at]["count"], before[at]["leader"] == "n0" ? before[at]["count"].get<int>() : 0) << at;
  fill(name, "c");
  EXPECT_EQ(held(1, name, "c"), batch);
}

TEST_F(SplitSoleCopy, ThatHasAnOlderMapLeavesNoPartitionToARouterThatKnowsTheNewer) {
  const std::string name = name_on(1, "set");
  const std::string add = "/v1/filters/" + name + "/add";
  create(name, R"({"type":"set"})");
  back_up(1);
  fill(name, "a");
  fill(name, "b");
  cluster.add_router({"--request-timeout=50s"});
  cluster.wait_until_healthy();
  for (const std::size_t stale : {1U, 2U}) ASSERT_EQ(held(stale, name, "a"), batch);
  go_back_to_the_copy_of_n1();

  expect_recover({"--accept-loss"}, 0, "\n  " + name + "\n");
  EXPECT_TRUE(marked(name));
  EXPECT_EQ(partitions_of(name).size(), 1U);
  ASSERT_EQ(trues(cluster.router(1).client().post(add, keys("stale", 0, 200))), 200);
  EXPECT_EQ(trues(post(name, "check", keys("stale", 0, 200))), 200);

  // The same numbers are given out again, and the last router still has its map from before the loss.
  fill(name, "c");
  fill(name, "d");
  EXPECT_EQ(held(2, name, "c"), batch);
  EXPECT_EQ(trues(post(name, "check", keys("stale", 0, 200))), 200);
}

}  // namespace
}  // namespace bloomery::test
