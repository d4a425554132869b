#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "common/net/http/server.hpp"
#include "tests/support/http_client.hpp"
#include "tests/support/loop_thread.hpp"

namespace bloomery::test {
namespace {

using limits::kib;
using limits::mib;

// Echoes the body. `/later` is answered by release(), `/large` with 32 MiB, and `/lost` never.
class Echo {
 public:
  explicit Echo(const http::Options& options = {})
      : server(*Acceptor::listen({"127.0.0.1", 0}), {setup(0), setup(1)}, options) {}

  [[nodiscard]] std::uint16_t port() const { return server.address().port; }

  void release() {
    for (LoopThread& thread : threads_) {
      thread.call([&] {
        for (auto& answer : std::exchange(held_[&thread - threads_.data()], {})) answer();
      });
    }
  }

  ~Echo() {
    for (LoopThread& thread : threads_) thread.stop();
  }

  std::atomic<int> requests = 0;

 private:
  http::Server::WorkerSetup setup(std::size_t index) {
    return {&threads_[index].loop(), [this, index](const http::Request& request, http::Reply reply) {
              EXPECT_TRUE(threads_[index].loop().is_current());
              auto echo = [&request, reply] { reply({.body = std::string{request.body}}); };
              ++requests;
              if (request.target == "/later") {
                held_[index].push_back(echo);
              } else if (request.target == "/large") {
                reply({.body = std::string(32 * mib, 'x')});
              } else if (request.target != "/lost") {
                echo();
              }
            }};
  }

  std::array<LoopThread, 2> threads_;
  std::array<std::vector<std::function<void()>>, 2> held_;

