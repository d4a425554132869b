#include "router/service/tokens/quota_ledger.hpp"
#include "tests/system/tokens/shared_server.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class TokenQuota : public SharedServer {
 protected:
  static constexpr int max_bytes = 1'000'000;

  // A new connection each time, so that all loops take part.
  HttpClient shop() { return http(shop_); }
  int used() { return Json::parse(http().get("/v1/tokens").body).at("tokens").at(0).at("used_bytes"); }

  std::string shop_ = token("shop", R"({"can":["check","write"],"prefixes":["shop:"],"max_bytes":1e6})");
};

MATCHER(IsOverQuota, "") {
  *result_listener << arg.body.substr(0, 200);
  return arg.status == 507 && arg.body.find("over_quota") != std::string::npos;
}

TEST_F(TokenQuota, CreatesStopAtItAndGoOnOnceThereIsRoom) {
  ASSERT_EQ(http().put("/v1/filters/bank:large", R"({"capacity":1e7})").status, 201);
  const int each = Json::parse(shop().put("/v1/filters/shop:0", "").body).at("bytes");
  int made = 1;
  while (made < 20 && shop().put("/v1/filters/shop:" + std::to_string(made), "").status == 201) ++made;
  EXPECT_EQ(made, max_bytes / each);
  EXPECT_EQ(used(), made * each);

  EXPECT_THAT(shop().put("/v1/filters/shop:more", ""), IsOverQuota());
  EXPECT_THAT(shop().post("/v1/filters/shop:more/add", R"({"keys":["k"],"create":{}})"), IsOverQuota());
  EXPECT_THAT(resp(shop_)("BF.INSERT shop:more CAPACITY 1000000 ITEMS k"), testing::StartsWith("-OOM"));
  EXPECT_EQ(shop().put("/v1/filters/shop:0", "").status, 200);
  EXPECT_EQ(shop().post("/v1/filters/shop:0/add", R"({"keys":["k"]})").body, R"({"added":[true]})");

  ASSERT_EQ(shop().del("/v1/filters/shop:1").status, 204);
  EXPECT_TRUE(wait_until([&] { return shop().put("/v1/filters/shop:more", "").status == 201; }));
}

