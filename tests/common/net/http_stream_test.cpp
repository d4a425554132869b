#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <list>

#include "common/net/http/errors.hpp"
#include "common/net/http/server.hpp"
#include "tests/support/certificates.hpp"
#include "tests/support/http_client.hpp"
#include "tests/support/loop_thread.hpp"

namespace bloomery::test {
namespace {

using limits::kib;
using limits::mib;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::size_t piece_bytes = 64 * kib;

// `/up` takes its body in pieces and sends it back, and `/held` takes none until told. `/down?N` sends N
// pieces, and `/fail?N` then fails. `/large` is 1 MiB at once, `/health` is never shed and `/shut` is
// refused.
class Pipes {
 public:
  explicit Pipes(const http::Options& options = {})
      : server(*Acceptor::listen({"127.0.0.1", 0}),
               {{&thread.loop(), std::bind_front(&Pipes::handle, this), admit}}, options) {}
  ~Pipes() { thread.stop(); }

  [[nodiscard]] std::uint16_t port() const { return server.address().port; }

  void take(http::Upload& upload, const http::Reply& reply) {
    upload.read([this, &upload, reply](Result<std::string_view> piece) {
      if (!piece) {
        ++failed_uploads;
        return reply(http::error_response(piece.error()));
      }
      if (piece->empty()) return reply({.body = std::exchange(taken_, {})});
      taken_ += *piece;
      taken_bytes += piece->size();
      take(upload, reply);
    });
  }

  std::atomic<int> requests = 0;
  std::atomic<int> failed_uploads = 0;
  std::atomic<std::size_t> taken_bytes = 0;
  std::atomic<std::size_t> pieces = 0;
  const std::shared_ptr<int> held_by_sources = std::make_shared<int>();
  LoopThread thread;
  http::Upload* held_upload = nullptr;
  http::Reply held_reply;

 private:
  static http::Admission admit(const http::Request& request) {
    if (request.target == "/shut") return {.refusal = http::error_response({ErrorCode::unauthorized, "no"})};
    return {.streams = request.target == "/up" || request.target == "/held",
            .never_shed = request.target == "/health"};
  }

  void handle(const http::Request& request, const http::Reply& reply) {
    ++requests;
    std::string_view query = request.target;
    const std::string_view path = http::take_until('?', query);
    if (path == "/up") {
      take(*request.upload, reply);
    } else if (path == "/held") {
      held_upload = request.upload;
      held_reply = reply;
    } else if (query.empty()) {
      reply({.body = path == "/large" ? std::string(mib, 'x') : "small"});
    } else {
      reply({.body = "<",
             .more = [this, left = std::stoull(std::string{query}), fails = path == "/fail",
                      held = held_by_sources](const Done<std::string>& done) mutable {
               if (left == 0 && fails) return done(fail(ErrorCode::unavailable, "gone"));
               ++pieces;
               done(std::string(left-- == 0 ? 0 : piece_bytes, 'x'));
             }});
    }
  }

  std::string taken_;

