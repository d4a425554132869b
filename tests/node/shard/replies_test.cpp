#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <random>

#include "common/base/limits.hpp"
#include "common/protocol/key_batch.hpp"
#include "node/storage/encoding.hpp"
#include "tests/node/shard/serve_read.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using filter::Answer;
using limits::kib;
using limits::mib;
using testing::Each;
using testing::ElementsAre;
using Answers = std::vector<Answer>;

constexpr PartitionId only_partition{1, 0};

Descriptor of_type(filter::KindId type, std::uint64_t capacity) {
  Descriptor filter = describe(1, 1, {.blocks = 64, .capacity = capacity, .blocks_per_key = 1});
  filter.goal.kind_id = filter.first_layer.kind_id = type;
  if (type == filter::KindId::rolling) filter.goal.window_seconds = 4;
  return filter;
}

struct Server {
  MemoryDatabase log;
  MemoryDatabase pages;
  std::optional<Storage> storage{std::in_place, log, pages};

  [[nodiscard]] std::vector<std::string> pages_of_replies() const {
    const std::string first =
        make_key(ShardId{0}) + checkpoint::page_key(only_partition, {{PagedReplies::routers_layer}});
    std::vector<std::string> keys;
    for (const auto& [key, value] : pages.values()) {
      if (key >= first && key.size() == first.size()) keys.push_back(key);
    }
    return keys;
  }
};

// A shard with one filter, and requests that are known by their numbers.
class Writes {
 public:
  explicit Writes(const Descriptor& filter) { history.append(command::Create{history.new_ticket(), filter}); }

  [[nodiscard]] command::Add request(std::uint64_t number, bool kept, std::uint32_t keys,
                                     Duration later) const {
    command::Add add = add_keys(only_partition, number % 40, keys, {});
    const RequestId id = kept ? bound_to({std::mt19937_64{number}(), number}, add.keys->hashes)
                              : RequestId{number % 3, number};
    add.ticket = {id, history.state().time() + later + 2s, kept};
    return add;
  }

  Answers add(std::uint64_t number, std::uint32_t keys, Duration later = 1ms) {
    return std::get<response::Answers>(history.append(request(number, true, keys, later), later)).answers;
  }

  [[nodiscard]] Answers check(std::uint64_t number, std::uint32_t keys) const {
    return std::get<response::Answers>(
               test::serve_read(history.state(), request::Check{*request(number, true, keys, {}).keys}))
        .answers;
  }

  void let_window_pass() {
    while (history.state().partitions().find(only_partition)->rotation_due()) {
      history.append(command::Rotate{{only_partition}}, 1s);
    }
  }

  History history;
};

TEST(Repeat, AfterItsWindowGetsItsFirstAnswersAndLeavesItsKeysPresent) {
  Writes writes{of_type(filter::KindId::rolling, 100)};
  writes.history.version = newest_version;
  writes.add(41, 1);
  const Answers first = writes.add(1, 3);
  ASSERT_THAT(first, ElementsAre(Answer::no, Answer::yes, Answer::yes));
  writes.let_window_pass();
  ASSERT_THAT(writes.check(1, 3), Each(Answer::no));
  EXPECT_EQ(writes.add(1, 3), first);
  EXPECT_THAT(writes.check(1, 3), Each(Answer::yes));
}

TEST(Repeat, ThatFindsNoRoomToRenewItsKeysIsNotAcknowledgedUntilThereIs) {
  const Descriptor filter = of_type(filter::KindId::rolling, 3);
  Writes writes{filter};
  writes.history.version = newest_version;
  writes.add(41, 1);
  const Answers first = writes.add(1, 3);
  writes.let_window_pass();
  writes.add(2, 3);
  EXPECT_THAT(writes.add(1, 3), Each(Answer::unsettled));

  const std::uint64_t generation =
      writes.history.state().partitions().find(only_partition)->state->generation();
  writes.history.append(command::Grow{{{only_partition, 1, {filter.first_layer}, generation}}});
  EXPECT_EQ(writes.add(1, 3), first);
  EXPECT_THAT(writes.check(1, 3), Each(Answer::yes));
}

TEST(Repeat, InAnEntryOfVersionOneChangesNothingAsOnAReplicaOfThatVersion) {
  Writes writes{of_type(filter::KindId::rolling, 100)};
  const Answers first = writes.add(1, 3);
  writes.let_window_pass();
  const std::uint64_t digest = writes.history.state().digest();
  EXPECT_EQ(writes.add(1, 3), first);
  EXPECT_EQ(writes.history.state().digest(), digest);
}