TEST_F(TokenQuota, GrowthStopsAtItAndLosesNoKey) {
  for (const char* settings :
       {R"({"capacity":1000})", R"({"capacity":4000,"partitions":4})", R"({"type":"set"})"}) {
    ASSERT_TRUE(wait_until([&] { return shop().put("/v1/filters/shop:f", settings).status == 201; }));
    HttpReply reply{200};
    int sent = 0;
    for (; reply.status == 200 && sent < 2'000'000; sent += 20'000)
      reply = shop().post("/v1/filters/shop:f/add", key_lines(sent, sent + 20'000), as_lines);
    ASSERT_THAT(reply, IsOverQuota()) << settings;
    EXPECT_LE(used(),
              std::string{settings}.find("partitions") == std::string::npos ? max_bytes : 2 * max_bytes)
        << settings;
    EXPECT_THAT(shop().post("/v1/filters/shop:f/check", key_lines(0, sent - 20'000), as_lines).body,
                testing::Not(HasSubstr("false")));
    ASSERT_EQ(shop().del("/v1/filters/shop:f").status, 204);
  }
}

TEST_F(TokenQuota, ItOutlastsARestartAndCanBeRaised) {
  ASSERT_EQ(http().put("/v1/filters/shop:large", R"({"capacity":1e6})").status, 201);
  ASSERT_EQ(http().put("/v1/filters/shop:f", R"({"capacity":100})").status, 201);
  server_.serve.restart();
  const auto add = [&] { return shop().post("/v1/filters/shop:f/add", key_lines(0, 1000), as_lines); };
  EXPECT_THAT(shop().put("/v1/filters/shop:g", R"({"capacity":100})"), IsOverQuota());
  EXPECT_THAT(add(), IsOverQuota());
  HttpClient client = shop();
  const Json many{{"requests", {{{"filter", "shop:f"}, {"keys", split(key_lines(0, 1000))}}}}};
  for (int time = 0; time < 2; ++time)
    EXPECT_THAT(client.post("/v1/add", many.dump()).body, HasSubstr("over_quota"));
  ASSERT_EQ(http().request("PATCH", "/v1/tokens/shop", R"({"max_bytes":1e7})").status, 200);
  EXPECT_TRUE(wait_until([&] { return add().status == 200; }));
}

TEST_F(TokenQuota, NoOtherWayLeadsPastIt) {
  ASSERT_EQ(http().put("/v1/filters/empty", R"({"capacity":1e6})").status, 201);
  ASSERT_EQ(http().put("/v1/filters/small", "").status, 201);
  ASSERT_EQ(http().put("/v1/filters/shop:grown", R"({"capacity":1000})").status, 201);
  ASSERT_EQ(http().put("/v1/filters/shop:twin", R"({"like":"shop:grown"})").status, 201);
  ASSERT_EQ(http().post("/v1/filters/shop:grown/add", key_lines(0, 200'000), as_lines).status, 200);
  ASSERT_EQ(
      http().put("/v1/filters/shop:week", R"({"type":"rolling","window_seconds":600,"capacity":100})").status,
      201);
  ASSERT_EQ(http().del("/v1/tokens/shop").status, 204);
  const int taken = Json::parse(http().get("/v1/usage?prefix=shop:").body).at("bytes");
  shop_ =
      token("shop", Json{{"can", {"write"}}, {"prefixes", {"shop:"}}, {"max_bytes", taken + 100'000}}.dump());

  for (const std::string source : {"empty", "small", "shop:grown"}) {
    const std::string file = http().get("/v1/filters/" + source + "/export").body;
    EXPECT_THAT(shop().put("/v1/filters/shop:copy/import", file), IsOverQuota()) << source;
    const std::string stream = Json{{"name", "shop:copy"}, {"bytes", file.size()}}.dump() + '\n' + file;
    EXPECT_THAT(shop().post("/v1/import", stream).body, HasSubstr("over_quota")) << source;
  }
  const std::string dump = resp(admin_token)("BF.SCANDUMP empty 0");
  const std::size_t chunk = dump.find('\n', dump.find('$')) + 1;
  EXPECT_THAT(
      resp(shop_).call({"BF.LOADCHUNK", "shop:copy", "1", dump.substr(chunk, dump.size() - chunk - 2)}),
      testing::StartsWith("-OOM"));
  EXPECT_THAT(shop().post("/v1/filters/shop:twin/merge", R"({"from":"shop:grown"})"), IsOverQuota());
  EXPECT_THAT(shop().request("PATCH", "/v1/filters/shop:week", R"({"capacity":1e6})"), IsOverQuota());
  EXPECT_THAT(shop().post("/v1/filters/shop:twin/rebuilds", R"({"capacity":1e6})"), IsOverQuota());
  EXPECT_EQ(used(), taken);

  // A successor has no name under the prefix, and counts all the same.
  ASSERT_EQ(shop().post("/v1/filters/shop:twin/rebuilds", R"({"capacity":5e4})").status, 201);
  EXPECT_THAT(shop().post("/v1/filters/shop:grown/rebuilds", R"({"capacity":5e4})"), IsOverQuota());
}

TEST(QuotaLedger, GivesLittleOnTrustAndCountsWhatAMeasurementMayHaveMissed) {
  using enum QuotaLedger::Verdict;
  QuotaLedger ledger{64'000};
  const Instant start{1h};
  EXPECT_EQ(ledger.hold(1, start, start), measure_first);
  ASSERT_TRUE(ledger.begin_measurement(start));
  EXPECT_FALSE(ledger.begin_measurement(start));
  ledger.end_measurement(std::nullopt, start);
  EXPECT_EQ(ledger.hold(1, start, start), unknown);
  ASSERT_TRUE(ledger.begin_measurement(start));
  ledger.end_measurement(0, start + 1ms);
  const Instant now = start + 2ms;
  EXPECT_EQ(ledger.hold(1000, now, now), held);
  EXPECT_EQ(ledger.hold(1, now, now), measure_first);

  ASSERT_TRUE(ledger.begin_measurement(now));
  ledger.charge(500);
  ledger.end_measurement(60'000, now + 1ms);
  EXPECT_EQ(ledger.used(), 61'500U);
  EXPECT_EQ(ledger.hold(2501, now, now + 1ms), refused);
  EXPECT_EQ(ledger.hold(2500, now, now + 1ms), held);
  ledger.release(2500);
  EXPECT_EQ(ledger.used(), 61'500U);
  EXPECT_FALSE(ledger.is_stale(now + 1s));
  EXPECT_TRUE(ledger.is_stale(now + 2s));
}

}  // namespace
}  // namespace bloomery::test
