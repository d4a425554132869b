#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "common/cluster/etcd/plans.hpp"
#include "common/cluster/etcd/view_builder.hpp"
#include "common/cluster/health.hpp"

namespace bloomery::etcd {
namespace {

const std::map<std::string, std::string> format_1{
    {"settings", R"({"format":1,"replicas":1,"shards":2})"},
    {"founding",
     R"({"format":1,"founders":["000000000000000a"],"id":"f00000000000000c","restored_at_ms":5})"},
    {"first-placement", R"({"format":1,"shards":[["000000000000000a"],["000000000000000a"]]})"},
    {"members/000000000000000b",
     R"({"address":"h:1","draining":true,"format":1,"id":"000000000000000b","name":"n","zone":"z"})"},
    {"present/000000000000000b",
     R"({"address":"h:1","cluster":"f00000000000000c","draining":true,"format":1,"id":"000000000000000b",)"
     R"("name":"n","zone":"z"})"},
    {"removed/000000000000000a", R"({"format":1,"name":"n"})"},
    {"shards/0001",
     R"({"epoch":3,"format":1,"in_sync":["000000000000000b"],"leader":"000000000000000b","version":4})"},
};
constexpr ClusterId cluster = 0xf00000000000000c;
const Member node{0xb, "n", "h:1", "z", true, 1};
const ShardRecord record{4, 3, 0xb, {0xb}};

Contents fixture(Revision revision = 10) {
  Contents contents{.revision = revision};
  for (const auto& [key, value] : format_1) contents.apply({key, value, 2});
  return contents;
}

// As the first release reads it.
std::string without_additions(const std::string& announcement) {
  nlohmann::json value = nlohmann::json::parse(announcement);
  for (const char* added : {"version", "history"}) value.erase(added);
  return value.dump();
}

TEST(EtcdFormat, TheRecordsOfAFirstReleaseClusterAreReadAsVersion1) {
  Contents contents;
  std::ifstream lines{BLOOMERY_FIXTURES "/etcd-1"};
  for (std::string key, value; lines >> key >> value;) contents.apply({key, value, 1});
  const ClusterView view = ViewBuilder{}.update(contents);
  EXPECT_FALSE(view.store_lost);
  EXPECT_EQ(view.id, 0xc1b24bcb6d2e9cb5);
  EXPECT_EQ(view.version, 1U);
  EXPECT_TRUE(healthy(view));
  ASSERT_EQ(view.members.size(), 4U);
  EXPECT_EQ(view.members[3], (Member{0xe4acc26f67267811, "n4", "127.0.0.1:23824", "z4", true, 1}));
  EXPECT_EQ(view.records.at(3).version, 7U);
  EXPECT_EQ(contents.removed.at(0x4e4562dcdd66bd62).value.name, "n5");
  EXPECT_FALSE(plan_history(contents, {}));
}

TEST(EtcdFormat, AnEtcdThatIsTooOldIsNamed) {
  const auto check = [](const std::string& version) {
    return check_version_reply(R"({"etcdserver":")" + version + R"(","etcdcluster":"3.4.0"})");
  };
  for (const char* good : {"3.4.23", "3.4.100", "3.5.7", "3.6.0-rc.1", "4.0.0"})
    EXPECT_TRUE(check(good)) << good;
  for (const char* old : {"3.3.25", "3.4.16", "3.5.0", "3.5.6"}) {
    EXPECT_EQ(check(old).error().code, ErrorCode::incompatible);
    EXPECT_NE(check(old).error().message.find(old), std::string::npos);
  }
  EXPECT_EQ(check("3").error().code, ErrorCode::unavailable);
}

TEST(EtcdFormat, Format1IsReadAndWritten) {
  const ClusterView expected{.id = cluster,
                             .shards = 2,
                             .replicas = 1,
                             .founders = {0xa},
                             .members = {node},
                             .alive = {0xb},
                             .records = {{0, 0, 0xa, {0xa}}, record},
                             .target = {{0xb}, {0xb}},
                             .present = {node},
                             .cluster_of = {{0xb, cluster}},
                             .version = 1};
  EXPECT_EQ(ViewBuilder{}.update(fixture()), expected);

  const std::map<std::string, std::string> written{
      {keys::settings, encode(Settings{1, 2})},
      {keys::founding, encode(Founding{cluster, {0xa}, 5})},
      {keys::first_placement, encode(FirstPlacement{{{0xa}, {0xa}}})},
      {keys::member(0xb), encode(node)},
      {keys::present(0xb), without_additions(encode(Announcement{node, cluster}))},
      {keys::removed(0xa), encode(Tombstone{"n"})},
      {keys::shard(1), encode(record)}};
  EXPECT_EQ(written, format_1);
}

TEST(EtcdFormat, AValueThatCannotBeReadIsNamedUntilItIsMended) {
  for (const auto& [key, good] : format_1) {
    for (const char* bad : {"", "[]", R"({"format":1})", R"({"format":-1})", R"({"format":2})"}) {
      Contents contents = fixture();
      contents.apply({key, bad});
      ASSERT_FALSE(contents.readable()) << key << bad;
      EXPECT_NE(contents.readable().error().message.find(key), std::string::npos);
      contents.apply({key, good});
      EXPECT_TRUE(contents.readable());
    }
  }
}

TEST(EtcdFormat, EachSignOfARollbackHoldsUntilARestore) {
  const auto changed = [](const KeyValue& change) {
    Contents contents = fixture();
    contents.apply(change);
    return contents;
  };
  for (const Contents& earlier : {fixture(9), changed({.key = keys::shard(1), .deleted = true}),
                                  changed({keys::shard(1), encode(ShardRecord{3, 3, 0xb, {0xb}})}),
                                  changed({keys::settings, format_1.at("settings"), 1}),
                                  changed({keys::founding, encode(Founding{cluster, {0xa}, 0})})}) {
    ViewBuilder builder;
    builder.update(fixture());
    EXPECT_TRUE(builder.update(earlier).store_lost);
    EXPECT_TRUE(builder.update(fixture(11)).store_lost);
    EXPECT_FALSE(builder.update(changed({keys::founding, encode(Founding{cluster, {0xa}, 6})})).store_lost);
  }
}

TEST(EtcdFormat, DataThatWasOnlyMisplacedIsTrustedWhenItComesBack) {
  ViewBuilder builder;
  builder.update(fixture());
  EXPECT_TRUE(builder.update({}).store_lost);
  EXPECT_FALSE(builder.update(fixture()).store_lost);
}

TEST(EtcdFormat, RepliesThatReportAnEndAreNotTakenForNews) {
  EXPECT_EQ(parse_lease_reply(R"({"result":{"header":{},"ID":"7"}})").value(), 0);
  EXPECT_FALSE(parse_lease_reply(R"({"error":{"grpc_code":14,"message":"no leader"}})"));
  EXPECT_FALSE(parse_watch_line("/", R"({"result":{"canceled":true,"compact_revision":"9"}})"));
  EXPECT_FALSE(parse_transaction_reply("/", "{}"));
  EXPECT_EQ(error_message(R"({"error":{"message":"no leader"}})"), R"("no leader")");
  EXPECT_EQ(error_message("Not Found\n"), R"("Not Found\n")");
}

TEST(EtcdOptions, AreTakenAsPeopleTypeThem) {
  EXPECT_EQ(parse_urls({"HTTP://a:1/, b:2,", "http://[::1]\r"}).value().addresses,
            (std::vector<Address>{{"a", 1}, {"b", 2}, {"::1", 2379}}));
  for (const char* bad :
       {"", "https://a:1,http://b:1", "ftp://a", "http://a:0", "a:70000", "a:1/v3", "http://", "u:p@a"}) {
    EXPECT_FALSE(parse_urls({bad})) << bad;
  }
  EXPECT_TRUE(parse_urls({"HTTPS://a", "https://b"}).value().https);
  EXPECT_FALSE(tls_towards(parse_urls({"a"}).value(), {.tls = TlsContext::client({}).value()}));
  EXPECT_EQ(key_prefix("eu-1").value(), "/bloomery/eu-1/");
  for (const char* bad : {"", "a/b", "a b"}) EXPECT_FALSE(key_prefix(bad)) << bad;
}

}  // namespace
}  // namespace bloomery::etcd
