#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/simulation/await.hpp"

namespace bloomery::sim {
namespace {

class DumpStory : public testing::Test {
 protected:
  explicit DumpStory(ProtocolVersion version = newest_version)
      : cluster{{.nodes = 3, .shards = 2, .version = version}} {
    cluster.heal();
  }

  void make_source(filter::KindId kind) {
    const Settings settings{
        .goal = {.capacity = 200'000, .error_rate = 0.01, .partitions = 1, .kind_id = kind}};
    ASSERT_TRUE(await<Result<Creation>>(cluster, 0, [&](Router& router, auto done) {
      router.catalog().create("source", settings, test::writer(router), done);
    }));
    ASSERT_FALSE(await<KeyResult>(cluster, 0, [&](Router& router, auto done) {
                   test::write_keys<request::Add>(router, "source", keys, {}, done);
                 }).error);
  }

  Result<DumpChunk> scan(std::int64_t iterator, std::size_t through = 0) {
    return await<Result<DumpChunk>>(cluster, through, [&](Router& router, auto done) {
      router.dumps().scan({"source", iterator}, test::writer(router), done);
    });
  }

  // The routers take turns.
  Result<void> load(const std::string& name, const DumpChunk& chunk) {
    return await<Result<void>>(cluster, loads++ % 2, [&](Router& router, auto done) {
      router.loads().load(name, chunk.iterator, chunk.bytes, test::writer(router), done);
    });
  }

  Result<std::vector<filter::Answer>> check(const std::string& name) {
    return await<Result<std::vector<filter::Answer>>>(
        cluster, 0, [&](Router& router, auto done) { test::check_keys(router, name, keys, done); });
  }

  Simulation cluster;
  const std::vector<std::string_view> keys{"a", "b", "c", "d", "e", "f", "g",
                                           "h", "i", "j", "k", "l", "m", "n"};
  std::size_t loads = 0;
};

TEST_F(DumpStory, ASilentLoadIsUndoneAndASlowOneIsNot) {
  make_source(filter::KindId::redisbloom);
  DumpChunk chunk = scan(0).value();
  for (const char* name : {"silent", "slow"}) ASSERT_TRUE(load(name, chunk));
  chunk = scan(1).value();
  cluster.world.run_for(limits::load_silence - 5s);
  EXPECT_TRUE(failed_with(check("silent"), ErrorCode::filling));
  ASSERT_TRUE(load("slow", chunk));
  cluster.world.run_for(10s);
  EXPECT_TRUE(failed_with(check("silent"), ErrorCode::filter_not_found));
  EXPECT_TRUE(failed_with(load("silent", chunk), ErrorCode::filter_not_found));

  while ((chunk = scan(chunk.iterator).value()).iterator != 0) {
    EXPECT_TRUE(failed_with(check("slow"), ErrorCode::filling));
    cluster.node(cluster.view().records[home_shard("slow", 2)].leader).crash();
    ASSERT_TRUE(load("slow", chunk));
    cluster.mend();
    cluster.world.run_for(5s);
  }
  EXPECT_EQ(check("slow"), std::vector(keys.size(), filter::Answer::yes));
  cluster.heal();  // which finds what a load has left over
}

TEST_F(DumpStory, ALoadKeepsOnlySoManyRangesAndStillTakesAChunkThatJoinsThem) {
  make_source(filter::KindId::redisbloom);
  ASSERT_TRUE(load("f", scan(0).value()));
  const auto byte_at = [](std::size_t offset) {
    return DumpChunk{static_cast<std::int64_t>(offset) + 2, std::string(1, '\0')};
  };
  for (std::size_t range = 0; range < limits::load_ranges; ++range)
    ASSERT_TRUE(load("f", byte_at(2 * range)));
  EXPECT_TRUE(failed_with(load("f", byte_at(2 * limits::load_ranges)), ErrorCode::invalid_request));
  EXPECT_TRUE(load("f", byte_at(1)));
  EXPECT_TRUE(load("f", byte_at(2 * limits::load_ranges)));
}

TEST_F(DumpStory, ARouterKeepsOnlySoManyDumpsOfOurOwnFormatAndOnlyForSoLong) {
  make_source(filter::KindId::bloom);
  const std::int64_t oldest = scan(1).value().iterator;
  EXPECT_TRUE(failed_with(scan(oldest, 1), ErrorCode::invalid_request));
  for (std::size_t dump = 1; dump < limits::router_dumps; ++dump) ASSERT_TRUE(scan(1));
  EXPECT_TRUE(failed_with(scan(1), ErrorCode::overloaded));
  cluster.world.run_for(limits::load_silence + 1s);
  EXPECT_TRUE(failed_with(scan(oldest), ErrorCode::invalid_request));
  EXPECT_TRUE(scan(1));
}

class DumpStoryOfVersion1 : public DumpStory {
 protected:
  DumpStoryOfVersion1() : DumpStory(oldest_version) {}
};

TEST_F(DumpStoryOfVersion1, AFilterDumpsButLoadsOnlyAfterTheUpgrade) {
  make_source(filter::KindId::bloom);
  std::vector<DumpChunk> chunks{scan(0).value()};
  while (chunks.back().iterator != 0) chunks.push_back(scan(chunks.back().iterator).value());
  chunks.pop_back();
  const Result<void> refused = load("f", chunks.front());
  ASSERT_FALSE(refused);
  EXPECT_NE(refused.error().message.find("upgrade"), std::string::npos) << refused.error().message;

  cluster.upgrade();
  cluster.world.run_for(5s);
  for (const DumpChunk& chunk : chunks) ASSERT_TRUE(load("f", chunk));
  EXPECT_EQ(check("f"), std::vector(keys.size(), filter::Answer::yes));
}

}  // namespace
}  // namespace bloomery::sim
