#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "node/storage/encoding.hpp"
#include "tests/node/serving/hosts.hpp"

namespace bloomery::test {
namespace {

using filter::Answer;
using testing::AllOf;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::SizeIs;
using testing::VariantWith;

const Hosts::Setup three_nodes{.record = {0, 0, 1, {1, 2, 3}}, .nodes = 3};

auto unanswered() { return testing::Pointee(testing::Eq(std::nullopt)); }

template <class Kind>
auto is(const testing::Matcher<const Kind&>& detail = testing::_) {
  return testing::Pointee(testing::Optional(Field(&Reply::response, VariantWith<Kind>(detail))));
}

auto is_error(ErrorCode code, const std::string& text = "") {
  return is<Error>(AllOf(Field(&Error::code, code), Field(&Error::message, HasSubstr(text))));
}

auto answers_all(Answer answer) {
  return is<response::Answers>(
      Field(&response::Answers::answers, AllOf(testing::Not(SizeIs(0)), Each(answer))));
}

auto counts_are(const std::vector<std::uint32_t>& counts) {
  return is<response::Counts>(Field(&response::Counts::answers, counts));
}

Descriptor wanted(filter::Goal goal) {
  return {.name = "f", .goal = goal, .first_layer = filter::plan(goal).value().first_layer};
}

const filter::Goal plain{.capacity = 1000, .error_rate = 1e-6, .partitions = 1};
const filter::Goal counting{.capacity = 1000,
                            .error_rate = 1e-6,
                            .grow = false,
                            .partitions = 1,
                            .kind_id = filter::KindId::counters};

// A cluster in which node 1 serves, and has the filter "f".
class Script : public testing::Test {
 protected:
  void start(const Hosts::Setup& setup = {}, const filter::Goal& goal = plain) {
    hosts.emplace(setup);
    hosts->run_for(2s);
    filter = std::get<response::Created>(write(request::Create{wanted(goal)})->value().response).descriptor;
  }

  Ticket ticket(ShardTime deadline = 1h) { return {{1, ++tickets_}, deadline}; }
  Hosts::Awaited write(Request request) { return hosts->send(1, std::move(request), ticket()); }
  Hosts::Awaited ask(Request request) { return hosts->send(1, std::move(request)); }

  [[nodiscard]] KeyBatch keys(std::uint64_t seed, std::uint32_t count = 1) const {
    KeyBatch batch{{filter.id, filter.generation}, {{0, count}}};
    std::mt19937_64 random{seed};
    while (batch.size() < count) batch.hashes.push_back(random());
    return batch;
  }

  LogIndex last_logged() {
    return std::get<response::Report>(ask(request::Inspect{})->value().response).last.index;
  }
  response::Measurement measure() {
    return std::get<response::Measurement>(ask(request::Measure{{filter.id}})->value().response);
  }

  // Cuts off node 1, and holds all up until its lease has ended.
  void lose_lease() {
    hosts->cut_off = {1};
    hosts->pause(node::timing::lease);
  }

  std::optional<Hosts> hosts;
  Descriptor filter;

