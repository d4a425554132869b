// Merges with `add_layers`, as a move from RedisBloom makes them.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

class LayerMerges : public testing::Test {
 protected:
  HttpClient http() { return serve_.client(); }

  void make(const std::string& name, int capacity, bool grow = true) {
    const nlohmann::json settings{{"layout", "redisbloom"}, {"capacity", capacity}, {"grow", grow}};
    ASSERT_EQ(http().put("/v1/filters/" + name, settings.dump()).status, 201);
  }

  // How many of the keys from `first` to `end` got `true`.
  int send(const std::string& path, int first, int end) {
    std::string lines;
    for (int key = first; key < end; ++key) lines += std::to_string(key) + '\n';
    const HttpReply reply = http().post("/v1/filters/" + path, lines, {{"Content-Type", "text/plain"}});
    EXPECT_EQ(reply.status, 200) << reply.body.substr(0, 200);
    return static_cast<int>(std::ranges::count(reply.body, 'u'));
  }

  nlohmann::json merge(const char* body = R"({"from":"old","add_layers":true})") {
    return nlohmann::json::parse(http().post("/v1/filters/new/merge", body).body);
  }

  void expect_true_estimate(const nlohmann::json& filter) {
    const double estimate = filter.at("estimated_error_rate");
    EXPECT_NEAR(send("new/check", 5'000'000, 5'100'000) / 1e5, estimate, estimate / 4 + 0.0005);
  }

  Serve serve_;
};

TEST_F(LayerMerges, UniteLayersThatHaveRoomAndAddNoneForNothing) {
  for (const char* name : {"old", "new"}) {
    make(name, 100);
    send(std::string{name} + "/add", 0, 150);
  }
  send("old/add", 150, 500);
  const nlohmann::json source = nlohmann::json::parse(http().get("/v1/filters/old").body);
  for (int time = 0; time < 2; ++time) {
    const nlohmann::json both = merge();
    EXPECT_EQ(both.at("bytes"), source.at("bytes"));
    EXPECT_EQ(both.at("count"), source.at("count"));
  }
  EXPECT_EQ(send("new/check", 0, 500), 500);
}

TEST_F(LayerMerges, AddALayerRatherThanOverfillOneAndOnlyWhenAskedTo) {
  for (const bool grow : {true, false}) {
    make("old", 40'000, grow);
    make("new", 40'000, grow);
    send("old/add", 0, 35'000);
    send("new/add", 10'000, 50'000);
    EXPECT_THAT(merge(R"({"from":"old"})").dump(), testing::HasSubstr("or merge with add_layers"));
    const nlohmann::json both = merge();
    EXPECT_EQ(merge().at("bytes"), both.at("bytes"));
    EXPECT_LT(both.at("estimated_error_rate"), grow ? 0.01 : 0.02);
    expect_true_estimate(both);
    const std::string file = http().get("/v1/filters/new/export").body;
    ASSERT_EQ(http().put("/v1/filters/new/import?overwrite=true", file).status / 100, 2);
    serve_.kill();
    serve_.restart();
    EXPECT_EQ(send("new/check", 0, 50'000), 50'000);
    for (const char* name : {"old", "new"}) http().request("DELETE", std::string{"/v1/filters/"} + name);
  }
}

TEST_F(LayerMerges, TakeAnySizeAndLoseNoKeyOfWritersThatGoOn) {
  make("old", 3000);
  make("new", 1000);
  send("old/add", 0, 20'000);
  {
    const std::jthread writers{[this] {
      for (int first = 20'000; first < 60'000; first += 2000) {
        send("old/add", first, first + 1000);
        send("new/add", first + 1000, first + 2000);
      }
    }};
    for (int time = 0; time < 5; ++time) EXPECT_FALSE(merge().contains("error"));
  }
  expect_true_estimate(merge());
  EXPECT_EQ(send("new/check", 0, 60'000), 60'000);
}

TEST_F(LayerMerges, AreOnlyForTheLayoutOfRedisBloom) {
  ASSERT_EQ(http().put("/v1/filters/new", "{}").status, 201);
  make("old", 100);
  EXPECT_THAT(merge().dump(), testing::HasSubstr("layout differs"));
  ASSERT_EQ(http().put("/v1/filters/twin", R"({"like":"new"})").status, 201);
  EXPECT_THAT(merge(R"({"from":"twin","add_layers":true})").dump(),
              testing::HasSubstr("only for the layout"));
}

}  // namespace
}  // namespace bloomery::test
