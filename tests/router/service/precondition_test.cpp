// A precondition holds at the moment of the action, whatever the router has cached or has just looked up.

#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

class Pinned : public ::testing::Test {
 protected:
  Pinned() { cluster.publish(); }

  static FilterTarget pinned(FilterId id) { return {"f", {.only_ids = std::vector{id}}}; }

  // Behind the router's back, as another router would.
  FilterId swap() {
    const ShardId home = home_shard("f", cluster.truth.shards);
    const auto ticket = [&] { return Ticket{{1, ++tickets_}, cluster.shard_time + 1h}; };
    Descriptor filter{
        .name = "f", .id = 1000 + tickets_, .goal = {100, 1e-6, false, 2, 1}, .first_shard = home};
    filter.first_layer = filter::plan(filter.goal).value().first_layer;
    cluster.commit(home, CatalogWrite<request::Drop>{ticket(), {"f"}});
    cluster.commit(home, command::Create{ticket(), filter});
    return filter.id;
  }

  template <class Kind>
  void swap_before_the_next() {
    cluster.network = [this, swapped = false](NodeId node, const Call& call) mutable {
      if (std::holds_alternative<Kind>(*call.request) && !std::exchange(swapped, true)) swap();
      return cluster.serve(node, call);
    };
  }

  std::optional<ErrorCode> add(const FilterTarget& target) {
    const auto added = cluster.await<KeyResult>(
        [&](auto done) { write_keys<request::Add>(router, target, keys, {}, done); });
    return added.error ? std::optional{added.error->code} : std::nullopt;
  }
  Result<std::vector<filter::Answer>> check(const FilterTarget& target) {
    return cluster.await<Result<std::vector<filter::Answer>>>(
        [&](auto done) { check_keys(router, target, keys, done); });
  }
  Result<bool> expire(const FilterTarget& target) {
    return cluster.await<Result<bool>>([&](auto done) {
      router.catalog().set_expiry(target, {.at = cluster.unix_time() + 1h}, writer(router), done);
    });
  }
  Result<void> drop(const FilterTarget& target) {
    return cluster.await<Result<void>>(
        [&](auto done) { router.catalog().drop(target, writer(router), done); });
  }
  Description describe() {
    return cluster
        .await<Result<Description>>([&](auto done) { router.catalog().describe("f", writer(router), done); })
        .value();
  }

  ScriptedCluster cluster;
  Router& router = cluster.router;
  const std::vector<std::string_view> keys{"a"};

 private:
  std::uint64_t tickets_ = 0;
};

TEST_F(Pinned, AddsAndChecksNeedNoLookup) {
  const FilterId id = swap();
  ASSERT_EQ(add(pinned(id)), std::nullopt);
  cluster.log.clear();
  EXPECT_EQ(add(pinned(id)), std::nullopt);
  EXPECT_EQ(check(pinned(id)).value().at(0), filter::Answer::yes);
  EXPECT_EQ(cluster.log.size(), 2);
}

TEST_F(Pinned, AStaleCacheNeitherRefusesTheNewFilterNorLetsTheOldOnePass) {
  const FilterId old = swap();
  ASSERT_EQ(add(pinned(old)), std::nullopt);
  const FilterId middle = swap();
  EXPECT_EQ(add(pinned(middle)), std::nullopt);
  swap();
  EXPECT_EQ(add(pinned(middle)), ErrorCode::precondition_failed);
  EXPECT_EQ(check(pinned(old)).error().code, ErrorCode::precondition_failed);
  EXPECT_EQ(describe().count, 0);
}

TEST_F(Pinned, AFilterThatIsSwappedInAfterTheLookupIsLeftAlone) {
  swap_before_the_next<request::Add>();
  EXPECT_EQ(add(pinned(swap())), ErrorCode::precondition_failed);
  EXPECT_EQ(describe().count, 0);

  swap_before_the_next<request::SetExpiry>();
  EXPECT_EQ(expire(pinned(swap())).error().code, ErrorCode::precondition_failed);
  EXPECT_FALSE(describe().descriptor.expiry);

  swap_before_the_next<request::Drop>();
  EXPECT_EQ(drop(pinned(swap())).error().code, ErrorCode::precondition_failed);
}

TEST_F(Pinned, APreconditionThatHoldsForBothFiltersOutlastsASwap) {
  swap();
  swap_before_the_next<request::Drop>();
  EXPECT_TRUE(drop({"f", {.must_exist = true}}));
}

TEST_F(Pinned, Version1GetsNoPreconditionAndARaceIsReported) {
  cluster.truth.version = 1;
  cluster.publish();
  const FilterId id = swap();
  EXPECT_EQ(expire(pinned(id + 1)).error().code, ErrorCode::precondition_failed);
  EXPECT_FALSE(describe().descriptor.expiry);
  EXPECT_TRUE(expire(pinned(id)).value());
  swap_before_the_next<request::SetExpiry>();
  EXPECT_TRUE(mentions(expire(pinned(id)).error(), "may have gone to the new filter"));
  for (const auto& sent : cluster.sent<request::SetExpiry>()) {
    EXPECT_FALSE(std::get<request::SetExpiry>(*sent.call.request).only_ids);
  }
}

TEST_F(Pinned, AnExportOfVersion1HasNoTimeAndNeverCountsAsUnchanged) {
  const Settings rolling{.goal = {100, 0.01, true, 2, 1, filter::KindId::rolling, 60}};
  ASSERT_TRUE(cluster.await<Result<Creation>>(
      [&](auto done) { router.catalog().create("f", rolling, writer(router), done); }));
  const auto begin = [&] {
    return cluster
        .await<Result<std::shared_ptr<Export>>>([&](auto done) {
          router.exports().begin("f", filter::FileFormat::bloomery, writer(router), done);
        })
        .value();
  };
  EXPECT_TRUE(begin()->header().exported_at);
  EXPECT_EQ(begin()->revision(), begin()->revision());

  cluster.truth.version = 1;
  cluster.publish();
  cluster.network = [this](NodeId node, const Call& call) {
    Reply reply = cluster.serve(node, call);
    if (auto* measurement = std::get_if<response::Measurement>(&reply.response)) measurement->revision = 0;
    return reply;
  };
  EXPECT_FALSE(begin()->header().exported_at);
  EXPECT_NE(begin()->revision(), begin()->revision());
}

}  // namespace
}  // namespace bloomery::test
