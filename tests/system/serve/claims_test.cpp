#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ServedClaims : public testing::Test {
 protected:
  HttpReply post(std::string_view verb, std::string_view body, const Headers& headers = {}) {
    return server.client().post(fmt::format("/v1/filters/f/{}", verb), body, headers);
  }
  HttpReply post_lines(std::string_view verb, int first, int count) {
    std::string body;
    for (int key = first; key < first + count; ++key) body += fmt::format("{}\n", key);
    return post(verb, body, {{"Content-Type", "text/plain"}});
  }
  void create(std::string_view settings) {
    const HttpReply reply = server.client().put("/v1/filters/f", settings);
    ASSERT_EQ(reply.status, 201) << reply.body;
  }
  static std::string lease_of(const HttpReply& reply) {
    return reply.body.substr(reply.body.size() - 18, 16);
  }

  Serve server{{"--threads", "1", "--max-memory", "128MiB"}};
};

TEST_F(ServedClaims, EveryTypeAndLayoutGrantsHoldsAndSees) {
  for (const std::string_view settings :
       {R"({"partitions":3})", R"({"layout":"scattered"})", R"({"type":"set"})", R"({"type":"classic"})",
        R"({"type":"rolling","window_seconds":600})", R"({"type":"counting","layout":"hashes"})",
        R"({"type":"counting","layout":"fingerprints"})", R"({"type":"counting","layout":"counters"})"}) {
    SCOPED_TRACE(settings);
    const HttpReply first =
        post("claim", fmt::format(R"({{"keys":["a","b","a","c"],"create":{}}})", settings));
    EXPECT_THAT(first.body, StartsWith(R"({"claims":["granted","granted","held","granted"],"lease":")"));
    EXPECT_EQ(post("check", R"({"keys":["a","b"]})").body, R"({"present":[false,false]})");
    EXPECT_EQ(post("add", R"({"key":"a"})").body, R"({"added":true})");
    EXPECT_EQ(post("release", fmt::format(R"({{"key":"b","lease":"{}"}})", lease_of(first))).status, 204);
    EXPECT_EQ(post("release?lease=0123456789ABCDEF", R"({"key":"c"})").status, 204);
    EXPECT_THAT(post("claim", R"({"keys":["a","b","c"]})").body, HasSubstr(R"(["seen","granted","held"])"));
    EXPECT_EQ(post("claim?lease=" + lease_of(first), R"({"key":"c"})").body,
              fmt::format(R"({{"claims":"granted","lease":"{}"}})", lease_of(first)));
    server.client().del("/v1/filters/f");
  }
  EXPECT_THAT(server.client().get("/metrics").body,
              HasSubstr("bloomery_keys_total{operation=\"claim\",answer=\"seen\"} 8\n"));
}

TEST_F(ServedClaims, AClaimOutlastsAKillAndAShortOneLapses) {
  create("{}");
  const Headers once{{"Idempotency-Key", "k"}};
  const std::string body = R"({"keys":["a"],"lease_seconds":3600})";
  const std::string first = post("claim", body, once).body;
  EXPECT_THAT(post("claim", R"({"keys":["b"],"lease_seconds":1,"lease":null})").body, HasSubstr("granted"));
  server.restart();
  EXPECT_TRUE(wait_until([&] { return post("claim", R"({"key":"b"})").body.find("granted") != body.npos; }));
  EXPECT_THAT(post("claim", body).body, HasSubstr("held"));
  EXPECT_EQ(post("claim", body, once).body, first);
}

TEST_F(ServedClaims, ARepeatedAddLeavesTheClaimOnAKeyThatWasRemovedSince) {
  create(R"({"type":"set"})");
  const std::string key = R"({"key":"a"})";
  post("add", key, {{"Idempotency-Key", "k"}});
  post("remove", key);
  EXPECT_THAT(post("claim?lease_seconds=3600", key).body, HasSubstr("granted"));
  post("add", key, {{"Idempotency-Key", "k"}});
  EXPECT_THAT(post("claim", key).body, HasSubstr("held"));
}

TEST_F(ServedClaims, AFullNodeRefusesNewClaimsButRenewsAndAdds) {
  create(R"({"type":"set","partitions":1})");
  const std::string claim = "claim?lease=00000000000000aa&lease_seconds=3600";
  EXPECT_EQ(post_lines(claim, 0, 100'000).status, 413);
  int claimed = 0;
  while (claimed < 100'000 && post_lines(claim, claimed, 5000).status == 200) claimed += 5000;
  const HttpReply refused = post_lines(claim, claimed, 5000);
  EXPECT_EQ(refused.status, 429);
  EXPECT_THAT(refused.body,
              testing::AllOf(HasSubstr("--max-memory has room for"), Not(HasSubstr("granted"))));

  EXPECT_EQ(post_lines(claim, 0, claimed).status, 200);
  EXPECT_EQ(post_lines("add", 0, claimed).status, 200);
  EXPECT_EQ(post_lines(claim, claimed, 5000).status, 200);
}

TEST_F(ServedClaims, BadInputIsRefusedAndClaimsNothing) {
  create("{}");
  const std::vector<std::array<std::string_view, 3>> verb_body_cause{
      {"claim", R"({"key":"a","lease_seconds":0})", "from 1 to 86400"},
      {"claim", R"({"key":"a","lease_seconds":0.5})", "from 1 to 86400"},
      {"claim?lease_seconds=86401", R"({"key":"a"})", "from 1 to 86400"},
      {"claim?lease_seconds=5", R"({"key":"a","lease_seconds":5})", "both give lease_seconds"},
      {"claim", R"({"lease_seconds":5,"key":"a","lease_seconds":5})", "gives lease_seconds twice"},
      {"claim", R"({"lease":"mine","key":"a"})", "16 hex digits"},
      {"claim", R"({"lease":["0123456789abcdef"],"key":"a"})", "16 hex digits"},
      {"claim?lease=0000000000000000", R"({"key":"a"})", "16 hex digits"},
      {"release", R"({"key":"a"})", "needs the lease"},
      {"release", R"({"key":"a","lease":"0123456789abcdef","lease_seconds":5})", "only a claim takes"},
      {"release", R"({"key":"a","lease":"0123456789abcdef","create":{}})", "only an add or a claim"},
      {"add", R"({"key":"a","lease":"0123456789abcdef"})", "only a claim or a release"}};
  for (const auto& [verb, body, cause] : verb_body_cause) {
    const HttpReply reply = post(verb, body);
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_THAT(reply.body, HasSubstr(std::string{cause}));
  }
  EXPECT_THAT(post("claim", R"({"key":"a"})").body, HasSubstr("granted"));
}

}  // namespace
}  // namespace bloomery::test
