#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <atomic>
#include <deque>
#include <future>
#include <thread>
#include <vector>

#include "common/net/acceptor.hpp"
#include "common/net/address.hpp"
#include "common/net/dial.hpp"
#include "tests/support/loop_thread.hpp"
#include "tests/support/tcp.hpp"

namespace bloomery::test {
namespace {

Acceptor listen_anywhere() { return Acceptor::listen({"127.0.0.1", 0}).value(); }

Result<Socket> dial_and_wait(std::string address, DialTimes times = {.connect_timeout = patience}) {
  std::promise<Result<Socket>> outcome;
  LoopThread thread;
  dial(thread.loop(), std::move(address), times,
       [&](Result<Socket> got) { outcome.set_value(std::move(got)); });
  return outcome.get_future().get();
}

TEST(Address, NamesAndBothKindsOfIpAddressReadBackAsWritten) {
  for (const char* text : {"127.0.0.1:7600", "node-1.example:1", "[::1]:65535", "my_node:0"}) {
    EXPECT_EQ(to_string(parse_address(text).value()), text);
  }
  EXPECT_EQ(parse_address("[::1]:80").value(), (Address{"::1", 80}));
  EXPECT_TRUE(is_wildcard({"0.0.0.0", 1}) && is_wildcard({"::", 1}));
  EXPECT_FALSE(is_wildcard({"localhost", 1}) || is_wildcard({"::1", 1}));
}

TEST(Address, ARefusalSaysWhatToChangeInOneLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"7600", "like 127.0.0.1:7600"}, {"[::1]", "like 127.0.0.1:7600"}, {":7600", "0.0.0.0"},
      {"a:65536", "0 to 65535"},       {"a:-1", "0 to 65535"},           {"a:", "0 to 65535"},
      {"a:80x", "0 to 65535"},         {"::1:80", "in brackets"},        {"[a]:80", "IPv6"},
      {"http://a:80", "scheme"},       {"a\nb:80", "a host is"}};
  for (const auto& [text, advice] : cases) {
    const Result<Address> address = parse_address(text);
    ASSERT_FALSE(address) << text;
    EXPECT_NE(address.error().message.find(advice), std::string::npos) << address.error().message;
    EXPECT_EQ(address.error().message.find('\n'), std::string::npos);
  }
}

TEST(EventLoop, TasksRunInOrderAndNeverInsideThePost) {
  EventLoop loop;
  std::vector<int> order;
  loop.post([&] {
    EXPECT_TRUE(loop.is_current());
    loop.post([&] { order.push_back(2); });
    loop.post([&] {
      order.push_back(3);
      loop.stop();
    });
    order.push_back(1);
  });
  EXPECT_FALSE(loop.is_current());
  loop.run();
  EXPECT_EQ(order, (std::vector{1, 2, 3}));
}

// Or an old view of the cluster could be the last that a router sees.
TEST(EventLoop, ATaskFromAnotherThreadDoesNotOvertakeOneOfTheLoopsOwn) {
  EventLoop loop;
  std::vector<int> order;
  const auto note = [&](int number) {
    order.push_back(number);
    if (order.size() == 2) loop.stop();
  };
  loop.post([&] {
    loop.post([&] { note(1); });
    std::thread{[&] { loop.post([&] { note(2); }); }}.join();
  });
  loop.run();
  EXPECT_EQ(order, (std::vector{1, 2}));
}

TEST(EventLoop, ATaskThatKeepsPostingItselfDoesNotStarveATimer) {
  EventLoop loop;
  const std::function<void()> spin = [&] { loop.post(spin); };
  int ticks = 0;
  loop.post(spin);
  loop.every(1ms, [&] {
    if (++ticks == 3) loop.stop();
  });
  loop.run();
  EXPECT_EQ(ticks, 3);
}

TEST(Acceptor, APortInUseIsNamedAndIsFreeAgainAfterStop) {
  const FreePort port;
  const Address address{"127.0.0.1", port.number()};
  LoopThread thread;
  Acceptor first = Acceptor::listen(address).value();
  first.start({&thread.loop()}, [](EventLoop&, Socket) {});
  EXPECT_EQ(Acceptor::listen(address).error().message,
            "cannot listen on " + port.address() + ": the port is in use");
  first.stop();
  EXPECT_FALSE(TcpClient{port.number()}.connected());
  EXPECT_TRUE(Acceptor::listen(address));
}

TEST(Acceptor, LoopsTakeTurnsAndGetSocketsWithoutDelay) {
  std::array<std::atomic<int>, 2> taken{};
  std::array<LoopThread, 2> threads;
  Acceptor acceptor = listen_anywhere();
  std::deque<TcpClient> clients;
  for (int i = 0; i < 150; ++i) clients.emplace_back(acceptor.port());

  acceptor.start({&threads[0].loop(), &threads[1].loop()}, [&](EventLoop& loop, Socket socket) {
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    getsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
    EXPECT_TRUE(no_delay != 0 && loop.is_current());
    ++taken[&loop == &threads[0].loop() ? 0 : 1];
  });
  EXPECT_TRUE(wait_until([&] { return taken[0] == 75 && taken[1] == 75; }));
}

TEST(Acceptor, AClientThatCameWhileDescriptorsRanOutIsServedLater) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "UBSan needs descriptors of its own to check a virtual call";
#endif
  std::atomic<int> accepted = 0;
  LoopThread thread;
  Acceptor acceptor = listen_anywhere();
  acceptor.start({&thread.loop()}, [&](EventLoop&, Socket) { ++accepted; });
  const auto turn_the_loop = [&] {
    for (int turn = 0; turn < 3; ++turn) thread.call([] {});
  };
  turn_the_loop();

  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  std::optional<TcpClient> client;
  thread.call([&] {
    client.emplace(acceptor.port());
    const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  });
  turn_the_loop();
  const int accepted_meanwhile = accepted;
  setrlimit(RLIMIT_NOFILE, &usual);

  EXPECT_EQ(accepted_meanwhile, 0);
  EXPECT_TRUE(wait_until([&] { return accepted == 1; }));
}

TEST(Dial, ReachesAListenerByNameAndReportsARefusal) {
  const Acceptor acceptor = Acceptor::listen({"localhost", 0}).value();
  EXPECT_TRUE(dial_and_wait(to_string(acceptor.address())));
  EXPECT_EQ(dial_and_wait(FreePort{}.address()).error().message, "Connection refused");
  EXPECT_EQ(dial_and_wait("nonsense").error().code, ErrorCode::invalid_request);
}

TEST(Dial, GivesUpOnAListenerThatNeverAnswers) {
  // Once its queue is full, the kernel ignores further attempts as a cut cable would.
  const FreePort port;
  const Socket listener{socket(AF_INET, SOCK_STREAM, 0), false};
  const int on = 1;
  setsockopt(listener.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(port.number()), {htonl(INADDR_LOOPBACK)}, {}};
  ASSERT_EQ(bind(listener.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(listen(listener.descriptor(), 0), 0);
  const TcpClient fills_the_queue{port.number()};

  const Result<Socket> outcome = dial_and_wait(port.address(), {.connect_timeout = 50ms});
  ASSERT_FALSE(outcome);
  EXPECT_EQ(outcome.error().message, "Connection timed out");
}

}  // namespace
}  // namespace bloomery::test
