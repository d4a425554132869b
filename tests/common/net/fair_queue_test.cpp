#include "common/net/http/fair_queue.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <string>

namespace bloomery::http {
namespace {

using limits::kib;
using limits::mib;

struct SetClock final : Clock {
  [[nodiscard]] Instant now() const override { return time; }
  Instant time{1h};
};

// One loop's queue, with no socket. `started` has a letter for each request that started.
class Turns : public testing::Test {
 protected:
  Flow& connect(std::uint64_t address, std::uint64_t token = 0) {
    flows.emplace_back(clients, address).set_token(token);
    return flows.back();
  }

  // It stays in flight. False if it has to wait.
  bool send(Flow& flow, char letter, std::size_t bytes = 0, bool is_company = true) {
    const auto start = [this, letter] { started += letter; };
    const bool at_once = queue.try_start(flow, {bytes, bytes, is_company}, now);
    at_once ? start() : queue.wait(flow, start);
    return at_once;
  }

  // Answered as soon as it starts, and followed by the next.
  void keep_sending(Flow& flow, char letter, std::size_t bytes) {
    const auto start = [=, this, &flow] {
      started += letter;
      queue.finish(flow, 0, clock);
      answered.emplace_back([=, this, &flow] { keep_sending(flow, letter, bytes); });
    };
    queue.try_start(flow, {bytes, bytes}, now) ? start() : queue.wait(flow, start);
  }

  std::string turn() {
    started.clear();
    for (const auto& send_next : std::exchange(answered, {})) send_next();
    queue.run_turn(now);
    now += 50us;
    return started;
  }

  // Makes the flow's client heavy, and gives it company.
  void begin_flood(Flow& flow) {
    ASSERT_TRUE(send(flow, 'f', 3 * mib));
    queue.finish(flow, 0, clock);
    ASSERT_TRUE(send(quiet, 'q'));
    queue.finish(quiet, 0, clock);
    started.clear();
  }

