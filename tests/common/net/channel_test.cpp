#include "common/net/channel.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <random>
#include <vector>

#include "common/net/transfers.hpp"

namespace bloomery::test {
namespace {

struct SocketPair {
  static SocketPair make() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    return {{ends[0], false}, {ends[1], false}};
  }

  void say(std::string_view bytes) const {
    EXPECT_EQ(send(far.descriptor(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
  }

  [[nodiscard]] std::string heard() const {
    std::string bytes(64, '\0');
    bytes.resize(std::max<ssize_t>(recv(far.descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT), 0));
    return bytes;
  }

  Socket near;
  Socket far;
};

// The results and bytes of `count` transfers, on sockets that are empty, hold input, are full or have ended.
std::vector<std::pair<std::ptrdiff_t, std::string>> outcomes(Transfers& transfers, std::size_t count) {
  std::mt19937 random{1};
  std::vector<SocketPair> pairs;
  std::vector<std::string> buffers(count, "12345678");
  std::vector<Transfer> batch;
  for (std::string& buffer : buffers) {
    const SocketPair& pair = pairs.emplace_back(SocketPair::make());
    pair.say(std::string(random() % 3 * 5, 'x'));
    const std::string filling(65'536, 'f');
    const auto state = random() % 4;
    while (state == 0 && send(pair.near.descriptor(), filling.data(), filling.size(), MSG_DONTWAIT) > 0) {
    }
    if (state == 1) shutdown(pair.far.descriptor(), SHUT_RDWR);
    const auto direction = random() % 2 == 0 ? Transfer::Direction::in : Transfer::Direction::out;
    batch.push_back({pair.near.descriptor(), direction, buffer});
  }
  transfers.run(batch);
  std::vector<std::pair<std::ptrdiff_t, std::string>> all;
  for (std::size_t index = 0; index < count; ++index)
    all.emplace_back(batch[index].result, buffers[index] + pairs[index].heard());
  return all;
}

TEST(Transfers, IoUringDoesWhatPlainCallsDo) {
  Transfers ring{true};
  if (!ring.why_no_io_uring().empty()) GTEST_SKIP() << "no io_uring: " << ring.why_no_io_uring();
  Transfers plain{false};
  for (const std::size_t count : {1, 3, 128, 129, 200})
    EXPECT_EQ(outcomes(ring, count), outcomes(plain, count));
  EXPECT_EQ(ring.why_no_io_uring(), "");
  const auto all = outcomes(ring, 200);
  for (const std::ptrdiff_t result : {-EAGAIN, -EPIPE, 0, 5, 8})
    EXPECT_NE(std::ranges::find(all, result, &decltype(all)::value_type::first), all.end()) << result;
}

// Reads until its input ends, and tells of each read.
struct Listener : std::enable_shared_from_this<Listener> {
  Listener(EventLoop& loop, Socket socket) : channel(loop, std::move(socket), {}) {}

  void read() { channel.read(space, Channel::Handler::of<&Listener::on_read>(shared_from_this())); }

  void on_read(Channel::Failure failure, std::size_t bytes) {
    told(*this, failure ? "(" + failure.message() + ")" : std::string{space.data(), bytes});
    if (!failure) read();
  }

  void write(std::string_view bytes) {
    channel.write(bytes, Channel::Handler::of<&Listener::on_written>(shared_from_this()));
  }
  void on_written(Channel::Failure /*failure*/, std::size_t /*bytes*/) { told(*this, "(written)"); }

  Channel channel;
  std::array<char, 4> space{};
  std::function<void(Listener&, const std::string&)> told;
};

class Channels : public testing::TestWithParam<bool> {
 protected:
  Channels() {
    loop_.every(60s, [this] { loop_.stop(); });
  }

  std::shared_ptr<Listener> listen(SocketPair& pair, decltype(Listener::told) told) {
    auto listener = std::make_shared<Listener>(loop_, std::move(pair.near));
    listener->told = std::move(told);
    listener->read();
    return listener;
  }

  EventLoop loop_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(IoUring, Channels, testing::Bool());

TEST_P(Channels, ATurnReadsAllThenRunsTasksAndThenWrites) {
  std::vector<SocketPair> pairs;
  std::string order;
  for (int count = 0; count < 4; ++count) {
    pairs.emplace_back(SocketPair::make()).say("r");
    listen(pairs.back(), [&](Listener& one, const std::string& what) {
      order += what == "(written)" ? "w" : what;
      if (what != "r") return loop_.stop();
      one.write("answer");
      loop_.post([&] { loop_.post([&] { order += "t"; }); });
    });
  }
  loop_.run();
  EXPECT_EQ(order, "rrrrttttwwww");
  for (const SocketPair& pair : pairs) EXPECT_EQ(pair.heard(), "answer");
}

TEST_P(Channels, ATaskThatAlwaysPostsAnotherStarvesNeitherSocketsNorTimers) {
  SocketPair pair = SocketPair::make();
  std::string heard;
  listen(pair, [&](Listener& /*one*/, const std::string& what) {
    heard = what;
    loop_.stop();
  });
  std::function<void()> again = [&] { loop_.post(again); };
  loop_.post(again);
  loop_.after(1ms, [&] { pair.say("hi"); });
  loop_.run();
  EXPECT_EQ(heard, "hi");
}

// Epoll tells of each only once.
TEST_P(Channels, InputBeyondAFullReadAndAnEndBehindAShortOneAreNotMissed) {
  std::vector<SocketPair> pairs;
  std::array<std::string, 4> heard;
  std::size_t ended = 0;
  for (std::string& text : heard) {
    pairs.emplace_back(SocketPair::make()).say("0123456789");
    shutdown(pairs.back().far.descriptor(), SHUT_WR);
    listen(pairs.back(), [&](Listener& /*one*/, const std::string& what) {
      text += what + " ";
      if (what.starts_with('(') && ++ended == heard.size()) loop_.stop();
    });
  }
  loop_.run();
  for (const std::string& text : heard) EXPECT_EQ(text, "0123 4567 89 (End of file) ");
}

TEST_P(Channels, AWriteThatWaitsNeverReachesTheNextOwnerOfItsDescriptor) {
  SocketPair first = SocketPair::make();
  const int descriptor = first.near.descriptor();
  const auto closed = listen(first, [&](Listener& /*one*/, const std::string& what) {
    if (what == "(written)") loop_.stop();
  });
  closed->write("secret");
  closed->channel.close();
  const SocketPair second = SocketPair::make();
  ASSERT_EQ(second.near.descriptor(), descriptor);
  loop_.run();
  EXPECT_EQ(first.heard() + second.heard(), "");
}

TEST_P(Channels, ALoopThatEndsFreesAndClosesThoseThatWait) {
  SocketPair pair = SocketPair::make();
  std::weak_ptr<Listener> waiting;
  {
    EventLoop loop{GetParam()};
    const auto listener = std::make_shared<Listener>(loop, std::move(pair.near));
    listener->read();
    listener->write("unsent");
    waiting = listener;
  }
  EXPECT_TRUE(waiting.expired());
  char byte = 0;
  EXPECT_EQ(recv(pair.far.descriptor(), &byte, 1, MSG_DONTWAIT), 0);
}

}  // namespace
}  // namespace bloomery::test
