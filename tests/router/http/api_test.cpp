#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using Json = nlohmann::json;

const Headers as_text{{"Content-Type", "text/plain"}};

Json json_of(const HttpReply& reply) { return Json::parse(reply.body); }

std::string code_of(const HttpReply& reply) {
  return fmt::format("{} {}", reply.status, json_of(reply).value("/error/code"_json_pointer, "no error"));
}

std::string numbered_lines(int count) {
  std::string lines;
  for (int number = 0; number < count; ++number) lines += fmt::format("{}\n", number);
  return lines;
}

TEST(HttpApi, AFilterIsMadeFilledAskedAndDropped) {
  const Serve serve;
  HttpClient client = serve.client();
  const std::string filter = "/v1/filters/caf%C3%A9%2Fusers";
  const std::string settings = R"({"capacity":1e3,"error_rate":1e-6})";

  HttpReply created = client.put(filter, settings);
  ASSERT_EQ(created.status, 201) << created.body;
  EXPECT_EQ(json_of(created)["name"], "café/users");
  EXPECT_EQ(json_of(created)["bytes"],
            json_of(client.get("/v1/plan?capacity=1000&error_rate=1e-6"))["bytes"]);
  EXPECT_EQ(client.put(filter, settings).status, 200);
  EXPECT_EQ(code_of(client.put(filter, "{}")), "409 filter_exists");

  EXPECT_EQ(client.post(filter + "/add", R"({"keys":["a b",42,"a b",""]})").body,
            R"({"added":[true,true,false,true]})");
  EXPECT_EQ(client.post(filter + "/check", "42\r\nother\r\n", as_text).body, R"({"present":[true,false]})");
  EXPECT_EQ(client.post(filter + "/check?encoding=hex", R"({"key":"612062"})").body, R"({"present":true})");
  EXPECT_EQ(client.get(filter + "/check?key=a+b").body, R"({"present":true})");
  EXPECT_EQ(client.post(filter + "/check", R"({"keys":[]})").body, R"({"present":[]})");
  EXPECT_EQ(client.post(filter + "/add", "", as_text).body, R"({"added":[]})");
  EXPECT_EQ(json_of(client.get(filter))["count"], 3);

  EXPECT_EQ(code_of(client.request("DELETE", filter, "", {{"If-Match", "\"other\""}})),
            "412 precondition_failed");
  EXPECT_EQ(client.request("DELETE", filter, "", {{"If-Match", created.headers["etag"]}}).status, 204);
  EXPECT_EQ(code_of(client.get(filter + "/check?key=42")), "404 filter_not_found");
  EXPECT_EQ(code_of(client.post(filter + "/check", R"({"keys":[]})")), "404 filter_not_found");
  EXPECT_EQ(code_of(client.post(filter + "/add", R"({"key":1})")), "404 filter_not_found");
}

TEST(HttpApi, KeysAreCountedInEveryFormAndInTheirOrder) {
  const Serve serve;
  HttpClient client = serve.client();
  const std::string filter = "/v1/filters/c";
  ASSERT_EQ(client.put(filter, R"({"type":"counting","error_rate":1e-9,"partitions":7})").status, 201);
  for (const int keys : {300, 200, 100})
    ASSERT_EQ(client.post(filter + "/add", numbered_lines(keys), as_text).status, 200);
  ASSERT_EQ(client.post(filter + "/remove", R"({"key":5})").status, 200);

  std::vector<int> expected(400);
  for (int key = 0; key < 400; ++key) expected[key] = key == 5 ? 2 : 3 - key / 100;
  EXPECT_EQ(json_of(client.post(filter + "/count", numbered_lines(400), as_text))["counts"], Json(expected));
  EXPECT_EQ(client.post(filter + "/count", R"({"keys":[150,"x","150"]})").body, R"({"counts":[2,0,2]})");
  EXPECT_EQ(client.post(filter + "/count?encoding=hex", R"({"key":"37"})").body, R"({"counts":3})");
  EXPECT_EQ(client.get(filter + "/count?key=250").body, R"({"counts":1})");
  EXPECT_EQ(client.post(filter + "/count", R"({"keys":[]})").body, R"({"counts":[]})");
  const std::string metrics = client.get("/metrics").body;
  for (const char* line : {R"(bloomery_keys_total{operation="count",answer="true"} 304)",
                           R"(bloomery_keys_total{operation="count",answer="false"} 101)",
                           R"(bloomery_node_keys_total{operation="count"} 405)"}) {
    EXPECT_NE(metrics.find(line), std::string::npos) << line;
  }

  EXPECT_EQ(code_of(client.get("/v1/filters/b/count?key=a")), "404 filter_not_found");
  ASSERT_EQ(client.put("/v1/filters/b", "{}").status, 201);
  EXPECT_EQ(code_of(client.get("/v1/filters/b/count?key=a")), "409 incompatible");
}