 private:
  std::uint64_t tickets_ = 0;
};

using Lease = Script;

TEST_F(Lease, ACheckWaitsForItAndIsThenAnswered) {
  start(three_nodes);
  lose_lease();
  const auto check = ask(request::Check{keys(1)});
  EXPECT_THAT(check, unanswered());

  hosts->cut_off = {};
  hosts->run_for(node::timing::heartbeat);
  EXPECT_THAT(check, answers_all(Answer::no));
}

TEST_F(Lease, ACheckGivesUpAfterASecondAndIsNotToldTheTime) {
  start(three_nodes);
  lose_lease();
  const auto check = ask(request::Check{keys(1)});
  hosts->run_for(900ms);
  EXPECT_THAT(check, unanswered());

  hosts->run_for(100ms);
  ASSERT_THAT(check, is<response::Busy>());
  EXPECT_FALSE(check->value().time);
}

TEST_F(Lease, OnlySoManyCallsWaitForIt) {
  Hosts::Setup setup = three_nodes;
  setup.tuning.backlog_bytes = 64 * limits::kib;
  start(setup);
  lose_lease();
  for (int calls = 0; calls < 64; ++calls) ASSERT_THAT(ask(request::Ping{}), unanswered());
  EXPECT_THAT(ask(request::Ping{}), is<response::Busy>());
}

using Commit = Script;

TEST_F(Commit, AnAddIsAnsweredAndSeenOnlyOnceEveryReplicaHasSyncedIt) {
  start(three_nodes);
  for (const NodeId slow : {1U, 2U, 3U}) {
    hosts->slow_disks = {slow};
    const auto add = write(request::Add{keys(slow)});
    hosts->run_for(200ms);
    EXPECT_THAT(add, unanswered());
    EXPECT_THAT(ask(request::Check{keys(slow)}), answers_all(Answer::no));

    hosts->slow_disks = {};
    hosts->settle();
    EXPECT_THAT(add, answers_all(Answer::yes));
    EXPECT_THAT(ask(request::Check{keys(slow)}), answers_all(Answer::yes));
  }
}

TEST_F(Commit, AddsWaitInOrderForRoomInTheLogWhileChecksGoOn) {
  start({.tuning = {.unapplied_bytes = 4096}});
  hosts->slow_disks = {1};
  const auto large = write(request::Add{keys(1, 600)});
  const LogIndex logged = last_logged();
  const auto first = write(request::Add{keys(2)});
  const auto second = write(request::Add{keys(2)});
  EXPECT_EQ(last_logged(), logged);
  EXPECT_THAT(ask(request::Check{keys(2)}), answers_all(Answer::no));

  hosts->slow_disks = {};
  hosts->settle();
  EXPECT_THAT(large, answers_all(Answer::yes));
  EXPECT_THAT(first, answers_all(Answer::yes));
  EXPECT_THAT(second, answers_all(Answer::no));
}

using EndOfEpoch = Script;

TEST_F(EndOfEpoch, AllThatWaitAreSentToTheNewLeader) {
  start(three_nodes);
  hosts->cut_off = {1};
  const auto logged = write(request::Add{keys(1)});
  const auto reserving = write(request::BeginImport{wanted(plain), true});
  lose_lease();
  const auto unlogged = write(request::Add{keys(2)});
  const auto check = ask(request::Check{keys(1)});

  const ShardRecord next{9, 9, 2, {2, 3}};
  hosts->cut_off = {};
  hosts->publish(next);
  hosts->settle();
  for (const auto& call : {logged, reserving, unlogged, check, ask(request::Ping{})}) {
    ASSERT_THAT(call, is<response::NotLeader>(Field(&response::NotLeader::record, next)));
    EXPECT_FALSE(call->value().time);
  }
}

using Dispatch = Script;

TEST_F(Dispatch, AFollowerAnswersOnlyWhatAnyReplicaMay) {
  start(three_nodes);
  EXPECT_THAT(hosts->send(2, request::Check{keys(1)}), is<response::NotLeader>());
  EXPECT_THAT(hosts->send(2, request::Inspect{}), is<response::Report>());
  hosts->run_for(node::timing::heartbeat);
  EXPECT_THAT(hosts->send(2, request::Inventory{{.limit = 9}}),
              is<response::Inventory>(Field(&response::Inventory::listed, SizeIs(1))));
}

TEST_F(Dispatch, WhatIsMalformedOrOutOfDateIsRefusedAndNotLogged) {
  start();
  const LogIndex logged = last_logged();
  KeyBatch cut = keys(1, 2);
  cut.hashes.pop_back();
  EXPECT_THAT(write(request::Add{cut}), is_error(ErrorCode::invalid_request));
  EXPECT_THAT(write(request::Create{}), is_error(ErrorCode::invalid_request));
  EXPECT_THAT(write(request::Replace{.name = "f", .from = "f"}), is_error(ErrorCode::invalid_request));
  EXPECT_THAT(write(request::SetExpiry{.name = "f", .left = Duration::max()}),
              is_error(ErrorCode::invalid_request));

  ++filter.generation;
  EXPECT_THAT(write(request::Add{keys(1)}), is<response::NoPartition>());
  EXPECT_THAT(ask(request::Check{keys(1)}), is<response::NoPartition>());
  EXPECT_EQ(last_logged(), logged);
}

using Tickets = Script;

TEST_F(Tickets, AWriteAfterItsDeadlineChangesNothing) {
  start({}, counting);
  const auto add = write(request::Add{keys(1)});
  const ShardTime now = add->value().time.value();
  EXPECT_THAT(hosts->send(1, request::Add{keys(2)}, ticket(now)), is<response::Expired>());
  EXPECT_THAT(hosts->send(1, request::Remove{keys(1)}, ticket(now)), is<response::Expired>());
  EXPECT_THAT(hosts->send(1, request::Drop{"f"}, ticket(now)), is<response::Expired>());
  EXPECT_THAT(ask(request::Check{keys(1)}), answers_all(Answer::yes));
  EXPECT_THAT(ask(request::Check{keys(2)}), answers_all(Answer::no));
}

TEST_F(Tickets, ARepeatGetsTheFirstAnswersAndCountsOnce) {
  start({}, counting);
  const Ticket add = ticket();
  for (int attempts = 0; attempts < 3; ++attempts) {
    EXPECT_THAT(hosts->send(1, request::Add{keys(1)}, add), answers_all(Answer::yes));
  }
  const Ticket remove = ticket();
  for (int attempts = 0; attempts < 2; ++attempts) {
    EXPECT_THAT(hosts->send(1, request::Remove{keys(1)}, remove), answers_all(Answer::yes));
  }
  EXPECT_THAT(ask(request::Check{keys(1)}), answers_all(Answer::no));
}

TEST_F(Tickets, ARepeatedDropSparesTheNamesNextFilterAndIsNotLogged) {
  start();
  const Ticket drop = ticket();
  EXPECT_THAT(hosts->send(1, request::Drop{"f"}, drop), is<response::Success>());
  EXPECT_THAT(write(request::Create{wanted(plain)}), is<response::Created>());
  const LogIndex logged = last_logged();
  EXPECT_THAT(hosts->send(1, request::Drop{"f"}, drop), is<response::Success>());
  EXPECT_THAT(ask(request::Lookup{"f"}),
              is<response::Filters>(Field(&response::Filters::descriptors, SizeIs(1))));
  EXPECT_EQ(last_logged(), logged);
}

using Counts = Script;

TEST_F(Counts, FollowAddsAndRemovesAndAreNotLogged) {
  start(three_nodes, counting);
  for (const std::uint32_t first : {3, 2, 2})
    ASSERT_THAT(write(request::Add{keys(1, first)}), is<response::Answers>());
  ASSERT_THAT(write(request::Remove{keys(1)}), answers_all(Answer::yes));
  const LogIndex logged = last_logged();
  EXPECT_THAT(ask(request::Count{keys(1, 4)}), counts_are({2, 3, 1, 0}));
  EXPECT_EQ(last_logged(), logged);
}

TEST_F(Counts, AreNotGivenWithoutTheLease) {
  start(three_nodes, counting);
  lose_lease();
  EXPECT_THAT(ask(request::Count{keys(1)}), unanswered());
}

TEST_F(Counts, AreRefusedByAFilterThatKeepsNone) {
  start();
  EXPECT_THAT(ask(request::Count{keys(1)}), is<response::NoPartition>());
}

using Space = Script;

TEST_F(Space, AFullDiskRefusesWhatTakesSpaceButNotChecksOrDrops) {
  start({}, counting);
  hosts->shortage = {{.needed = 100, .free = 7}};
  hosts->run_for(node::timing::tick);
  const auto full = is_error(ErrorCode::out_of_disk, "100 bytes of disk space and 7 are free");
  EXPECT_THAT(write(request::Add{keys(1)}), full);
  EXPECT_THAT(write(request::Remove{keys(1)}), full);
  EXPECT_THAT(write(request::BeginImport{wanted(plain), true}), full);
  EXPECT_THAT(ask(request::Check{keys(1)}), answers_all(Answer::no));
  EXPECT_THAT(write(request::Drop{"f"}), is<response::Success>());
  EXPECT_THAT(write(request::Create{wanted(plain)}), full);
}

TEST_F(Space, WhatCouldNeverFitInMemoryIsRefusedAtOnce) {
  start({.memory = limits::mib, .tuning = {.backlog_bytes = 16 * limits::kib}});
  EXPECT_THAT(write(request::Add{keys(1, 1000)}), is_error(ErrorCode::too_large, "the batch has 9024"));
  EXPECT_THAT(write(request::Drop{"f"}), is<response::Success>());
  EXPECT_THAT(write(request::Create{wanted({.capacity = 10'000'000, .error_rate = 0.01, .partitions = 1})}),
              is_error(ErrorCode::out_of_memory));
}

TEST_F(Space, TheLargestBatchDoesNotWaitForAnEmptyBacklog) {
  start({.tuning = {.backlog_bytes = 16 * limits::kib}});
  const LogIndex logged = last_logged();
  hosts->slow_disks = {1};
  EXPECT_THAT(write(request::Add{keys(1)}), unanswered());
  EXPECT_THAT(write(request::Add{keys(2, 897)}), is_error(ErrorCode::too_large));
  EXPECT_THAT(write(request::Add{keys(2, 896)}), unanswered());
  EXPECT_EQ(last_logged(), logged + 2);
}

class Cold : public Script {
 protected:
  void SetUp() override {
    start({.tuning = {.resident_bytes = 0}});
    ASSERT_THAT(hosts->send(1, request::Add{keys(1)}, ticket(3s)), answers_all(Answer::yes));
    hosts->run_for(20s);
    hosts->slow_disks = {1};
  }
};

TEST_F(Cold, CallsWaitForTheDiskAndThenFindAllThatWasThere) {
  const auto check = ask(request::Check{keys(1)});
  const auto add = write(request::Add{keys(1)});
  const auto lookup = ask(request::Lookup{"f"});
  const auto list = ask(request::List{.limit = 9});
  const auto scan = ask(request::Scan{.limit = 9});
  EXPECT_THAT((std::vector{check, add, lookup, list, scan}), Each(unanswered()));

  hosts->slow_disks = {};
  hosts->settle();
  EXPECT_THAT(check, answers_all(Answer::yes));
  EXPECT_THAT(add, answers_all(Answer::no));
  EXPECT_THAT((std::vector{lookup, list}),
              Each(is<response::Filters>(Field(&response::Filters::descriptors, SizeIs(1)))));
  EXPECT_THAT(scan, is<response::Names>(Field(&response::Names::names, SizeIs(1))));
}

TEST_F(Cold, ACheckThatTheDiskKeepsWaitingIsBusyAndNeverAbsent) {
  const auto check = ask(request::Check{keys(1)});
  hosts->run_for(1s);
  EXPECT_THAT(check, is<response::Busy>());
}

TEST_F(Cold, DamageThatAnInventoryMeetsEndsTheServiceAtOnce) {
  node::Batch damage;
  damage.put(node::make_key(ShardId{0}) + node::checkpoint::catalog_entry_key("f"), "noise");
  ASSERT_TRUE(hosts->pages(1).write(damage));
  const auto inventory = ask(request::Inventory{.page = {.limit = 9}, .of_leader = true});
  const auto list = ask(request::List{.prefix = "whole", .limit = 9});
  hosts->slow_disks = {};
  hosts->settle();
  EXPECT_THAT(inventory, is<response::Busy>());
  EXPECT_THAT(list, is<response::NotLeader>());
}

TEST_F(Cold, TheEndOfTheEpochAnswersThoseThatWaitForTheDisk) {
  const auto check = ask(request::Check{keys(1)});
  const auto list = ask(request::List{.limit = 9});
  hosts->publish({9, 9, 2, {2}});
  hosts->settle();
  EXPECT_THAT((std::vector{check, list}), Each(is<response::NotLeader>()));
}

using Growth = Script;

TEST_F(Growth, OneAddGetsAllTheLayersThatItsKeysNeed) {
  start(three_nodes);
  EXPECT_THAT(write(request::Add{keys(1, 5000)}), answers_all(Answer::yes));
  EXPECT_THAT(ask(request::Check{keys(1, 5000)}), answers_all(Answer::yes));
  EXPECT_EQ(measure().count, 5000);
  EXPECT_EQ(measure().most_layers, 3);
}

TEST_F(Growth, AFilterThatMayNotGrowKeepsWhatFitsAndSaysWhyNotTheRest) {
  start({}, {.capacity = 1000, .error_rate = 1e-6, .grow = false, .partitions = 1});
  const auto added = std::get<response::Answers>(write(request::Add{keys(1, 5000)})->value().response);
  ASSERT_TRUE(added.error);
  EXPECT_EQ(added.error->code, ErrorCode::filter_full);
  EXPECT_EQ(added.answers.back(), Answer::unsettled);
  EXPECT_EQ(measure().count, std::ranges::count(added.answers, Answer::yes));
  EXPECT_THAT(ask(request::Check{keys(1, 1000)}), answers_all(Answer::yes));
}

// Filters whose memory follows their keys.
class Tables : public Script {
 protected:
  static filter::Goal growing(filter::KindId kind) {
    return {.capacity = 1000, .error_rate = 0.01, .partitions = 1, .kind_id = kind};
  }

