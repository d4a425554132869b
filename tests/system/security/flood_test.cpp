#include <gmock/gmock.h>

#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

std::string receive(TcpClient& client, std::size_t bytes) {
  std::string all;
  while (all.size() < bytes) {
    const std::string more = client.receive().value_or("");
    if (more.empty()) break;
    all += more;
  }
  return all;
}

TEST(Flood, AThrottledPipelineGetsEveryAnswerInOrderAndNoError) {
  const FreePort port;
  const Serve serve{{"--resp-listen", port.address(), "--threads=2"}};
  HttpClient quiet = serve.client();
  TcpClient redis{port.number()};
  ASSERT_TRUE(redis.send("BF.ADD f present\r\n"));
  ASSERT_EQ(redis.receive(), ":1\r\n");

  const std::string absent(30'000, 'x');
  std::string pipeline;
  std::string answers;
  for (int count = 0; count < 200; ++count) {
    pipeline += "*3\r\n$9\r\nBF.EXISTS\r\n$1\r\nf\r\n$30000\r\n" + absent + "\r\nBF.EXISTS f present\r\n";
    answers += ":0\r\n:1\r\n";
  }
  HttpClient heavy = serve.client();
  const std::string large = R"({"keys":[])" + std::string(4 << 20, ' ') + "}";
  int rounds = 0;
  EXPECT_TRUE(wait_until([&] {
    // On a slow machine the pipeline alone never makes its client heavy.
    for (int time = 0; rounds > 5 && time < 2; ++time) {
      heavy.post("/v1/filters/f/check", large);
      quiet.get("/v1/filters/f");
    }
    ++rounds;
    EXPECT_TRUE(redis.send(pipeline));
    EXPECT_EQ(receive(redis, answers.size()), answers);
    EXPECT_EQ(quiet.get("/v1/filters/f/check?key=present").body, R"({"present":true})");
    return quiet.get("/metrics").body.find("\nbloomery_throttled_total 0\n") == std::string::npos;
  }));
  EXPECT_THAT(quiet.get("/metrics").body, testing::ContainsRegex("\nbloomery_throttled_total [1-9]"));
}

}  // namespace
}  // namespace bloomery::test