TEST(HttpApi, FiltersAreListedInPagesByName) {
  const Serve serve;
  HttpClient client = serve.client();
  for (const std::string name : {"b3", "a", "b1", "c", "b2"}) {
    ASSERT_EQ(client.put("/v1/filters/" + name, "").status, 201);
  }
  Json first = json_of(client.get("/v1/filters?prefix=b&limit=2"));
  EXPECT_EQ(first["filters"][0]["name"], "b1");
  EXPECT_EQ(first["next"], "b2");
  Json last = json_of(client.get("/v1/filters?prefix=b&limit=1&after=b2"));
  EXPECT_EQ(last["filters"][0]["name"], "b3");
  EXPECT_EQ(last["next"], nullptr);
}

TEST(HttpApi, ABadKeyAtTheEndOfABatchChangesNothing) {
  const Serve serve;
  HttpClient client = serve.client();
  ASSERT_EQ(client.put("/v1/filters/f", "").status, 201);
  EXPECT_EQ(code_of(client.post("/v1/filters/f/add", R"({"keys":["a",null]})")), "400 invalid_request");
  EXPECT_EQ(code_of(client.post("/v1/filters/f/add", "a\n\xff\n", as_text)), "400 invalid_request");
  EXPECT_EQ(code_of(client.post("/v1/filters/f/add", numbered_lines(1'000'001), as_text)), "413 too_large");
  EXPECT_EQ(json_of(client.get("/v1/filters/f"))["count"], 0);
}

TEST(HttpApi, AFilterThatFillsUpSaysWhichKeysItTook) {
  const Serve serve;
  HttpClient client = serve.client();
  ASSERT_EQ(client.put("/v1/filters/f", R"({"capacity":2,"error_rate":1e-9,"grow":false})").status, 201);
  const HttpReply reply = client.post("/v1/filters/f/add", numbered_lines(4), as_text);
  EXPECT_EQ(code_of(reply), "409 filter_full");
  EXPECT_EQ(json_of(reply)["added"].dump(), "[true,true,null,null]");
}

TEST(HttpApi, AWriteThatIsSentAgainGetsItsFirstAnswer) {
  const Serve serve;
  HttpClient client = serve.client();
  const Headers once{{"Idempotency-Key", "k-1"}};
  const auto twice = [&](std::string_view method, std::string_view target, std::string_view body) {
    const HttpReply first = client.request(method, target, body, once);
    const HttpReply second = client.request(method, target, body, once);
    EXPECT_EQ(first.status, second.status) << method;
    return second;
  };
  EXPECT_EQ(twice("PUT", "/v1/filters/f", "").status, 201);
  EXPECT_EQ(twice("POST", "/v1/filters/f/add", R"({"key":"a"})").body, R"({"added":true})");
  EXPECT_EQ(client.post("/v1/filters/f/add", R"({"key":"a"})").body, R"({"added":false})");
  EXPECT_EQ(twice("DELETE", "/v1/filters/f", "").status, 204);
}

}  // namespace
}  // namespace bloomery::test
