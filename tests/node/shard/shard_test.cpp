#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/wire/codec.hpp"
#include "node/shard/catalog/listing.hpp"
#include "tests/node/shard/serve_read.hpp"
#include "tests/node/storage/history.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using filter::Answer;
using testing::Each;
using testing::ElementsAre;

constexpr filter::LayerGeometry roomy{.blocks = 512, .capacity = 10'000, .blocks_per_key = 1};

template <class Kind>
bool is(const Response& response) {
  return std::holds_alternative<Kind>(response);
}

std::vector<Answer> answers_in(const Response& response) {
  return std::get<response::Answers>(response).answers;
}

class Shard : public testing::Test {
 protected:
  Response create(const Descriptor& descriptor) {
    return history.append(command::Create{history.new_ticket(), descriptor});
  }
  Response check(const command::Add& add) const {
    return test::serve_read(history.state(), request::Check{*add.keys});
  }
  std::uint64_t count(PartitionId id) const { return history.state().partitions().find(id)->state->count(); }
  const Catalog& catalog() const { return history.state().catalog(); }

  std::vector<std::string> names(const request::List& page) const {
    std::vector<std::string> found;
    const auto listed = std::get<response::Filters>(list_filters(catalog(), page));
    for (const Descriptor& descriptor : listed.descriptors) found.push_back(descriptor.name);
    return found;
  }

  History history;
};

TEST_F(Shard, AnIdleFilterIsChargedItsBitsAndUnderHalfAKibibyte) {
  constexpr std::size_t map_links = 32;
  EXPECT_LE(map_links + sizeof(PartitionId) + sizeof(Partition), 192U) << "the overhead is out of date";
  create(describe(1, 1, roomy));
  history.append(add_keys({1, 0}, 1, 10, history.new_ticket()));
  EXPECT_GT(history.state().bytes(), roomy.bytes() + 512);
  history.append(command::NoOp{}, 1min);
  EXPECT_EQ(history.state().bytes(), roomy.bytes() + Partition::overhead_bytes + 128);
}

TEST_F(Shard, AFilterThatIsMissingDroppedOrOfAnotherGenerationIsNeverAnsweredAbsent) {
  const auto refused = [this](const command::Add& add) {
    return is<response::NoPartition>(check(add)) && is<response::NoPartition>(history.append(add));
  };
  const command::Add add = add_keys({1, 0}, 1, 5, history.new_ticket());
  EXPECT_TRUE(refused(add));
  create(describe(1, 1, roomy));

  KeyBatch other = *add.keys;
  other.filter.generation = 1;
  EXPECT_TRUE(refused({add.ticket, std::make_shared<KeyBatch>(other)}));
  EXPECT_TRUE(is<response::NoPartition>(test::serve_read(history.state(), request::Measure{other.filter})));
  other = {.filter = {1}, .slices = {{0, 4}, {2, 1}}, .hashes = other.hashes};
  EXPECT_TRUE(refused({add.ticket, std::make_shared<KeyBatch>(other)}));
  EXPECT_THAT(answers_in(check(add)), Each(Answer::no)) << "a refused add changed something";

  history.append(add);
  EXPECT_THAT(answers_in(check(add)), Each(Answer::yes));
  history.append(CatalogWrite<request::Drop>{history.new_ticket(), {"f1"}});
  EXPECT_TRUE(refused(add));
}

TEST_F(Shard, APieceThatIsLoggedBehindAGrowthIsToldThatTheLayersDiffer) {
  create(describe(1, 1, roomy));
  constexpr filter::LayerGeometry larger{.blocks = 1024, .capacity = 20'000, .blocks_per_key = 1};
  const request::LoadPiece load{{1}, {.layers = {{roomy}, {roomy}}}};
  history.append(command::Grow{{{{1, 0}, 1, {larger}}}});
  const Response refusal = history.append(command::MergePiece{history.new_ticket(), load});
  ASSERT_TRUE(is<Error>(refusal));
  EXPECT_EQ(std::get<Error>(refusal).code, ErrorCode::incompatible);
}

TEST_F(Shard, ARetriedAddOfAnySizeGetsItsFirstReplyAndCountsOnce) {
  create(describe(1, 1, roomy));
  for (std::uint32_t keys = 1; keys <= 40; ++keys) {
    history.append(add_keys({1, 0}, keys, keys / 2, history.new_ticket()));
    const command::Add add = add_keys({1, 0}, keys, keys, history.new_ticket());
    std::vector<Answer> first(keys, Answer::yes);
    std::fill_n(first.begin(), keys / 2, Answer::no);
    ASSERT_EQ(answers_in(history.append(add)), first);
    const std::uint64_t counted = count({1, 0});
    ASSERT_EQ(answers_in(history.append(add)), first);
    ASSERT_EQ(count({1, 0}), counted);
    ASSERT_THAT(answers_in(history.append(command::Add{history.new_ticket(), add.keys})), Each(Answer::no));
  }
}

TEST_F(Shard, AWriteIsRefusedFromTheMomentThatItsReplyIsForgotten) {
  create(describe(1, 1, roomy));
  const command::Add add = add_keys({1, 0}, 1, 3, history.new_ticket(1s));
  const command::Create late{history.new_ticket(1s), describe(2, 1, roomy)};
  history.append(add, 0s);
  EXPECT_THAT(answers_in(history.append(add, 1s - 1us)), Each(Answer::yes));
  EXPECT_TRUE(is<response::Expired>(history.append(add, 1us)));
  EXPECT_TRUE(is<response::Expired>(history.append(late, 0s)));
  EXPECT_FALSE(catalog().find("f2"));
}

TEST_F(Shard, AClientsOwnIdIsRememberedForTheIdempotencyWindow) {
  create(describe(1, 1, roomy));
  const auto send_after = [this](Duration pause) {
    const Ticket ticket{.id = {7, 7}, .deadline = history.state().time() + pause + 1s, .kept = true};
    return answers_in(history.append(add_keys({1, 0}, 1, 3, ticket), pause));
  };
  EXPECT_THAT(send_after(0s), Each(Answer::yes));
  EXPECT_THAT(send_after(limits::idempotency_window), Each(Answer::yes));
  EXPECT_THAT(send_after(limits::idempotency_window + 1s), Each(Answer::no));
}

TEST_F(Shard, AnAddThatOverflowedKeepsItsFirstAnswersAndSettlesTheRestAfterGrowth) {
  create(describe(1, 1, {.blocks = 64, .capacity = 2, .blocks_per_key = 1}));
  const command::Add add = add_keys({1, 0}, 1, 4, history.new_ticket());
  EXPECT_THAT(answers_in(history.append(add)),
              ElementsAre(Answer::yes, Answer::yes, Answer::unsettled, Answer::unsettled));
  const command::Grow grow{{{{1, 0}, 1, {roomy}}}};
  history.append(grow);
  history.append(grow);
  EXPECT_EQ(history.state().partitions().find({1, 0})->state->layers().size(), 2U);
  EXPECT_THAT(answers_in(history.append(add)), Each(Answer::yes));
  EXPECT_EQ(count({1, 0}), 4U);
}

TEST_F(Shard, ARetriedCreateOrDropGetsItsFirstReplyAndSparesTheNamesNextFilter) {
  const command::Create first{history.new_ticket(), describe(1, 1, roomy)};
  const CatalogWrite<request::Drop> drop{history.new_ticket(), {"f1"}};
  Descriptor second = describe(2, 1, roomy);
  second.name = "f1";

  EXPECT_TRUE(std::get<response::Created>(history.append(first)).fresh);
  const auto taken = std::get<response::Created>(create(second));
  EXPECT_TRUE(!taken.fresh && taken.descriptor.id == 1);
  EXPECT_TRUE(is<response::Success>(history.append(drop)));
  EXPECT_TRUE(std::get<response::Created>(history.append(first)).fresh);
  EXPECT_FALSE(catalog().find("f1"));

  create(second);
  EXPECT_TRUE(is<response::Success>(history.append(drop)));
  ASSERT_TRUE(catalog().find("f1"));
  EXPECT_EQ(catalog().find("f1")->id, 2U);
}

TEST_F(Shard, ADropOfAMissingFilterOrOfAnotherIdChangesNothing) {
  create(describe(1, 1, roomy));
  const auto drop = [this](request::Drop target) {
    return history.append(CatalogWrite<request::Drop>{history.new_ticket(), std::move(target)});
  };
  EXPECT_EQ(std::get<Error>(drop({"f2"})).code, ErrorCode::filter_not_found);
  EXPECT_EQ(std::get<Error>(drop({"f1", std::vector<FilterId>{2}})).code, ErrorCode::precondition_failed);
  EXPECT_EQ(history.state().digest(), history.digest(1));
  EXPECT_TRUE(is<response::Success>(drop({"f1", std::vector<FilterId>{2, 1}})));
}

TEST_F(Shard, AFilterOfManyPartitionsIsVisibleOnlyBetweenItsTwoIntents) {
  const command::Create make{history.new_ticket(), describe(1, 4, roomy)};
  const CatalogWrite<request::Drop> drop{history.new_ticket(), {"f1"}};
  EXPECT_TRUE(is<response::Busy>(history.append(make)));
  EXPECT_TRUE(is<response::Busy>(history.append(drop)));
  history.append(command::FinishStep{"f1", 2});
  EXPECT_FALSE(catalog().find("f1")) << "the outcome of another intent counted";
  EXPECT_TRUE(names({.limit = 9}).empty());
  history.append(command::FinishStep{"f1", 1});
  EXPECT_TRUE(std::get<response::Created>(history.append(make)).fresh);

  EXPECT_TRUE(is<response::Busy>(history.append(drop)));
  EXPECT_FALSE(catalog().find("f1"));
  history.append(command::FinishStep{"f1", history.last()});
  EXPECT_TRUE(is<response::Success>(history.append(drop)));
  EXPECT_TRUE(catalog().resident().empty() && catalog().unfinished().empty());
}

TEST_F(Shard, ACreateThatFailsElsewhereIsUndoneBeforeItsErrorIsGiven) {
  const command::Create make{history.new_ticket(), describe(1, 4, roomy)};
  history.append(make);
  history.append(command::FinishStep{"f1", 1, out_of_memory(2, 1)});
  EXPECT_TRUE(is<response::Busy>(history.append(make)));
  history.append(command::FinishStep{"f1", 2});
  EXPECT_EQ(std::get<Error>(history.append(make)).code, ErrorCode::out_of_memory);
  EXPECT_TRUE(catalog().resident().empty());
}

TEST_F(Shard, MakesOnlyItsOwnPartitionsOnceAndNeverForADeposedLeader) {
  Descriptor descriptor = describe(1, 5, roomy);
  descriptor.first_shard = 1;
  const request::MakePartitions make{descriptor, 1, {1, 9}};
  EXPECT_EQ(history.state().partitions().bytes_to_make(descriptor, false),
            2 * (roomy.bytes() + Partition::overhead_bytes));
  history.append(make);
  const command::Add add = add_keys({1, 3}, 1, 3, history.new_ticket());
  history.append(add);
  history.append(make);
  EXPECT_THAT(history.state().partitions().resident(),
              ElementsAre(testing::Key(PartitionId{1, 1}), testing::Key(PartitionId{1, 3})));
  EXPECT_THAT(answers_in(check(add)), Each(Answer::yes));

  history.append(request::RemovePartitions{1, 1, {2, 5}});
  EXPECT_TRUE(is<Error>(history.append(make)));
  EXPECT_TRUE(history.state().partitions().resident().empty());
}

TEST_F(Shard, ListsNamesInOrderByPrefixAndPage) {
  for (const FilterId id : {2, 12, 1, 11, 30}) create(describe(id, 1, roomy));
  EXPECT_THAT(names({.limit = 2}), ElementsAre("f1", "f11"));
  EXPECT_THAT(names({.prefix = "f1", .limit = 9}), ElementsAre("f1", "f11", "f12"));
  EXPECT_THAT(names({.prefix = "f1", .after = "f1", .limit = 9}), ElementsAre("f11", "f12"));
  EXPECT_THAT(names({.prefix = "f2", .after = "f1", .limit = 9}), ElementsAre("f2"));
  EXPECT_THAT(names({.prefix = "f1", .after = "f2", .limit = 9}), ElementsAre());
}

TEST_F(Shard, IsChargedForExactlyWhatItHoldsAndForgetsRepliesInTime) {
  history.append_random(1, 600);
  MemoryBudget budget{1};
  {
    ShardState state{0, shard_count, budget, {}};
    for (LogIndex index = 1; index <= history.last(); ++index) {
      ASSERT_EQ(codec::encode(state.apply(*history.entry(index))), history.response(index))
          << "a reply depends on the budget";
      std::uint64_t held = state.catalog().bytes() + state.catalog_replies().bytes();
      for (const auto& [id, partition] : state.partitions().resident()) {
        held += partition.footprint();
      }
      ASSERT_EQ(budget.used(), held) << index;
    }
  }
  EXPECT_EQ(budget.used(), 0U);
  EXPECT_TRUE(history.state().needs_sweeps());
  history.append(command::NoOp{}, limits::idempotency_window + 1s);
  EXPECT_FALSE(history.state().needs_sweeps());
}

TEST(ReplyMemory, FindsTheSameWhetherOrNotItWasSwept) {
  ReplyMemory memory;
  const Response extended = response::Answers{{Answer::yes}};
  memory.remember({.id = {0, 1}, .deadline = 1s}, response::Success{});
  memory.remember({.id = {0, 2}, .deadline = 1s}, response::Success{});
  memory.remember({.id = {0, 2}, .deadline = 3s}, extended);
  memory.remember({.id = {0, 2}, .deadline = 2s}, extended);
  for (const bool swept : {false, true}) {
    if (swept) memory.sweep(2s);
    EXPECT_EQ(memory.find({0, 1}, 2s), nullptr);
    EXPECT_THAT(memory.find({0, 2}, 2s), testing::Pointee(codec::encode(extended)));
  }
  EXPECT_EQ(memory.bytes(), ReplyMemory{memory.replies()}.bytes());
  memory.sweep(3s);
  EXPECT_EQ(memory.bytes(), 0U);
}

TEST(MemoryBudget, KeepsASixteenthForRepliesAndTakesChargesBack) {
  MemoryBudget budget{1600};
  EXPECT_FALSE(budget.reserve(1501));
  EXPECT_FALSE(budget.reserve(~std::uint64_t{0}));
  std::optional<MemoryBudget::Charge> charge = budget.reserve(1500);
  ASSERT_TRUE(charge);
  EXPECT_FALSE(budget.reserve(1) || budget.exhausted() || budget.reserve_again(101));
  EXPECT_TRUE(budget.reserve_again(100));

  charge->set(2000);
  EXPECT_TRUE(budget.exhausted());
  EXPECT_EQ(budget.free_for_filters(), 0U);
  charge->set(100);
  charge = budget.reserve(7);
  EXPECT_EQ(budget.used(), 7U);
  charge.reset();
  EXPECT_EQ(budget.free_for_filters(), 1500U);
}

TEST_F(Shard, AReplayGivesAnAddToItsPartitionThoughAnotherIsAheadByAGeneration) {
  const KeyBatch keys{{1, 0}, {{0, 1}, {2, 1}}, {11, 22}};
  history.append(request::MakePartitions{describe(1, 3, roomy), 1, {1, 1}});
  history.append(command::Add{history.new_ticket(), std::make_shared<const KeyBatch>(keys)});
  history.append(request::RaiseGeneration{{1, 1}, 1, {1, 2}});
  EXPECT_TRUE(is<response::NoPartition>(test::serve_read(history.state(), request::Check{keys})));

  MemoryBudget budget{limits::mib};
  ShardState replayed{0, shard_count, budget, {}};
  replayed.apply(*history.entry(1));
  Partition& ahead = *replayed.partitions().find({1, 0});
  ahead.generation = 1;
  ahead.position = 3;
  replayed.apply(*history.entry(2));
  replayed.apply(*history.entry(3));
  EXPECT_THAT(answers_in(test::serve_read(replayed, request::Check{{{1, 1}, {{2, 1}}, {22}}})),
              ElementsAre(Answer::yes));
}

TEST_F(Shard, ANameIsLentToOneReplaceAtATimeAndALateClaimLocksNothing) {
  create(describe(1, 1, roomy));
  const request::LockName claim{"f1", {1, 0}, {1, 7}, {1, 7}};
  EXPECT_TRUE(is<response::Busy>(history.append(claim)));
  history.append(command::FinishStep{"f1", history.last()});
  EXPECT_TRUE(is<response::Success>(history.append(claim)) && catalog().entry("f1")->in_flux());
  const Response rival = history.append(request::LockName{"f1", {1, 1}, {1, 8}, {1, 8}});
  EXPECT_EQ(std::get<Error>(rival).code, ErrorCode::overloaded);
  history.append(request::UnlockName{"f1", true, {1, 8}, {1, 9}});
  EXPECT_TRUE(catalog().entry("f1")->in_flux());

  history.append(request::UnlockName{"f1", false, {1, 7}, {1, 10}});
  EXPECT_TRUE(is<Error>(history.append(request::LockName{"f1", {1, 1}, {1, 8}, {1, 8}})));
  EXPECT_TRUE(catalog().unfinished().empty());
  EXPECT_EQ(catalog().find("f1")->generation, 1U);
}

}  // namespace
}  // namespace bloomery::test