 public:
  http::Server server;
};

std::string put(std::string_view target, std::size_t length, std::string_view more = "") {
  return fmt::format("PUT {} HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n", target, length, more);
}

constexpr std::string_view last_request = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";
constexpr std::string_view endless = "GET /down?999999999 HTTP/1.1\r\n\r\n";

std::string patterned(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<char>(at % 251);
  return bytes;
}

TEST(HttpStreams, BodiesPastTheLimitGoBothWaysWithOrWithoutTls) {
  for (const bool secure : {false, true}) {
    Pipes pipes{{.body_bytes = 10, .tls = secure ? authority().server() : TlsContext{}}};
    HttpClient client{pipes.port(), patience, secure ? authority().client() : TlsContext{}};
    for (const std::size_t size : {0UL, 1UL, 3 * mib + 1, 7UL}) {
      const std::string body = patterned(size);
      EXPECT_TRUE(client.put("/up", body).body == body) << size;
    }
    HttpReply down = client.get("/down?40");
    EXPECT_TRUE(down.body == "<" + std::string(40 * piece_bytes, 'x'));
    EXPECT_FALSE(down.headers.contains("connection"));
    EXPECT_EQ(client.get("/fail?3").status, 0);
    EXPECT_EQ(client.get("/large").body.size(), mib);
  }
}

TEST(HttpStreams, AClientThatForgetsTlsIsToldSo) {
  const Pipes pipes{{.tls = authority().server()}};
  const HttpReply reply = HttpClient{pipes.port()}.get("/");
  EXPECT_EQ(reply.status, 400);
  EXPECT_THAT(reply.body, HasSubstr("https://"));
  EXPECT_EQ(pipes.requests, 0);
}

TEST(HttpStreams, AChunkedUploadEndsWhereTheNextRequestBegins) {
  const Pipes pipes{{.body_bytes = 10}};
  const std::string body = patterned(mib);
  TcpClient client{pipes.port()};
  ASSERT_TRUE(client.send("PUT /up HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n100000\r\n" + body +
                          "\r\n1\r\n!\r\n0\r\n\r\n" + std::string{last_request}));
  const std::string replies = client.receive_until_closed().value();
  EXPECT_NE(replies.find(body + "!HTTP/1.1 200"), std::string::npos);
  EXPECT_TRUE(replies.ends_with("small"));
}

TEST(HttpStreams, AnUploadGetsContinueOnlyAtItsFirstRead) {
  Pipes pipes;
  TcpClient client{pipes.port()};
  ASSERT_TRUE(client.send(put("/held", 2, "Expect: 100-continue\r\nConnection: close\r\n")));
  ASSERT_TRUE(wait_until([&] { return pipes.requests == 1; }));
  EXPECT_FALSE(client.is_readable());
  pipes.thread.call([&] { pipes.take(*pipes.held_upload, std::exchange(pipes.held_reply, {})); });
  EXPECT_EQ(client.receive(), "HTTP/1.1 100 Continue\r\n\r\n");
  ASSERT_TRUE(client.send("hi"));
  EXPECT_THAT(client.receive_until_closed().value(), EndsWith("hi"));
}

TEST(HttpStreams, WhatTheHandlerDoesNotAskForStaysWithTheClient) {
  const Pipes pipes;
  TcpClient client{pipes.port(), 200ms};
  EXPECT_FALSE(client.send(put("/held", 64 * mib) + std::string(64 * mib, 'x')));
  EXPECT_LE(pipes.server.buffered_bytes(), 256 * kib);
}

TEST(HttpStreams, TheHandlerHearsOfAClientThatLeavesStallsOrSendsNonsense) {
  const Pipes pipes{{.transfer_timeout = 300ms}};
  ASSERT_TRUE(TcpClient{pipes.port()}.send(put("/up", 10) + "half"));
  ASSERT_TRUE(wait_until([&] { return pipes.failed_uploads == 1; }));
  for (const std::string& request :
       {put("/up", 10) + "half",
        std::string{"PUT /up HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n"}}) {
    TcpClient client{pipes.port()};
    ASSERT_TRUE(client.send(request));
    EXPECT_THAT(client.receive_until_closed().value(), StartsWith("HTTP/1.1 400"));
  }
  EXPECT_EQ(pipes.failed_uploads, 3);
}

TEST(HttpStreams, TheRestOfABodyThatIsAnsweredEarlyIsNotTakenForARequest) {
  for (const bool while_reading : {false, true}) {
    Pipes pipes;
    TcpClient client{pipes.port()};
    ASSERT_TRUE(client.send(put("/held", 1000)));
    ASSERT_TRUE(wait_until([&] { return pipes.requests == 1; }));
    if (while_reading) pipes.thread.call([&] { pipes.take(*pipes.held_upload, pipes.held_reply); });
    pipes.thread.call([&] { std::exchange(pipes.held_reply, {})({.status = 409, .body = "early"}); });
    ASSERT_TRUE(client.send(last_request));
    EXPECT_THAT(client.receive_until_closed().value(), EndsWith("Connection: close\r\n\r\nearly"));
    EXPECT_EQ(pipes.requests, 1);
    EXPECT_EQ(pipes.failed_uploads, 0);
  }
}

TEST(HttpStreams, ARefusalWaitsForNoBodyAndKeepsTheConnectionIfItCan) {
  const Pipes pipes;
  TcpClient large{pipes.port()};
  ASSERT_TRUE(large.send(put("/shut", 64 * mib, "Expect: 100-continue\r\n")));
  EXPECT_THAT(large.receive_until_closed().value(), StartsWith("HTTP/1.1 401"));

  TcpClient small{pipes.port()};
  ASSERT_TRUE(small.send(put("/shut", 2) + "hi" + std::string{last_request}));
  EXPECT_THAT(small.receive_until_closed().value(), AllOf(StartsWith("HTTP/1.1 401"), EndsWith("small")));
  EXPECT_EQ(pipes.requests, 1);
}

TEST(HttpStreams, AReplyIsMadeNoFasterThanItIsReadAndEndsWithItsClient) {
  const Pipes pipes{{.transfer_timeout = 300ms}};
  TcpClient deaf{pipes.port()};
  ASSERT_TRUE(deaf.send(endless));
  ASSERT_TRUE(wait_until([&] { return pipes.requests == 1 && pipes.held_by_sources.use_count() == 1; }));
  EXPECT_LT(pipes.pieces * piece_bytes, 16 * mib);
}

TEST(HttpStreams, HeadAsksForNoPieceAndAnOldClientGetsNoChunks) {
  const Pipes pipes;
  TcpClient client{pipes.port()};
  ASSERT_TRUE(
      client.send("HEAD /down?9 HTTP/1.1\r\n\r\nGET /down?1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"));
  EXPECT_TRUE(
      client.receive_until_closed().value().ends_with("close\r\n\r\n<" + std::string(piece_bytes, 'x')));
  EXPECT_EQ(pipes.pieces, 2);
}

TEST(HttpStreams, StoppingEndsStreamsThatWouldGoOn) {
  Pipes pipes{{.stop_timeout = 50ms}};
  TcpClient down{pipes.port()};
  TcpClient up{pipes.port()};
  ASSERT_TRUE(down.send(endless));
  ASSERT_TRUE(up.send(put("/up", mib)));
  ASSERT_TRUE(wait_until([&] { return pipes.requests == 2; }));
  std::atomic<bool> stopped = false;
  pipes.server.stop([&] { stopped = true; });
  EXPECT_TRUE(wait_until([&] {
    std::ignore = down.receive();
    up.send("x");
    return stopped.load();
  }));
  EXPECT_EQ(pipes.failed_uploads, 1);
}

TEST(HttpOverload, StreamsPastTheLimitGet429UntilOneEnds) {
  const Pipes pipes{{.streams = 1}};
  std::optional<TcpClient> first{pipes.port()};
  ASSERT_TRUE(first->send(endless));
  ASSERT_TRUE(wait_until([&] { return pipes.requests == 1; }));
  HttpClient client{pipes.port()};
  EXPECT_EQ(client.get("/down?1").status, 429);
  EXPECT_EQ(client.put("/up", "x").status, 429);
  EXPECT_EQ(client.get("/").status, 200);
  first.reset();
  EXPECT_TRUE(wait_until([&] { return client.put("/up", "x").status == 200; }));
  EXPECT_EQ(client.get("/down?1").status, 200);
}

// Each asks for more than the kernel will hold, and is served before the next comes.
void add_deaf_client(const Pipes& pipes, std::list<TcpClient>& clients) {
  std::string requests;
  for (int count = 0; count < 16; ++count) requests += "GET /large HTTP/1.1\r\n\r\n";
  const std::size_t before = pipes.server.buffered_bytes();
  ASSERT_TRUE(clients.emplace_back(pipes.port()).send(requests));
  ASSERT_TRUE(wait_until([&] { return pipes.server.buffered_bytes() > before; }));
}

TEST(HttpOverload, ClientsThatNeverReadHoldBoundedMemoryWhichComesBackWhenTheyLeave) {
  const Pipes pipes{{.buffered_bytes = 8 * mib, .transfer_timeout = 1h, .pressed_timeout = 1h}};
  std::list<TcpClient> deaf;
  for (int count = 0; count < 9; ++count) add_deaf_client(pipes, deaf);

  HttpClient client{pipes.port()};
  EXPECT_EQ(client.get("/large").status, 429);
  EXPECT_EQ(client.get("/health").status, 200);
  EXPECT_EQ(pipes.server.buffered_bytes(), 9 * mib);
  deaf.clear();
  ASSERT_TRUE(wait_until([&] { return pipes.server.buffered_bytes() == 0; }));
  EXPECT_EQ(client.get("/large").status, 200);
}

TEST(HttpOverload, AnAdmittedReplyWithNoRoomToWaitInIsCut) {
  const Pipes pipes{{.buffered_bytes = 64 * kib, .transfer_timeout = 1h, .pressed_timeout = 1h}};
  const auto cuts = [] {
    const std::string text = metrics::render();
    return std::stoi(text.substr(text.find(' ', text.find("\nbloomery_http_cut_replies_total"))));
  };
  const int before = cuts();
  TcpClient deaf{pipes.port()};
  for (int count = 0; count < 16; ++count) deaf.send("GET /large HTTP/1.1\r\n\r\n");
  EXPECT_TRUE(wait_until([&] { return cuts() == before + 1 && pipes.server.buffered_bytes() == 0; }));
}

TEST(HttpOverload, ClientsThatNeverReadAreCutSoonerWhileMemoryIsShort) {
  const Pipes pipes{{.buffered_bytes = mib, .transfer_timeout = 1h, .pressed_timeout = 500ms}};
  std::list<TcpClient> deaf;
  add_deaf_client(pipes, deaf);
  EXPECT_TRUE(wait_until([&] { return pipes.server.buffered_bytes() == 0; }));
}

TEST(HttpOverload, TheLastConnectionsGet429AndAnyMoreAreClosed) {
  const Pipes pipes{{.connections = 32, .idle_timeout = 1h, .pressed_timeout = 1h}};
  std::list<TcpClient> idle;
  for (int count = 0; count < 30; ++count) idle.emplace_back(pipes.port());
  HttpClient probe{pipes.port()};
  EXPECT_EQ(probe.get("/health").status, 200);
  TcpClient last{pipes.port()};
  EXPECT_EQ(TcpClient{pipes.port()}.receive_until_closed(), "");
  ASSERT_TRUE(last.send(last_request));
  EXPECT_THAT(last.receive_until_closed().value(), StartsWith("HTTP/1.1 429"));
  idle.clear();
  EXPECT_TRUE(wait_until([&] { return probe.get("/").status == 200; }));
}

TEST(HttpOverload, IdleConnectionsMakeWayWhileThereAreTooMany) {
  const Pipes pipes{{.connections = 32, .idle_timeout = 1h, .pressed_timeout = 50ms}};
  std::list<TcpClient> idle;
  for (int count = 0; count < 32; ++count) idle.emplace_back(pipes.port());
  EXPECT_TRUE(wait_until([&] { return HttpClient{pipes.port()}.get("/").status == 200; }));
}

}  // namespace
}  // namespace bloomery::test
