#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <optional>
#include <random>
#include <vector>

#include "common/net/frame_links.hpp"
#include "common/net/frame_server.hpp"
#include "common/wire/codec.hpp"
#include "tests/support/certificates.hpp"
#include "tests/support/loop_thread.hpp"
#include "tests/support/tcp.hpp"

namespace bloomery::test {
namespace {

using namespace std::string_literals;

constexpr ClusterId cluster = 0xc1;
constexpr NodeId node = 0x07;

// As version 1 put it on the wire. It must stay readable.
const std::string hello_v1 = "BLOOMERY\1\0\0\0\xc1\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0"s + std::string(12, '\0');

std::string framed(const std::string& frame) { return codec::with_length(frame); }

std::vector<std::string> frames_of_many_sizes() {
  std::mt19937 random{1};
  std::vector<std::string> frames{"", std::string(5 * limits::mib, 'x')};
  for (int i = 0; i < 600; ++i) {
    frames.push_back(std::to_string(i) +
                     std::string(random() % (1U << (random() % 17)), static_cast<char>(i)));
  }
  return frames;
}

class EchoNode {
 public:
  explicit EchoNode(const FreePort& port, PeerOptions options = {.hello_timeout = patience})
      : server(
            Acceptor::listen({"127.0.0.1", port.number()}).value(), {&threads[0].loop(), &threads[1].loop()},
            node, [](const auto& from, std::string_view frame) { from->send(std::string{frame}); },
            std::move(options)) {
    server.set_cluster(cluster);
  }

  std::array<LoopThread, 2> threads;
  FrameServer server;
};

class Dialler {
 public:
  explicit Dialler(PeerOptions options = {.hello_timeout = patience})
      : links(
            thread.loop(), [this](NodeId, std::string_view frame) { frames_.emplace_back(frame); },
            [this](NodeId) { ++closes_; }, std::move(options)) {
    thread.call([this] { links.set_cluster(cluster, newest_version); });
  }
  ~Dialler() { thread.stop(); }

  bool send(const FreePort& port, std::string frame, NodeId to = node) {
    return thread.call([&] { return links.send(to, port.address(), std::move(frame)); });
  }

  std::vector<std::string> await_frames(std::size_t count) {
    EXPECT_TRUE(wait_until([&] { return thread.call([&] { return frames_.size() >= count; }); }));
    return thread.call([&] { return std::exchange(frames_, {}); });
  }

  bool await_closes(int count) {
    return wait_until([&] { return thread.call([&] { return closes_ == count; }); });
  }

  LoopThread thread;
  FrameLinks links;