 public:
  http::Server server;
};

std::string head(std::size_t length, std::string_view more = "", std::string_view target = "/") {
  return fmt::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n", target, length, more);
}

constexpr std::string_view closing = "Connection: close\r\n";

std::string talk(const Echo& echo, std::string_view bytes) {
  TcpClient client{echo.port()};
  EXPECT_TRUE(client.send(bytes));
  return client.receive_until_closed().value_or("still open");
}

testing::AssertionResult has(std::string_view text, std::string_view part) {
  if (text.find(part) != text.npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in: " << text.substr(0, 500);
}

TEST(HttpServer, OneConnectionCarriesBodiesOfEverySize) {
  Echo echo;
  HttpClient client{echo.port()};
  for (const std::size_t size : {0UL, 1UL, 4 * kib, 19 * kib, 3 * mib + 1, 7UL, mib}) {
    std::string body(size, '\0');
    for (std::size_t at = 0; at < size; ++at) body[at] = static_cast<char>(at % 251);
    HttpReply reply = client.post("/", body);
    ASSERT_EQ(reply.status, 200);
    EXPECT_TRUE(reply.body == body) << size;
    EXPECT_EQ(reply.headers["content-length"], std::to_string(size));
    EXPECT_FALSE(reply.headers.contains("connection"));
  }
}

TEST(HttpServer, PipelinedRequestsAreAnsweredInOrderBehindASlowOne) {
  Echo echo;
  TcpClient client{echo.port()};
  std::string requests = head(5, "", "/later") + "first";
  for (int number = 1000; number < 1500; ++number) requests += head(6) + fmt::format("<{}>\r\n", number);
  ASSERT_TRUE(client.send(requests + head(4, closing) + "last"));
  ASSERT_TRUE(wait_until([&] { return echo.requests == 1; }));
  echo.release();

  const std::string replies = client.receive_until_closed().value();
  std::size_t at = replies.find("first");
  for (int number = 1000; number < 1500; ++number) at = replies.find(fmt::format("<{}>", number), at);
  EXPECT_NE(at, std::string::npos);
  EXPECT_TRUE(replies.ends_with("last"));
}

TEST(HttpServer, AnOldClientStaysConnectedOnlyIfItAsks) {
  const Echo echo;
  const std::string replies =
      talk(echo, "GET / HTTP/1.0\r\nconnection: Keep-Alive\r\n\r\nGET / HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(has(replies, "Connection: keep-alive"));
  EXPECT_TRUE(replies.ends_with("Connection: close\r\n\r\n"));
}

TEST(HttpServer, HeadGetsTheLengthWithoutTheBody) {
  const std::string reply = talk(Echo{}, "HEAD /large HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_TRUE(has(reply, "Content-Length: 33554432\r\n"));
  EXPECT_TRUE(reply.ends_with("\r\n\r\n"));
}

TEST(HttpServer, ChunksAreJoinedAndTheirFramingTakesNoRoom) {
  const Echo echo{{.buffered_bytes = 64 * kib}};
  std::string request = "POST / HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n";
  std::string body;
  for (int chunk = 0; chunk < 10'000; ++chunk) {
    body += static_cast<char>('a' + chunk % 26);
    request += fmt::format("1;an=extension-that-is-long\r\n{}\r\n", body.back());
  }
  const std::string replies = talk(echo, request + "0\r\nA-Trailer: 1\r\n\r\n" + head(4, closing) + "next");
  EXPECT_TRUE(has(replies, "\r\n\r\n" + body + "HTTP/1.1 200"));
  EXPECT_TRUE(replies.ends_with("next"));
}

TEST(HttpServer, AClientThatAsksIsToldToSendItsBodyUnlessItIsTooLarge) {
  const Echo echo{{.body_bytes = 5}};
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send(head(5, "Expect: 100-Continue\r\nConnection: close\r\n")));
  EXPECT_EQ(client.receive(), "HTTP/1.1 100 Continue\r\n\r\n");
  ASSERT_TRUE(client.send("hello"));
  EXPECT_TRUE(client.receive_until_closed().value().ends_with("hello"));

  EXPECT_TRUE(talk(echo, head(6, "Expect: 100-continue\r\n")).starts_with("HTTP/1.1 413"));
}

TEST(HttpServer, AClientThatSendsTooMuchBeforeItReadsStillGetsItsRefusal) {
  const Echo echo{{.body_bytes = mib}};
  const std::string reply = talk(echo, head(24 * mib) + std::string(24 * mib, 'x'));
  EXPECT_TRUE(reply.starts_with("HTTP/1.1 413"));
  EXPECT_TRUE(has(reply, R"({"error":{"code":"too_large","message":"the body is over the limit of 1048576)"));
  EXPECT_EQ(echo.requests, 0);
}

TEST(HttpServer, WhatIsNotHttpOrIsTooLongGetsAJsonErrorAndNoHandler) {
  const Echo echo{{.head_bytes = 8 * kib, .body_bytes = 100}};
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  std::string many_fields = "GET / HTTP/1.1\r\n";
  std::string long_fields = many_fields;
  for (int field = 0; field < 101; ++field) many_fields += "A: b\r\n";
  for (int field = 0; field < 10; ++field) long_fields += "A: " + std::string(kib, 'b') + "\r\n";

  const std::vector<std::pair<std::string, std::string>> cases{
      {"\x16\x03\x01 hello\r\n\r\n", "invalid_request"},
      {"GET /a b HTTP/1.1\r\n\r\n", "%20"},
      {"GET / HTTP/1.1\n\n", "CRLF"},
      {"GET / HTTP/1.1\r\nno colon\r\n\r\n", "invalid_request"},
      {"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "Content-Length"},
      {"POST / HTTP/1.1\r\nContent-Length: 99999999999999999999999\r\n\r\n", "Content-Length"},
      {head(1, "Content-Length: 2\r\n"), "Content-Length"},
      {head(1, "Transfer-Encoding: chunked\r\n"), "Transfer-Encoding"},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", "Transfer-Encoding"},
      {chunked + "xyz\r\n", "chunk"},
      {chunked + "65\r\n", "too_large"},
      {chunked + "1;" + std::string(64 * kib, 'e'), "too_large"},
      {"GET /" + std::string(9 * kib, 'a'), "too_large"},
      {many_fields + "\r\n", "too_large"},
      {long_fields + "\r\n", "too_large"},
  };
  for (const auto& [request, expected] : cases) {
    const std::string reply = talk(echo, request);
    EXPECT_TRUE(reply.starts_with("HTTP/1.1 4")) << request.substr(0, 80);
    EXPECT_TRUE(has(reply, R"({"error":{"code":)"));
    EXPECT_TRUE(has(reply, expected));
  }
  EXPECT_EQ(echo.requests, 0);
}

TEST(HttpServer, ADeclaredLengthAloneTakesNoMemory) {
  Echo echo;
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send(head(64 * mib, "Expect: 100-continue\r\n")));
  ASSERT_TRUE(has(client.receive().value(), "100 Continue"));
  EXPECT_EQ(echo.server.buffered_bytes(), 0);
}

TEST(HttpServer, LargeUploadsAreRefusedWhileOthersHoldTheMemoryButSmallOnesPass) {
  Echo echo{{.buffered_bytes = 8 * mib}};
  const std::string upload(5 * mib, 'x');
  std::optional<TcpClient> hoarder{echo.port()};
  ASSERT_TRUE(hoarder->send(head(upload.size() + 1) + upload));
  ASSERT_TRUE(wait_until([&] { return echo.server.buffered_bytes() > 4 * mib; }));

  HttpClient client{echo.port()};
  HttpReply refused = client.post("/", upload);
  EXPECT_EQ(refused.status, 429);
  EXPECT_EQ(refused.headers["retry-after"], "1");
  EXPECT_EQ(client.post("/", std::string(100 * kib, 'x')).status, 200);

  hoarder.reset();
  ASSERT_TRUE(wait_until([&] { return echo.server.buffered_bytes() == 0; }));
  EXPECT_EQ(client.post("/", upload).status, 200);
}

TEST(HttpServer, AConnectionAtRestGivesItsBufferBackAndStaysOpen) {
  Echo echo{{.stop_timeout = 20ms}};
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send(head(8 * kib) + std::string(8 * kib, 'x')));
  ASSERT_TRUE(wait_until([&] { return echo.requests == 1 && echo.server.buffered_bytes() == 0; }));
  ASSERT_TRUE(client.send(head(5, closing) + "again"));
  EXPECT_TRUE(client.receive_until_closed().value().ends_with("again"));
}

TEST(HttpServer, AnIdleConnectionIsClosed) { EXPECT_EQ(talk(Echo{{.idle_timeout = 30ms}}, ""), ""); }

TEST(HttpServer, ARequestThatTricklesInIsCutOff) {
  const Echo echo{{.transfer_timeout = 100ms}};
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send(head(mib)));
  ASSERT_TRUE(wait_until([&] { return client.is_readable() || !client.send("x"); }));
  EXPECT_TRUE(client.receive().value().starts_with("HTTP/1.1 408"));
}

TEST(HttpServer, AClientThatDoesNotReadItsReplyIsCutOff) {
  const Echo echo{{.transfer_timeout = 100ms}};
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send("GET /large HTTP/1.1\r\n\r\n"));
  ASSERT_TRUE(wait_until([&] { return client.is_readable(); }));
  const auto held = [&] { return echo.server.buffered_bytes(); };
  // On a busy machine the charge can come and go unseen.
  std::ignore = wait_until([&] { return held() > 0; }, 2s);
  ASSERT_TRUE(wait_until([&] { return held() == 0; }));
  EXPECT_LT(client.receive_until_closed().value().size(), 32 * mib);
}

TEST(HttpServer, ASlowHandlerIsNotTimedOut) {
  Echo echo{{.idle_timeout = 500ms, .transfer_timeout = 10ms}};
  TcpClient client{echo.port()};
  ASSERT_TRUE(client.send(head(4, closing, "/later") + "slow"));
  ASSERT_TRUE(wait_until([&] { return echo.requests == 1; }));
  ASSERT_EQ(talk(echo, ""), "");
  echo.release();
  EXPECT_TRUE(client.receive_until_closed().value().ends_with("slow"));
}

TEST(HttpServer, ARequestThatTheHandlerLosesClosesItsConnection) {
  EXPECT_EQ(talk(Echo{}, "GET /lost HTTP/1.1\r\n\r\n"), "");
}

TEST(HttpServer, StoppingFinishesRequestsInFlightAndClosesTheRest) {
  Echo echo{{.stop_timeout = 50ms}};
  TcpClient idle{echo.port()};
  TcpClient stalled{echo.port()};
  TcpClient waiting{echo.port()};
  ASSERT_TRUE(stalled.send(head(5, "Expect: 100-continue\r\n")));
  ASSERT_TRUE(has(stalled.receive().value(), "100 Continue"));
  ASSERT_TRUE(waiting.send(head(4, "", "/later") + "kept"));
  ASSERT_TRUE(wait_until([&] { return echo.requests == 1; }));

  std::atomic<bool> stopped = false;
  echo.server.stop([&] { stopped = true; });
  EXPECT_EQ(idle.receive_until_closed(), "");
  EXPECT_TRUE(stalled.receive_until_closed().has_value());
  EXPECT_FALSE(stopped);

  echo.release();
  const std::string reply = waiting.receive_until_closed().value();
  EXPECT_TRUE(reply.ends_with("Connection: close\r\n\r\nkept")) << reply;
  EXPECT_TRUE(wait_until([&] { return stopped.load(); }));
}

}  // namespace
}  // namespace bloomery::test
