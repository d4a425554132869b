// A kind that version 1 lacks reaches no member and no router of that version (R21).

#include <sstream>

#include "common/filter/include/bloomery/filter.hpp"
#include "router/http/json/settings.hpp"
#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

using filter::KindId;

class HalfUpgraded : public ::testing::Test {
 protected:
  HalfUpgraded() {
    cluster.truth.version = cluster.truth.members[1].version = cluster.truth.members[2].version = 1;
    cluster.publish();
  }

  void finish_upgrade() {
    cluster.truth.version = cluster.truth.members[1].version = cluster.truth.members[2].version = 2;
    cluster.publish();
  }

  Result<Creation> create(const std::string& name, std::string_view settings) {
    return cluster.await<Result<Creation>>([&](auto done) {
      router.catalog().create(name, api::parse_settings(settings).value(), writer(router), done);
    });
  }

  ScriptedCluster cluster;
  Router& router = cluster.router;
};

TEST_F(HalfUpgraded, ACreateOfANewKindNamesTheOldNodesAndSendsNothing) {
  cluster.log.clear();
  for (const char* settings :
       {R"({"type":"set"})", R"({"type":"counting","layout":"hashes"})",
        R"({"type":"counting","layout":"fingerprints"})", R"({"type":"counting","grow":true})"}) {
    const Result<Creation> made = create("f", settings);
    ASSERT_FALSE(made) << settings;
    EXPECT_EQ(made.error().code, ErrorCode::incompatible) << settings;
    EXPECT_TRUE(mentions(made.error(), "upgrade n2, n3")) << settings;
  }
  EXPECT_TRUE(cluster.sent<request::Create>().empty());
}

TEST_F(HalfUpgraded, ABloomFilterIsScatteredUntilTheLastNodeIsNew) {
  const auto layout_of = [this](const std::string& name, std::string_view settings) {
    return name_of(create(name, settings).value().description.descriptor.goal.kind().layout());
  };
  constexpr std::string_view rolling = R"({"type":"rolling","window_seconds":60})";
  EXPECT_EQ(layout_of("early", "{}"), "scattered");
  EXPECT_EQ(layout_of("early rolling", rolling), "scattered");
  finish_upgrade();
  EXPECT_EQ(layout_of("early", "{}"), "scattered");
  EXPECT_EQ(layout_of("late", "{}"), "ordered");
  EXPECT_EQ(layout_of("late rolling", rolling), "ordered");
}

TEST_F(HalfUpgraded, AnImportOfANewKindNamesTheOldNodesAndSendsNothing) {
  std::ostringstream out;
  filter::Filter{{.type = filter::Type::set}}.write(out);
  const std::string file = out.str();
  const std::shared_ptr<Import> import = router.imports().begin("f", {}, writer(router));
  const auto written = cluster.await<Result<void>>([&](auto done) { import->write(file, done); });
  ASSERT_FALSE(written);
  EXPECT_TRUE(mentions(written.error(), "upgrade n2, n3"));
  EXPECT_TRUE(cluster.sent<request::BeginImport>().empty());
}

TEST_F(HalfUpgraded, ACountingFilterGetsCountersAndTheSameCreateMatchesItAfterwards) {
  // So large that the two layouts plan other numbers of partitions.
  const char* settings = R"({"type":"counting","capacity":6e6})";
  const filter::Goal before = create("old", settings).value().description.descriptor.goal;
  EXPECT_EQ(before.kind_id, KindId::counters);
  EXPECT_FALSE(before.grow);
  EXPECT_FALSE(create("old", settings).value().created);

  finish_upgrade();
  EXPECT_FALSE(create("old", settings).value().created);
  const filter::Goal after = create("new", settings).value().description.descriptor.goal;
  EXPECT_EQ(after.kind_id, KindId::counted_hashes);
  EXPECT_TRUE(after.grow);
  EXPECT_NE(after.partitions, before.partitions);
}

TEST_F(HalfUpgraded, AnOldRouterIsToldToUpgradeInPlaceOfANewKind) {
  const Descriptor bloom = create("b", "").value().description.descriptor;
  finish_upgrade();
  const Descriptor set = create("s", R"({"type":"set"})").value().description.descriptor;
  const auto as_heard = [](ProtocolVersion version, const Response& response) {
    return decode_reply(encode_reply(version, {.response = response}).value()).value().response;
  };
  EXPECT_TRUE(std::holds_alternative<response::Filters>(as_heard(1, response::Filters{{bloom}})));
  EXPECT_TRUE(std::holds_alternative<response::Filters>(as_heard(2, response::Filters{{bloom, set}})));
  for (const Response& response :
       {Response{response::Filters{{bloom, set}}}, Response{response::Created{set}}})
    EXPECT_TRUE(mentions(std::get<Error>(as_heard(1, response)), "upgrade the router"));

  // It would not mirror its adds, or would answer from a filter that is still filling.
  Descriptor filling = bloom;
  filling.filling = true;
  for (const Response& response :
       {Response{response::Filters{{filling}}}, Response{response::Answers{.rebuild = 9}}}) {
    EXPECT_TRUE(mentions(std::get<Error>(as_heard(1, response)), "has been rebuilt or is being loaded"));
    EXPECT_EQ(as_heard(2, response).index(), response.index());
  }
}

}  // namespace
}  // namespace bloomery::test
