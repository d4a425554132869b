// Who gets the 429s when a server runs short.

#include <gmock/gmock.h>

#include <atomic>
#include <list>

#include "common/net/http/server.hpp"
#include "tests/support/http_client.hpp"
#include "tests/support/loop_thread.hpp"

namespace bloomery::test {
namespace {

// A token is told by its length. `/hang` is never answered, `/large` with 1 MiB, and `/endless` piece by
// piece.
class SharedServer {
 public:
  explicit SharedServer(const http::Options& options)
      : server(*Acceptor::listen({"127.0.0.1", 0}),
               {{&thread_.loop(), std::bind_front(&SharedServer::handle, this), admit}}, options),
        quiet(port()) {
    quiet.use_token("quiet");
  }
  ~SharedServer() { thread_.stop(); }

  [[nodiscard]] std::uint16_t port() const { return server.address().port; }

  // On a new connection, with no token.
  TcpClient& flood(std::string_view target, int times = 1) {
    std::string pipeline;
    for (int count = 0; count < times; ++count) pipeline += fmt::format("GET {} HTTP/1.1\r\n\r\n", target);
    flooders.emplace_back(port()).send(pipeline);
    return flooders.back();
  }

  std::atomic<int> requests = 0;

 private:
  static http::Admission admit(const http::Request& request) {
    return {.token = request.header("Authorization").value_or("").size()};
  }

  void handle(const http::Request& request, const http::Reply& reply) {
    ++requests;
    if (request.target == "/hang") return hanging_.push_back(reply);
    if (request.target == "/large") return reply({.body = std::string(limits::mib, 'x')});
    http::Response response{.body = "small"};
    if (request.target == "/endless")
      response.more = [](const Done<std::string>& done) { done(std::string(64 * limits::kib, 'x')); };
    if (request.target == "/pieces")
      response.more = [](const Done<std::string>& done) { done(std::string{}); };
    reply(std::move(response));
  }

  LoopThread thread_;
  std::vector<http::Reply> hanging_;

 public:
  http::Server server;
  HttpClient quiet;
  std::list<TcpClient> flooders;
};

std::string status_line(TcpClient& client) { return client.receive().value_or("").substr(0, 12); }

TEST(HttpFlood, WhoWaitsTooLongBehindItsOwnRequestsGets429) {
  SharedServer shared{{.longest_wait = 4ms}};
  const auto answered = [&] { return std::ranges::find_if(shared.flooders, &TcpClient::is_readable); };
  // Each lacks its last byte, so that they can be made to arrive together however slow the machine is.
  const std::string request =
      "POST /hang HTTP/1.1\r\nContent-Length: 3000001\r\n\r\n" + std::string(3'000'000, 'x');
  for (int count = 0; count < 24; ++count)
    ASSERT_TRUE(shared.flooders.emplace_back(shared.port()).send(request));
  for (TcpClient& flooder : shared.flooders) {
    ASSERT_TRUE(flooder.send("x"));
    EXPECT_EQ(shared.quiet.get("/").status, 200);
  }
  ASSERT_TRUE(wait_until([&] { return answered() != shared.flooders.end(); }));
  EXPECT_EQ(status_line(*answered()), "HTTP/1.1 429");
}

TEST(HttpFlood, WhoFillsTheMemoryGets429) {
  SharedServer shared{{.buffered_bytes = 16 * limits::mib, .transfer_timeout = 1h, .pressed_timeout = 1h}};
  // Each asks for more than the kernel will hold.
  for (std::size_t count = 1; count <= 17; ++count) {
    shared.flood("/large", 16);
    ASSERT_TRUE(wait_until([&] { return shared.server.buffered_bytes() == count * limits::mib; }));
  }
  EXPECT_EQ(status_line(shared.flood("/")), "HTTP/1.1 429");
  EXPECT_EQ(shared.quiet.post("/", std::string(20 * limits::kib, 'x')).status, 200);
}

TEST(HttpFlood, WhoTakesTheStreamsGets429) {
  SharedServer shared{{.streams = 4, .transfer_timeout = 1h}};
  for (int count = 0; count < 4; ++count) shared.flood("/endless");
  ASSERT_TRUE(wait_until([&] { return shared.requests == 4; }));
  EXPECT_EQ(status_line(shared.flood("/endless")), "HTTP/1.1 429");
  EXPECT_EQ(shared.quiet.get("/pieces").status, 200);
}

TEST(HttpFlood, WhoTakesTheConnectionsGets429) {
  SharedServer shared{{.connections = 32, .idle_timeout = 1h, .pressed_timeout = 1h}};
  for (int count = 0; count < 30; ++count) ASSERT_EQ(status_line(shared.flood("/")), "HTTP/1.1 200");
  EXPECT_EQ(shared.quiet.get("/").status, 200);
  EXPECT_EQ(status_line(shared.flood("/")), "HTTP/1.1 429");
}

}  // namespace
}  // namespace bloomery::test
