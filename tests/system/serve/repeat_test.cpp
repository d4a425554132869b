#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string keys_from(int first, int count) {
  std::string body = R"({"keys":[)";
  for (int key = first; key < first + count; ++key) body += fmt::format("{},", key);
  body.back() = ']';
  return body + '}';
}

class RepeatedAdd : public testing::Test {
 protected:
  std::string succeed(std::string_view method, const std::string& path, std::string_view body = "",
                      const Headers& headers = {}) {
    const HttpReply reply = server.client().request(method, "/v1/filters/" + path, body, headers);
    EXPECT_EQ(reply.status / 100, 2) << method << ' ' << path << ": " << reply.body.substr(0, 300);
    return reply.body;
  }

  std::string add() { return succeed("POST", "f/add", keys, {{"Idempotency-Key", "k"}}); }
  std::string check() { return succeed("POST", "f/check", keys); }

  const std::string keys = keys_from(0, 50);
  Serve server{{"--threads", "1", "--max-memory", "128MiB"}};
};

TEST_F(RepeatedAdd, LeavesItsKeysPresentAfterARollingFiltersWindow) {
  succeed("PUT", "f", R"({"type":"rolling","window_seconds":2,"error_rate":1e-6,"partitions":3})");
  const std::string first = add();
  ASSERT_TRUE(wait_until([&] { return check().find("true") == std::string::npos; }));
  EXPECT_EQ(add(), first);
  EXPECT_THAT(check(), Not(HasSubstr("false")));
}

TEST_F(RepeatedAdd, LeavesItsKeysPresentInWhicheverFilterHasTheNameNow) {
  const std::string settings = R"({"type":"counting","capacity":1000,"error_rate":1e-6,"seed":1})";
  succeed("PUT", "f", settings);
  const std::string empty = succeed("GET", "f/export");
  const std::string first = add();
  const auto expect_added_anew = [&] {
    ASSERT_THAT(check(), Not(HasSubstr("true")));
    EXPECT_EQ(add(), first);
    EXPECT_THAT(check(), Not(HasSubstr("false")));
  };

  succeed("DELETE", "f");
  succeed("PUT", "f", settings);
  expect_added_anew();

  succeed("PUT", "f/import?overwrite=true", empty);
  expect_added_anew();

  succeed("PUT", "next", settings);
  succeed("POST", "f/replace", R"({"from":"next","allow_shrink":true})");
  expect_added_anew();

  succeed("PUT", "other", settings);
  succeed("POST", "other/add", keys_from(100, 5));
  succeed("POST", "f/merge", R"({"from":"other"})");
  EXPECT_EQ(add(), first);
  EXPECT_THAT(check(), Not(HasSubstr("false")));
  succeed("POST", "f/remove", keys);
  EXPECT_THAT(check(), Not(HasSubstr("true"))) << "a repeat was counted";
}

}  // namespace
}  // namespace bloomery::test