// Every reply in one map, for as long as its tickets ask.
class PlainTwin {
 public:
  explicit PlainTwin(const Descriptor& filter) : bloom{filter::AnyState::start(filter.first_layer)} {}

  Answers write(const command::Add& write, bool removes, ShardTime now) {
    Answers answers(write.keys->size());
    if (const std::string* first = replies_.find(write.ticket.id, now)) {
      answers = std::get<response::Answers>(codec::decode<Response>(*first).value()).answers;
    } else if (removes) {
      bloom->remove(write.keys->hashes, answers);
    } else {
      bloom->add(write.keys->hashes, answers);
    }
    replies_.remember(write.ticket, response::Answers{answers});
    return answers;
  }

  filter::AnyState bloom;

 private:
  ReplyMemory replies_;
};

void write_and_repeat(Writes& writes, const Descriptor& filter, std::mt19937_64& random) {
  PlainTwin twin{filter};
  for (std::uint64_t count = 1; count <= 400; ++count) {
    const std::uint64_t back =
        random() % 3 > 0 ? 0 : random() % (random() % 2 == 0 ? count : std::min<std::uint64_t>(count, 30));
    const std::uint64_t number = count - back;
    const Duration later = random() % 100 == 0 ? Duration{5min} : std::chrono::milliseconds{random() % 80};
    const command::Add write = writes.request(number, number % 5 < 3, 1 + number % 19, later);
    const bool removes = filter.goal.kind_id == filter::KindId::counters && number % 7 < 3;
    const Response given = writes.history.append(
        removes ? Command{KeyWrite<request::Remove>{write.ticket, write.keys}} : Command{write}, later);
    ASSERT_EQ(std::get<response::Answers>(given).answers,
              twin.write(write, removes, writes.history.state().time()));
  }
  EXPECT_EQ(writes.history.state().partitions().find(only_partition)->state->digest(), twin.bloom->digest());
}