  static response::Answers answers_in(const Hosts::Awaited& reply) {
    return std::get<response::Answers>(reply->value().response);
  }

  void expect_replicas_alike() {
    const auto leaders = std::get<response::Digested>(ask(request::Digest{})->value().response);
    hosts->run_for(1s);
    for (const NodeId follower : {2, 3}) {
      const auto report =
          std::get<response::Report>(hosts->send(follower, request::Inspect{})->value().response);
      EXPECT_EQ(report.digest.index, leaders.index);
      EXPECT_EQ(report.digest.digest, leaders.digest);
    }
  }
};

TEST_F(Tables, ASetGetsItsMemoryThroughTheLogAndGivesItBack) {
  start(three_nodes, growing(filter::KindId::set));
  EXPECT_LT(measure().bytes, limits::kib);
  const LogIndex logged = last_logged();
  EXPECT_THAT(write(request::Add{keys(1, 50'000)}), answers_all(Answer::yes));
  EXPECT_EQ(last_logged(), logged + 3) << "the add, a Grow, and the add again";
  EXPECT_THAT(ask(request::Check{keys(1, 50'000)}), answers_all(Answer::yes));
  EXPECT_EQ(measure().count, 50'000);
  const std::uint64_t bytes = measure().bytes;

  EXPECT_THAT(write(request::Add{keys(1, 50'000)}), answers_all(Answer::no));
  EXPECT_EQ(measure().bytes, bytes);
  EXPECT_THAT(write(request::Remove{keys(1, 49'000)}), answers_all(Answer::yes));
  EXPECT_LT(measure().bytes, bytes / 4);
  expect_replicas_alike();
}

TEST_F(Tables, ARetryAcrossAGrowthGetsTheFirstAnswersAndCountsOnce) {
  for (const filter::KindId kind : {filter::KindId::set, filter::KindId::counted_hashes}) {
    start(three_nodes, growing(kind));
    ASSERT_THAT(write(request::Add{keys(9, 100)}), answers_all(Answer::yes));
    const Ticket add = ticket();
    hosts->slow_disks = {2};
    const auto first = hosts->send(1, request::Add{keys(1, 20'000)}, add);
    const auto overlapping = hosts->send(1, request::Add{keys(1, 20'000)}, add);
    EXPECT_THAT(first, unanswered());
    hosts->slow_disks = {};
    hosts->settle();
    EXPECT_THAT(write(request::Add{keys(2, 20'000)}), answers_all(Answer::yes));
    const auto late = hosts->send(1, request::Add{keys(1, 20'000)}, add);
    EXPECT_THAT((std::vector{first, overlapping, late}), Each(answers_all(Answer::yes)));
    EXPECT_EQ(measure().count, 40'100);
    expect_replicas_alike();
  }
}

TEST_F(Tables, ASetThatFindsNoMemoryStillAnswersForTheKeysThatItHolds) {
  start({.memory = limits::mib, .tuning = {.backlog_bytes = 64 * limits::kib}}, growing(filter::KindId::set));
  std::uint64_t seed = 0;
  response::Answers last;
  while (!last.error && seed < 200) last = answers_in(write(request::Add{keys(++seed, 2000)}));
  ASSERT_TRUE(last.error);
  EXPECT_EQ(last.error.value().code, ErrorCode::out_of_memory);
  EXPECT_EQ(measure().count, (seed - 1) * 2000 + std::ranges::count(last.answers, Answer::yes));

  KeyBatch mixed = keys(1000, 2000);
  mixed.hashes.back() = keys(1).hashes.front();
  last = answers_in(write(request::Add{mixed}));
  EXPECT_THAT(last.answers, testing::Contains(Answer::unsettled));
  EXPECT_EQ(last.answers.back(), Answer::no);
  EXPECT_THAT(write(request::Add{keys(1, 2000)}), answers_all(Answer::no));

  for (seed = 1; seed <= 10; ++seed)
    EXPECT_THAT(write(request::Remove{keys(seed, 2000)}), answers_all(Answer::yes));
  EXPECT_THAT(write(request::Add{keys(1001, 2000)}), answers_all(Answer::yes));
}

TEST_F(Tables, ACountAtItsTopRefusesAnAddAndAMergeButNoOtherKey) {
  start({}, growing(filter::KindId::counted_hashes));
  const auto merge_with_itself = [this] {
    const auto cut = std::get<filter::Cut>(ask(request::ReadPiece{{filter.id}, 0, {}, 16})->value().response);
    return write(request::MergePiece{{{filter.id}, cut.piece}});
  };
  ASSERT_THAT(write(request::Add{keys(1)}), answers_all(Answer::yes));
  for (int bits = 1; bits < 32; ++bits) {
    ASSERT_THAT(merge_with_itself(), is<response::Success>());
    ASSERT_THAT(write(request::Add{keys(1)}), answers_all(Answer::no));
  }

  const response::Answers added = answers_in(write(request::Add{keys(1, 2)}));
  EXPECT_THAT(added.answers, testing::ElementsAre(Answer::unsettled, Answer::yes));
  EXPECT_EQ(added.error.value().code, ErrorCode::filter_full);
  EXPECT_THAT(added.error.value().message, HasSubstr("4294967295"));
  EXPECT_THAT(merge_with_itself(), is_error(ErrorCode::filter_full));
  EXPECT_THAT(ask(request::Count{keys(1, 2)}), counts_are({UINT32_MAX, 1}));

  EXPECT_THAT(write(request::Remove{keys(1)}), answers_all(Answer::yes));
  EXPECT_THAT(write(request::Add{keys(1)}), answers_all(Answer::no));
}

// The set "f", and a Bloom filter that leaves it little room.
class Crowding : public Tables {
 protected:
  static constexpr Duration a_few_ticks = 5 * node::timing::tick;

  void crowd(Hosts::Setup setup = {}) {
    setup.memory = 2 * limits::mib;
    start(setup, growing(filter::KindId::set));
    ASSERT_THAT(write(request::Add{keys(1, 50'000)}), answers_all(Answer::yes));
    small = create("small", growing(filter::KindId::set));
    large = create("large", {.capacity = 900'000, .error_rate = 0.01, .partitions = 1});
    ASSERT_THAT(write(request::Add{keys_in(large, 1)}), answers_all(Answer::yes));
  }

  Descriptor create(const std::string& name, const filter::Goal& goal) {
    Descriptor asked = wanted(goal);
    asked.name = name;
    return std::get<response::Created>(write(request::Create{asked})->value().response).descriptor;
  }

  [[nodiscard]] KeyBatch keys_in(const Descriptor& other, std::uint64_t seed, std::uint32_t count = 1) const {
    KeyBatch batch = keys(seed, count);
    batch.filter = {other.id, other.generation};
    return batch;
  }

  void use_large_for(Duration span) {
    for (; span > Duration{}; span -= node::timing::tick) {
      ASSERT_THAT(ask(request::Check{keys_in(large, 1)}), answers_all(Answer::yes));
      hosts->run_for(node::timing::tick);
    }
  }

  static auto lacks_room() {
    return is<response::Answers>(
        Field(&response::Answers::error, testing::Optional(Field(&Error::code, ErrorCode::overloaded))));
  }

  Descriptor small;
  Descriptor large;
};

TEST_F(Crowding, AddsThatFindNoRoomWaitTogetherAndNotInTurn) {
  crowd();
  std::vector<Hosts::Awaited> adds;
  for (const std::uint64_t seed : {2, 3, 4, 5}) adds.push_back(write(request::Add{keys(seed, 60'000)}));
  use_large_for(node::timing::room_wait - a_few_ticks);
  EXPECT_THAT(adds, Each(unanswered()));
  use_large_for(2 * a_few_ticks);
  EXPECT_THAT(adds, Each(lacks_room()));
}

TEST_F(Crowding, AFilterThatHasRoomGrowsWhileAnotherWaits) {
  crowd();
  const auto waiting = write(request::Add{keys(2, 60'000)});
  EXPECT_THAT(write(request::Add{keys_in(small, 1, 1000)}), answers_all(Answer::yes));
  EXPECT_THAT(waiting, unanswered());
}

// If it left, the entry of its growth would hold up the shard's log until it could come back.
TEST_F(Crowding, AFilterDoesNotLeaveMemoryToMakeRoomForItsOwnGrowth) {
  crowd();
  const auto waiting = write(request::Add{keys(2, 60'000)});
  use_large_for(1s);
  EXPECT_THAT(write(request::Add{keys_in(small, 1)}), answers_all(Answer::yes));
  EXPECT_THAT(waiting, unanswered());
  hosts->run_for(1s);
  EXPECT_THAT(waiting, answers_all(Answer::yes));
}

TEST_F(Crowding, AFollowerKeepsTheFilterThatItMakesRoomFor) {
  crowd(three_nodes);
  const auto waiting = write(request::Add{keys(2, 60'000)});
  for (int tick = 0; tick < 50; ++tick) {
    ASSERT_THAT(write(request::Add{keys_in(large, 1)}), answers_all(Answer::no));
    hosts->run_for(node::timing::tick);
    ASSERT_EQ(hosts->memory(2).total(node::MemoryBudget::Tally::demanded),
              hosts->memory(1).total(node::MemoryBudget::Tally::demanded));
  }
  hosts->run_for(1s);
  EXPECT_THAT(waiting, answers_all(Answer::yes));
  expect_replicas_alike();
}

TEST_F(Crowding, AFilterDoesNotLeaveMemoryWhileItsEntryWaitsForTheDisk) {
  crowd();
  ASSERT_THAT(write(request::Add{keys(2, 60'000)}), unanswered());
  use_large_for(1s);  // so that both are in a checkpoint
  hosts->slow_disks = {1};
  const auto logged = write(request::Add{keys_in(large, 2)});
  hosts->run_for(500ms);
  EXPECT_THAT(ask(request::Check{keys_in(large, 1)}), answers_all(Answer::yes));
  hosts->slow_disks = {};
  hosts->settle();
  EXPECT_THAT(logged, answers_all(Answer::yes));
}

// The script plays the home shard. Its first attempt was abandoned, and its second has sealed the parent.
class Sealed : public Script {
 protected:
  void SetUp() override {
    start({}, {.capacity = 1000, .error_rate = 0.01, .partitions = 1, .kind_id = filter::KindId::set});
    ASSERT_THAT(hosts->send(1, request::Add{keys(1, 900)}, before), answers_all(Answer::yes));
    filter.splits = {{.status = Split::Status::abandoned}};
    first_settling = {filter, 0, {9, 1}, true};
    filter.splits.push_back({.status = Split::Status::under_way});
    ASSERT_THAT(ask(request::MakePartitions{filter, 0, {9, 1}, true}), is<response::Success>());
    const auto divided = ask(divide());
    hosts->run_for(1s);
    ASSERT_THAT(divided, is<response::Success>());
  }

  [[nodiscard]] request::Divide divide() const { return {{filter.id}, 0, 3, 0, 0, 0, {9, 2}}; }
  void settle(Split::Status status) {
    filter.splits.back().status = status;
    ASSERT_THAT(ask(request::MakePartitions{filter, 0, {9, 3}, true}), is<response::Success>());
  }

  const Ticket before = ticket();
  request::MakePartitions first_settling;
};

// R23.
TEST_F(Sealed, AParentAnswersForNoKeyWhateverComesLate) {
  EXPECT_THAT(ask(first_settling), is_error(ErrorCode::unavailable, "came first"));
  EXPECT_THAT(ask(divide()), is_error(ErrorCode::overloaded));
  EXPECT_THAT(write(request::Add{keys(2)}), is<response::Busy>());
  EXPECT_THAT(ask(request::Check{keys(2)}), is<response::Busy>());
}

TEST_F(Sealed, AParentServesAgainIfTheSplitIsAbandoned) {
  settle(Split::Status::abandoned);
  EXPECT_THAT(ask(request::Check{keys(1, 900)}), answers_all(Answer::yes));
  EXPECT_THAT(write(request::Add{keys(2)}), answers_all(Answer::yes));
  EXPECT_THAT(ask(request::Measure{{filter.id}, {3}}), is<response::NoPartition>());
}

// R24.
TEST_F(Sealed, ARetiredParentTellsOnlyWhatItHasAnswered) {
  settle(Split::Status::done);
  const auto moved = is<response::Answers>(Field(&response::Answers::moved, true));
  EXPECT_THAT(hosts->send(1, request::Add{keys(1, 900)}, before), AllOf(moved, answers_all(Answer::yes)));
  EXPECT_THAT(write(request::Add{keys(1, 900)}), AllOf(moved, answers_all(Answer::unsettled)));
  EXPECT_THAT(ask(request::Check{keys(1)}), is<response::NoPartition>());
  EXPECT_THAT(ask(request::Measure{{filter.id}, {3, 4}}),
              is<response::Measurement>(Field(&response::Measurement::count, 900)));
}

using Loss = Script;

TEST_F(Loss, ClientsWaitUntilFiltersAreMarkedAndWritersUntilThereIsAMajority) {
  const ShardRecord lost{1, 1, 3, {3}};
  hosts.emplace(Hosts::Setup{.record = lost, .nodes = 3});
  hosts->cut_off = {2, 3};
  hosts->run_for(2s);
  EXPECT_THAT(ask(request::TakeLead{lost}), is<response::Busy>());
  hosts->run_for(2s);
  const auto report = std::get<response::Report>(ask(request::TakeLead{lost})->value().response);

  const auto unmarked = is_error(ErrorCode::unavailable, "has lost keys");
  EXPECT_THAT(ask(request::Check{keys(1)}), unmarked);
  EXPECT_THAT(write(request::Create{wanted(plain)}), unmarked);
  EXPECT_THAT(ask(request::MarkLost{"f"}), is<response::Success>());

  EXPECT_THAT(ask(request::CloseLoss{report.open_loss - 1}), is<response::Success>());
  EXPECT_THAT(ask(request::Lookup{"f"}), unmarked);
  EXPECT_THAT(ask(request::CloseLoss{report.open_loss}), is<response::Success>());
  EXPECT_THAT(ask(request::Lookup{"f"}), is<response::Filters>());
  EXPECT_THAT(write(request::Create{wanted(plain)}), is<response::Busy>());

  hosts->cut_off = {3};
  hosts->run_for(5s);
  EXPECT_THAT(write(request::Create{wanted(plain)}), is<response::Created>());
}

}  // namespace
}  // namespace bloomery::test