  SetClock clock;
  Instant& now = clock.time;
  std::shared_ptr<Contention> contention = std::make_shared<Contention>();
  Clients clients;
  std::deque<Flow> flows;
  FairQueue queue{contention};
  Flow& quiet = connect(99);
  std::string started;
  std::vector<std::function<void()>> answered;
};

TEST_F(Turns, ALoneClientNeverWaitsHoweverFastItIs) {
  for (int count = 0; count < 64; ++count) keep_sending(connect(1), 'f', mib);
  for (int count = 0; count < 5000; ++count) ASSERT_EQ(turn().size(), 64U);
}

TEST_F(Turns, ProbesAndStrangersSlowNobody) {
  Flow& flood = connect(1);
  for (int count = 0; count < 10; ++count) {
    EXPECT_TRUE(send(flood, 'f', 3 * mib));
    EXPECT_TRUE(send(quiet, 'q', 0, false));
  }
}

TEST_F(Turns, AQuietClientStartsAtOnceAndItsTurnHasNothingElse) {
  for (int count = 0; count < 1000; ++count) keep_sending(connect(1), 'f', 0);
  EXPECT_TRUE(send(quiet, 'q'));
  EXPECT_EQ(turn(), "ffffffff");
  EXPECT_TRUE(send(quiet, 'q'));
  EXPECT_EQ(turn(), "");
  // Never two turns running, or steady light traffic would starve it.
  EXPECT_TRUE(send(quiet, 'q'));
  EXPECT_EQ(turn(), "ffffffff");
}

TEST_F(Turns, AnotherTokenAtTheSameAddressIsAnotherClient) {
  Flow& flood = connect(1, 7);
  Flow& other = connect(1, 8);
  EXPECT_TRUE(send(flood, 'f', 3 * mib));
  EXPECT_TRUE(send(other, 'o', mib));
  EXPECT_FALSE(send(connect(1, 7), 'f'));
}

TEST_F(Turns, HeavyClientsGetEqualSharesWhateverTheirConnectionsAndBatches) {
  for (int count = 0; count < 1000; ++count) keep_sending(connect(1), 'm', 0);
  for (int count = 0; count < 4; ++count) keep_sending(connect(2), 'b', 1020 * kib);
  std::string all;
  for (int count = 0; count < 2000; ++count) all += turn();
  const auto many = static_cast<double>(std::ranges::count(all, 'm')) * 4 * kib;
  const auto big = static_cast<double>(std::ranges::count(all, 'b')) * mib;
  EXPECT_GT(big, 32.0 * mib);
  EXPECT_NEAR(many / big, 1, 0.1);
}

TEST_F(Turns, ALightConnectionPassesTheHeavyOnesOfItsOwnClient) {
  for (int count = 0; count < 16; ++count) EXPECT_TRUE(send(connect(1), 'f', mib));
  Flow& light = connect(1);
  EXPECT_FALSE(send(light, 'l'));
  for (int count = 0; count < 16; ++count) EXPECT_FALSE(send(connect(1), 'f', mib));
  EXPECT_EQ(turn(), "l");
  EXPECT_FALSE(FairQueue::is_heavy(light, now));
  EXPECT_TRUE(FairQueue::is_heavy(flows.back(), now));
}

TEST_F(Turns, SingleKeysAreLightBesideTheBatchesOfManyConnections) {
  for (int count = 0; count < 64; ++count) keep_sending(connect(1), 'f', 20 * kib);
  for (int count = 0; count < 20; ++count) ASSERT_EQ(turn().size(), 64U);
  keep_sending(connect(1), 'l', 30);
  std::string all;
  for (int count = 0; count < 100; ++count) all += turn();
  EXPECT_GE(std::ranges::count(all, 'l'), 99);
  EXPECT_GE(std::ranges::count(all, 'f'), 49);
}

TEST_F(Turns, AFloodHasOneWindowInFlight) {
  begin_flood(connect(1));
  for (int count = 0; count < 4; ++count) EXPECT_FALSE(send(connect(1), 'f', mib));
  Flow& first = flows[2];
  EXPECT_EQ(turn(), "f");
  EXPECT_FALSE(queue.run_turn(now));
  queue.finish(first, 0, clock);
  EXPECT_EQ(turn(), "f");
  EXPECT_EQ(turn(), "");
}

TEST_F(Turns, AfterALargeBatchAFloodRestsTwiceAsLongAsThatTook) {
  begin_flood(connect(1));
  for (int count = 0; count < 2; ++count) EXPECT_FALSE(send(connect(1), 'f', 2 * mib));
  const Instant began = now;
  EXPECT_EQ(turn(), "f");
  now = began + 3ms;
  queue.finish(flows[2], 0, clock);
  now = began + 8ms;
  EXPECT_EQ(turn(), "");
  now = began + 9ms;
  EXPECT_EQ(turn(), "f");
}

TEST_F(Turns, RequestsThatHangDoNotHoldUpTheRestForLong) {
  begin_flood(connect(1));
  for (int count = 0; count < 3; ++count) EXPECT_FALSE(send(connect(1), 'f', mib));
  EXPECT_EQ(turn(), "f");
  now += 50ms;
  EXPECT_EQ(turn(), "f");
  // The one that was given up on no longer counts, in either direction.
  queue.finish(flows[2], 0, clock);
  EXPECT_EQ(turn(), "");
  queue.finish(flows[3], 0, clock);
  EXPECT_EQ(turn(), "f");
}

TEST_F(Turns, AllStartOnceTheCompanyHasLeft) {
  begin_flood(connect(1));
  for (int count = 0; count < 5; ++count) EXPECT_FALSE(send(connect(1), 'f', mib));
  queue.withdraw(flows.back());
  now += Contention::memory;
  EXPECT_EQ(turn(), "ffff");
  EXPECT_TRUE(queue.empty());
}

TEST_F(Turns, AQuietClientOnAnotherLoopCounts) {
  Flow& flood = connect(1);
  EXPECT_TRUE(send(flood, 'f', 3 * mib));
  queue.finish(flood, 0, clock);
  Clients others;
  Flow elsewhere{others, 2};
  EXPECT_TRUE(FairQueue{contention}.try_start(elsewhere, {}, now));
  EXPECT_FALSE(send(flood, 'f', mib));
}

TEST_F(Turns, LargeRepliesMakeAClientHeavyAndRestMakesItLight) {
  Flow& reader = connect(1);
  EXPECT_TRUE(send(reader, 'r'));
  queue.finish(reader, 8 * mib, clock);
  EXPECT_TRUE(FairQueue::is_heavy(reader, now));
  EXPECT_FALSE(FairQueue::is_heavy(reader, now + 1s));
}

TEST_F(Turns, ConnectingAnewDoesNotMakeAClientLight) {
  begin_flood(connect(1));
  flows.pop_back();
  EXPECT_FALSE(send(connect(1), 'f'));
}

TEST_F(Turns, OnlyWhoHasManyConnectionsIsBlamedForThem) {
  EXPECT_TRUE(quiet.address_has_many_connections() && quiet.client_has_many_connections());
  for (int count = 0; count < 10; ++count) connect(1, 7);
  const Flow& flood = flows.back();
  const Flow& neighbour = connect(1, 8);
  EXPECT_TRUE(flood.address_has_many_connections() && flood.client_has_many_connections());
  EXPECT_FALSE(quiet.address_has_many_connections());
  EXPECT_FALSE(neighbour.client_has_many_connections());
}

}  // namespace
}  // namespace bloomery::http