// With so little memory, a page ends after a dozen replies, and every closed one goes cold.
TEST(ColdReplies, WithCrashesSnapshotsAndEvictionAreWhatAMapInMemoryGives) {
  constexpr std::uint64_t memory = 128 * kib;
  for (std::uint64_t seed = 1; seed <= 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937_64 random{seed};
    const Descriptor filter =
        of_type(seed % 3 == 0 ? filter::KindId::bloom : filter::KindId::counters, 30'000);
    Writes writes{filter};
    write_and_repeat(writes, filter, random);

    auto server = std::make_unique<Server>();
    auto replica = std::make_unique<PlainReplica>(writes.history, *server->storage, memory);
    while (replica->logged() < writes.history.last() && !HasFailure()) {
      if (seed % 2 == 0) replica->keep_cold();
      replica->advance_to(replica->logged() + 1 + random() % 8);
      for (std::uint64_t slices = random() % 4; slices > 0; --slices)
        replica->write_slice(random() % 2 == 0 ? 1 : mib);
      if (random() % 12 == 0) {
        server->storage.emplace(server->log, server->pages);
        server->log.crash(random());
        server->pages.crash(random());
        replica = std::make_unique<PlainReplica>(writes.history, *server->storage, memory);
      } else if (random() % 20 == 0) {
        auto next_server = std::make_unique<Server>();
        auto next = std::make_unique<PlainReplica>(writes.history, *next_server->storage, memory);
        next->install_from(*server->storage, kib);
        replica = std::move(next);
        server = std::move(next_server);
      }
    }
    replica->checkpoint();
    replica->advance_to(writes.history.last());
    EXPECT_EQ(replica->state().digest(), writes.history.state().digest());
  }
}

// A replica that has stored so many replies, in three rounds.
class StoredReplies : public testing::Test {
 protected:
  static constexpr std::uint64_t requests = 3000;

  StoredReplies() {
    for (std::uint64_t number = 0; number < requests; ++number) writes.add(number, 2);
    for (std::uint64_t round = 1; round <= 3; ++round) {
      replica.advance_to(1 + round * requests / 3);
      replica.checkpoint();
    }
  }

  Writes writes{of_type(filter::KindId::counters, 30'000)};
  Server server;
  PlainReplica replica{writes.history, *server.storage};
};

TEST_F(StoredReplies, LeaveMemoryAndAreWrittenOnce) {
  EXPECT_LT(replica.state().partitions().find(only_partition)->paged_replies().footprint(), kib);
  EXPECT_LT(server.pages.bytes(), 20 * requests + 8 * kib);

  const MemoryDatabase::Values before = server.pages.values();
  const std::vector<std::string> keys = server.pages_of_replies();
  ASSERT_EQ(keys.size(), 3U);
  writes.add(requests, 2);
  replica.advance_to(writes.history.last());
  replica.checkpoint();
  for (const std::string& key : keys) EXPECT_EQ(server.pages.values().at(key), before.at(key));
}

TEST_F(StoredReplies, AreReadForARepeatAndNotForANewRequest) {
  for (std::uint64_t number = requests; number < 2 * requests; ++number) writes.add(number, 2);
  replica.advance_to(writes.history.last());
  EXPECT_EQ(replica.fetches(), 0U);

  EXPECT_THAT(writes.add(7, 2), Each(Answer::yes));
  replica.advance_to(writes.history.last());
  EXPECT_EQ(replica.fetches(), 1U);
}

TEST_F(StoredReplies, LeaveTheDiskOnceTheyExpireThoughNoWriteComes) {
  writes.history.append(command::NoOp{}, limits::idempotency_window + 3s);
  replica.advance_to(writes.history.last());
  EXPECT_GT(replica.state().partitions().changes().expired_bytes, 10 * requests);
  replica.checkpoint();
  EXPECT_THAT(server.pages_of_replies(), testing::IsEmpty());
  EXPECT_EQ(PlainReplica(writes.history, *server.storage).state().digest(), writes.history.state().digest());
}

TEST_F(StoredReplies, ThatAreDamagedOrMissingNeverLetARepeatCountTwice) {
  writes.add(7, 2);
  const auto repeat = [this] { replica.advance_to(writes.history.last()); };
  const auto fails = [](const char* how) {
    return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(how));
  };
  const std::string key = server.pages_of_replies().front();
  server.pages.damage(key, *server.pages.values().at(key) + '\0');
  EXPECT_THAT(repeat, fails("partition 0, page 0 of replies fails its checksum"));
  server.pages.damage(key, std::nullopt);
  EXPECT_THAT(repeat, fails("partition 0, page 0 of replies is missing"));
}

TEST_F(StoredReplies, ThatAreDamagedCostAServerWithNoPeersOnlyTheirFilter) {
  server.storage->stand_alone("", {});
  server.pages.damage(server.pages_of_replies().front(), std::nullopt);
  const PagedReplies::Page& page =
      replica.state().partitions().find(only_partition)->paged_replies().pages(true).front();
  const job::FetchCold read{{ColdReply{only_partition, page.id, page.slot, page.checksum}}};
  const DiskResult result = server.storage->run({.work = read}).value().value();
  EXPECT_THAT(std::get<outcome::ColdFetched>(result.outcome).fetched->damaged,
              ElementsAre(testing::Pair(only_partition.filter, testing::HasSubstr("of replies is missing"))));
}

TEST(ReplyIndex, HoldsARequestOnceForAllPartitionsAndOnlyWhileAPageNeedsIt) {
  constexpr std::size_t pages = 30;
  constexpr std::size_t page_replies = 3000;
  ReplyIndex index{32 * mib};
  std::mt19937_64 random{1};
  std::vector<std::vector<std::uint64_t>> groups(pages, std::vector<std::uint64_t>(page_replies));
  std::vector<ReplyIndex::Entries> live;
  for (std::vector<std::uint64_t>& page : groups) {
    std::ranges::generate(page, std::ref(random));
    for (int partition = 0; partition < 4; ++partition)
      live.push_back(index.enter(page, ReplyIndex::Age::recent));
  }
  const std::uint64_t bytes = index.trim();
  EXPECT_LT(bytes, 8 * pages * page_replies);

  // A partition that comes back from the disk meets them all again.
  for (const std::vector<std::uint64_t>& page : groups) {
    const ReplyIndex::Entries entries = index.enter(page, ReplyIndex::Age::any);
    ASSERT_TRUE(
        std::ranges::all_of(page, [&](std::uint64_t group) { return entries.meet(index.find(group)); }));
  }
  EXPECT_EQ(index.trim(), bytes);

  int wrong = 0;
  for (int request = 0; request < 50'000; ++request) wrong += index.find(random()).empty() ? 0 : 1;
  EXPECT_LT(wrong, 15);

  live.clear();
  EXPECT_EQ(index.trim(), 0U);
}

}  // namespace
}  // namespace bloomery::test
