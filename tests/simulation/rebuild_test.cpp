#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/await.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

class RebuildStory : public testing::Test {
 protected:
  RebuildStory() { cluster.heal(); }

  template <class T, class Request>
  T await(Request request) {
    return sim::await<T>(cluster, 0, request);
  }

  RebuildId begin(const std::string& name, std::uint32_t partitions = 1) {
    Settings settings{.goal = {.capacity = 100, .error_rate = 1e-9, .partitions = partitions}};
    return await<Result<RebuildId>>([&](Router& router, auto done) {
             router.rebuilds().begin(
                 name, [&](const filter::Goal* /*goal*/) { return settings; }, test::writer(router), done);
           })
        .value();
  }

  Result<Description> commit(const std::string& name, RebuildId id) {
    return await<Result<Description>>([&](Router& router, auto done) {
      router.rebuilds().commit(name, id, {.allow_shrink = true}, test::writer(router), done);
    });
  }

  KeyResult add(const std::string& name, const std::vector<std::string_view>& keys) {
    return await<KeyResult>(
        [&](Router& router, auto done) { test::write_keys<request::Add>(router, name, keys, {}, done); });
  }

  Result<std::vector<filter::Answer>> check(const std::string& name,
                                            const std::vector<std::string_view>& keys) {
    return await<Result<std::vector<filter::Answer>>>(
        [&](Router& router, auto done) { test::check_keys(router, name, keys, done); });
  }

  // Hidden ones too.
  std::uint64_t names() {
    std::uint64_t all = 0;
    for (ShardId shard = 0; shard < cluster.view().shards; ++shard)
      all += cluster.node(cluster.view().records[shard].leader)
                 .host(shard)
                 ->shard(shard)
                 .state()
                 .catalog()
                 .size();
    return all;
  }

  Simulation cluster{{.nodes = 2, .replicas = 1, .shards = 2}};
};

TEST_F(RebuildStory, OneWhoseLoaderFallsSilentIsUndoneAndOneThatIsRenewedIsNot) {
  for (const char* name : {"silent", "renewed"}) {
    ASSERT_TRUE(commit(name, begin(name)));
    ASSERT_FALSE(add(name, {"old"}).error);
  }
  const RebuildId silent = begin("silent");
  const RebuildId renewed = begin("renewed");
  begin("unused");
  begin("used");
  ASSERT_FALSE(add("used", {"acknowledged"}).error);

  cluster.world.run_for(limits::rebuild_silence - 5s);
  EXPECT_EQ(names(), 6);
  ASSERT_FALSE(await<KeyResult>([&](Router& router, auto done) {
                 router.rebuilds().add("renewed", renewed, {}, test::writer(router), done);
               }).error);
  cluster.world.run_for(20s);
  EXPECT_EQ(names(), 4);

  EXPECT_TRUE(failed_with(commit("silent", silent), ErrorCode::not_found));
  EXPECT_EQ(check("silent", {"old"}), std::vector{filter::Answer::yes});
  EXPECT_TRUE(commit("renewed", renewed));
  EXPECT_TRUE(failed_with(check("unused", {"key"}), ErrorCode::filter_not_found));
  EXPECT_TRUE(failed_with(check("used", {"acknowledged"}), ErrorCode::filling));
}

TEST_F(RebuildStory, ASuccessorThatCannotBeReachedEndsItAndNotTheAdds) {
  ASSERT_TRUE(commit("f", begin("f")));
  const RebuildId id = begin("f", 2);
  const NodeId other = cluster.view().records[1 - home_shard("f", 2)].leader;
  ASSERT_NE(other, cluster.view().records[home_shard("f", 2)].leader);
  cluster.node(other).crash();

  const std::vector<std::string_view> keys{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
  const std::vector all(keys.size(), filter::Answer::yes);
  EXPECT_EQ(add("f", keys).answers, all);
  cluster.mend();
  cluster.heal();
  EXPECT_TRUE(failed_with(commit("f", id), ErrorCode::not_found));
  EXPECT_EQ(check("f", keys), all);
  EXPECT_EQ(names(), 1);
}

}  // namespace
}  // namespace bloomery::sim
