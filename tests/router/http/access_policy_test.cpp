#include "router/http/access_policy.hpp"

#include <gtest/gtest.h>

namespace bloomery {
namespace {

using Headers = std::vector<http::Header>;

Secret one(const std::string& value) { return Secret{std::vector{value}}; }

std::string outcome(const api::AccessPolicy& policy, const Headers& headers, Rights needed = Rights::write) {
  const auto checked =
      policy.token_in({.method = "GET", .headers = headers}, needed).and_then([&](std::string_view token) {
        return policy.tokens.anonymous() ? Result<void>{}
                                         : FlagTokenMatcher{policy.tokens}.access_of(token).allow(needed);
      });
  return checked ? "served" : checked.error().code == ErrorCode::unauthorized ? "401" : "403";
}

TEST(AccessPolicy, OnlyAWholeTokenCounts) {
  const api::AccessPolicy policy{.tokens = {one("Secret"), one("reader")}};
  for (const auto* given : {"Bearer Secret", "bearer   Secret", "BEARER Secret"}) {
    EXPECT_EQ(outcome(policy, {{"authorization", given}}), "served") << given;
  }
  for (const auto* given :
       {"", "Bearer", "Bearer ", "Secret", "Basic Secret", "Bearer Secre", "Bearer secret", "Bearer Secrets",
        "Bearer SecretSecret", "Bearer Secret reader"}) {
    EXPECT_EQ(outcome(policy, {{"Authorization", given}}, Rights::check), "401") << given;
  }
}

TEST(AccessPolicy, ATokenThatIsNotSetIsNotTheEmptyOne) {
  const api::AccessPolicy read_only{.tokens = {.read = one("reader")}};
  EXPECT_EQ(outcome(read_only, {{"Authorization", "Bearer "}}), "401");
  EXPECT_EQ(outcome(read_only, {{"Authorization", "Bearer reader"}}), "403");
  EXPECT_EQ(outcome({.tokens = {.full = one("all")}}, {{"Authorization", "Bearer "}}, Rights::check), "401");
}

TEST(AccessPolicy, OnlyTheServersOwnPagesAreServed) {
  const api::AccessPolicy policy{.allow_anonymous = true};
  const std::vector<std::pair<Headers, std::string>> cases{
      {{{"Host", "localhost:8000"}, {"Origin", "http://LOCALHOST:8000"}}, "served"},
      {{{"Host", "bloom.example"}, {"Origin", "https://bloom.example"}}, "served"},
      {{{"Host", "router:7600"}, {"Origin", "https://bloom.example"}, {"Sec-Fetch-Site", "same-origin"}},
       "served"},
      {{{"Host", "localhost:7600"}, {"Sec-Fetch-Site", "none"}}, "served"},
      {{{"Host", "localhost:7600"}, {"Origin", "http://localhost:3000"}}, "403"},
      {{{"Host", "localhost"}, {"Origin", "http://localhost.other.example"}}, "403"},
      {{{"Host", "null"}, {"Origin", "null"}}, "403"},
      {{{"Origin", "http://"}}, "403"},
      {{{"Host", "localhost:7600"}, {"Sec-Fetch-Site", "same-site"}}, "403"},
      {{{"Host", "localhost:7600"}, {"Sec-Fetch-Site", "cross-site"}}, "403"},
  };
  for (const auto& [headers, expected] : cases) {
    for (const Rights needed : {Rights::none, Rights::write}) {
      EXPECT_EQ(outcome(policy, headers, needed), expected) << headers.back().value;
    }
  }
}

TEST(AccessPolicy, ALinkFromElsewhereOpensTheConsoleButNoFrameAndNoData) {
  const Headers link{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Dest", "document"}};
  EXPECT_EQ(outcome({}, link, Rights::none), "served");
  EXPECT_EQ(outcome({}, link, Rights::check), "403");
  EXPECT_EQ(outcome({}, {link[0], {"Sec-Fetch-Dest", "iframe"}}, Rights::none), "403");
}

TEST(AccessPolicy, WithoutATokenOnlyNamesThatNoOneCanRepointAreAnswered) {
  for (const auto* host :
       {"localhost", "LocalHost.:7600", "app.localhost:1", "127.0.0.1:7600", "[::1]:7600"}) {
    EXPECT_EQ(outcome({}, {{"Host", host}}), "served") << host;
  }
  for (const auto* host : {"other.example:7600", "localhost.example", "127.0.0.1.example", "notlocalhost"}) {
    const Headers headers{{"Host", host}, {"Sec-Fetch-Site", "same-origin"}, {"Authorization", "Bearer t"}};
    EXPECT_EQ(outcome({}, headers, Rights::none), "403") << host;
    EXPECT_EQ(outcome({.allowed_hosts = {"router"}, .allow_anonymous = true}, headers), "403");
    EXPECT_EQ(outcome({.allowed_hosts = {"router", host}}, headers), "served");
    EXPECT_EQ(outcome({.allow_anonymous = true}, headers), "served");
    EXPECT_EQ(outcome({.tokens = {one("t")}}, headers), "served");
  }
}

}  // namespace
}  // namespace bloomery