 private:
  std::vector<std::string> frames_;
  int closes_ = 0;
};

using Frames = std::vector<std::string>;

std::string refusal_of(const FreePort& port, const std::string& hello) {
  TcpClient client{port.number()};
  client.send(framed(hello));
  return decode_hello(client.receive_until_closed().value().substr(4)).value().refusal;
}

TEST(FrameBuffers, FramesComeOutAsTheyWentInWhereverTheStreamIsCut) {
  const Frames frames = frames_of_many_sizes();
  FrameQueue queue;
  for (const std::string& frame : frames) queue.push(frame);

  std::mt19937 random{2};
  FrameParser parser;
  Frames parsed;
  while (queue.bytes() > 0) {
    std::array<iovec, 1> piece{};
    ASSERT_EQ(queue.gather(piece), 1U);
    const std::span<char> space = parser.space();
    const std::size_t bytes = std::min({piece[0].iov_len, space.size(), std::size_t{1} << (random() % 18)});
    std::copy_n(static_cast<const char*>(piece[0].iov_base), bytes, space.data());
    queue.sent(bytes);
    parser.received(bytes);
    while (const auto frame = parser.next(limits::frame_bytes).value()) parsed.emplace_back(*frame);
  }
  EXPECT_TRUE(parsed == frames);
  EXPECT_LE(parser.capacity(), 256 * limits::kib) << "the memory of the largest frame was kept";
}

TEST(FrameBuffers, MemoryFollowsTheBytesThatCameNotTheLengthTheyClaim) {
  FrameParser parser;
  std::ranges::copy(codec::raw(std::uint32_t{limits::frame_bytes}), parser.space().data());
  parser.received(4);
  for (std::size_t came = 4; came < limits::mib;) {
    ASSERT_FALSE(parser.next(limits::frame_bytes).value());
    const std::size_t bytes = parser.space().size();
    ASSERT_LE(parser.capacity(), std::max(2 * came, 16 * limits::kib));
    parser.received(bytes);
    came += bytes;
  }
}

TEST(Hello, Version1IsStillWhatIsWrittenAndRead) {
  EXPECT_EQ(encode_hello({cluster, node, ""}), hello_v1);
  EXPECT_EQ(decode_hello(hello_v1).value(), (Hello{cluster, node, ""}));
}

TEST(Hello, ARefusalNamesItsCause) {
  const FreePort port;
  EchoNode echo{port};
  EXPECT_EQ(refusal_of(port, "BLOOMERY\3\0\0\0anything"s),
            "protocol version 3 is newer than version 2; upgrade the older process");
  EXPECT_EQ(refusal_of(port, encode_hello({0xc2, node, ""})),
            "this node is of cluster 00000000000000c1, not 00000000000000c2");
  EXPECT_EQ(refusal_of(port, encode_hello({cluster, 8, ""})),
            "this is node 0000000000000007, not 0000000000000008");
  EXPECT_EQ(refusal_of(port, hello_v1 + "x"), "the hello is malformed");
  EXPECT_EQ(refusal_of(port, "hi"), "the first frame is not a Bloomery hello");
  echo.server.set_cluster(0);
  EXPECT_EQ(refusal_of(port, encode_hello({})), "this node has not joined a cluster yet");
}

TEST(FrameServer, ClosesOnAnotherProtocolAndOnAFrameOverTheLimit) {
  const FreePort port;
  const EchoNode echo{port, {.hello_timeout = 1h}};
  TcpClient browser{port.number()};
  browser.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(browser.receive_until_closed(), "");

  TcpClient peer{port.number()};
  peer.send(framed(hello_v1) + codec::raw(std::uint32_t{limits::frame_bytes + 1}));
  EXPECT_EQ(peer.receive_until_closed(), framed(hello_v1));
}

TEST(FrameServer, ClosesOnAClientThatNeverFinishesItsHello) {
  const FreePort port;
  const EchoNode echo{port, {.hello_timeout = 20ms}};
  TcpClient client{port.number()};
  client.send(framed(hello_v1).substr(0, 9));
  EXPECT_EQ(client.receive_until_closed(), "");
}

TEST(FrameServer, AReplyMayComeFromAnotherThread) {
  const FreePort port;
  std::promise<std::shared_ptr<FrameConnection>> asker;
  LoopThread thread;
  FrameServer server{Acceptor::listen({"127.0.0.1", port.number()}).value(),
                     {&thread.loop()},
                     node,
                     [&](const auto& from, std::string_view) { asker.set_value(from); }};
  server.set_cluster(cluster);
  Dialler dialler;
  dialler.send(port, "question");
  asker.get_future().get()->send("answer");
  EXPECT_EQ(dialler.await_frames(1), Frames{"answer"});
}

TEST(FrameLinks, FramesOfEverySizeComeBackWholeAndInOrder) {
  const FreePort port;
  const EchoNode echo{port};
  Dialler dialler;
  const Frames frames = frames_of_many_sizes();
  dialler.thread.call([&] {
    for (const std::string& frame : frames) EXPECT_TRUE(dialler.links.send(node, port.address(), frame));
  });
  EXPECT_TRUE(dialler.await_frames(frames.size()) == frames);
}

TEST(FrameLinks, ManyNodesInOneTurnAreServedWithAndWithoutIoUring) {
  constexpr NodeId nodes = 6;
  for (const bool io_uring : {false, true}) {
    LoopThread thread{io_uring};
    std::deque<FrameServer> servers;
    std::vector<std::string> echoed(nodes + 1);
    FrameLinks links{thread.loop(),
                     [&](NodeId from, std::string_view frame) { echoed[from] += frame; },
                     [](NodeId /*node*/) {},
                     {.hello_timeout = patience}};
    std::vector<std::string> sent(nodes + 1);
    thread.call([&] {
      links.set_cluster(cluster, newest_version);
      for (NodeId id = 1; id <= nodes; ++id) {
        Acceptor port = Acceptor::listen({"127.0.0.1", 0}).value();
        const std::string address = to_string(port.address());
        servers
            .emplace_back(
                std::move(port), std::vector{&thread.loop()}, id,
                [](const auto& from, std::string_view frame) { from->send(std::string{frame}); },
                PeerOptions{.hello_timeout = patience})
            .set_cluster(cluster);
        for (const std::size_t size : {1UL, 300 * limits::kib, 7UL}) {
          const std::string frame(size, static_cast<char>(id + size));
          sent[id] += frame;
          links.send(id, address, frame);
        }
      }
    });
    EXPECT_TRUE(wait_until([&] { return thread.call([&] { return echoed == sent; }); })) << io_uring;
    thread.stop();
  }
}

TEST(FrameLinks, TheyAlsoDoSoOverTlsAndWithASecret) {
  const PeerOptions options{Secret{{"s3cret"}}, authority().server(), authority().client(), patience};
  const FreePort port;
  const EchoNode echo{port, options};
  Dialler dialler{options};
  const Frames frames = frames_of_many_sizes();
  for (const std::string& frame : frames) EXPECT_TRUE(dialler.send(port, frame));
  EXPECT_TRUE(dialler.await_frames(frames.size()) == frames);
}

TEST(FrameLinks, AConnectionLastsUntilAllTheValuesThatItProvedAreTakenOut) {
  const Secret secret{{"first", "second"}};
  const FreePort port;
  const EchoNode echo{port, {.secret = secret, .hello_timeout = patience}};
  Dialler dialler{{.secret = Secret{{"first", "second"}}, .hello_timeout = patience}};
  dialler.send(port, "with both");
  EXPECT_EQ(dialler.await_frames(1), Frames{"with both"});
  secret.replace({"second", "third"});
  dialler.send(port, "with one");
  EXPECT_EQ(dialler.await_frames(1), Frames{"with one"});

  secret.replace({"third"});
  for (const int closes : {1, 2}) {
    dialler.send(port, "with none");
    ASSERT_TRUE(dialler.await_closes(closes));
  }
  EXPECT_EQ(dialler.await_frames(0), Frames{});
}

TEST(FrameLinks, InVersionOneTheValuesAreTriedInTurn) {
  const FreePort port;
  const EchoNode echo{port, {.secret = Secret{{"old"}}, .hello_timeout = patience}};
  Dialler dialler{{.secret = Secret{{"new", "old"}}, .hello_timeout = patience}};
  dialler.thread.call([&] { dialler.links.set_cluster(cluster, 1); });
  dialler.send(port, "refused");
  ASSERT_TRUE(dialler.await_closes(1));
  dialler.send(port, "again");
  EXPECT_EQ(dialler.await_frames(1), Frames{"again"});
}

TEST(FrameLinks, NothingIsSentToANodeWithTheCertificateOfAnotherHost) {
  const TlsContext other = TlsContext::server(authority().issue("DNS:elsewhere.invalid")).value();
  const FreePort port;
  const EchoNode echo{port, {.listening_tls = other, .hello_timeout = 1h}};
  Dialler dialler{{.dialling_tls = authority().client(), .hello_timeout = 1h}};
  dialler.send(port, "private");
  EXPECT_TRUE(dialler.await_closes(1));
  EXPECT_EQ(dialler.await_frames(0), Frames{});
}

TEST(FrameServer, TakesNoFrameAndNoLargeLengthFromAPeerWithoutTheSecret) {
  const FreePort port;
  const EchoNode echo{port, {.secret = Secret{{"s3cret"}}, .hello_timeout = 1h}};
  EXPECT_EQ(refusal_of(port, hello_v1), "this node has a --cluster-secret, and the caller has none");

  for (const std::string& instead_of_proof :
       {framed("echo me"), codec::raw(std::uint32_t{hello_bytes + 1})}) {
    TcpClient peer{port.number()};
    peer.send(framed(encode_hello({.cluster = cluster, .challenge = "c"})) + instead_of_proof);
    EXPECT_EQ(peer.receive_until_closed().value().find("echo me"), std::string::npos);
  }
}

TEST(FrameLinks, TheLargestFramePassesAndFillsTheQueueAndALargerOneIsDropped) {
  const FreePort port;
  const EchoNode echo{port};
  Dialler dialler;
  dialler.thread.call([&] {
    EXPECT_FALSE(dialler.links.send(node, port.address(), std::string(limits::frame_bytes + 1, 'x')));
    EXPECT_TRUE(dialler.links.send(node, port.address(), std::string(limits::frame_bytes, 'x')));
    EXPECT_FALSE(dialler.links.send(node, port.address(), "no room"));
  });
  EXPECT_EQ(dialler.await_frames(1).at(0).size(), limits::frame_bytes);
  EXPECT_TRUE(dialler.send(port, "room again"));
  EXPECT_EQ(dialler.await_frames(1), Frames{"room again"});
}

TEST(FrameLinks, ANodeIsReachedOnceItStartsAndAgainAfterItRestarts) {
  const FreePort port;
  Dialler dialler;
  dialler.send(port, "lost");
  ASSERT_TRUE(dialler.await_closes(1));

  for (const int closes : {2, 3}) {
    EchoNode echo{port};
    dialler.send(port, "found");
    EXPECT_EQ(dialler.await_frames(1), Frames{"found"});
    echo.server.stop();
    ASSERT_TRUE(dialler.await_closes(closes));
  }
}

TEST(FrameLinks, AFrameNeverReachesAnotherNodeAtTheSameAddress) {
  const FreePort port;
  const EchoNode echo{port};
  Dialler dialler;
  dialler.send(port, "for the node that was here before", node + 1);
  ASSERT_TRUE(dialler.await_closes(1));
  dialler.send(port, "for anyone", 0);
  EXPECT_EQ(dialler.await_frames(1), Frames{"for anyone"});
}

TEST(FrameLinks, ANodeIsFollowedToItsNewAddress) {
  const std::array<FreePort, 2> ports;
  const EchoNode before{ports[0]};
  const EchoNode after{ports[1]};
  Dialler dialler;
  dialler.send(ports[0], "here");
  EXPECT_EQ(dialler.await_frames(1), Frames{"here"});
  dialler.send(ports[1], "there");
  EXPECT_EQ(dialler.await_frames(1), Frames{"there"});
  EXPECT_TRUE(dialler.await_closes(1));
}

TEST(FrameLinks, AFrozenNodeIsGivenUp) {
  const FreePort port;
  const Acceptor never_started = Acceptor::listen({"127.0.0.1", port.number()}).value();
  Dialler dialler{{.hello_timeout = 20ms}};
  dialler.send(port, "anyone?");
  EXPECT_TRUE(dialler.await_closes(1));
}

}  // namespace
}  // namespace bloomery::test
