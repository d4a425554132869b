#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "node/shard/catalog/listing.hpp"
#include "tests/node/storage/history.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using testing::ElementsAre;

CatalogEntry entry_for(FilterId id) {
  return {describe(id, 1, {.blocks = 64, .capacity = 2, .blocks_per_key = 1})};
}

// The checkpoint holds f1 to f4, and only f2 and f3 are in memory too.
class ColdCatalog : public testing::Test {
 protected:
  ColdCatalog() {
    for (const FilterId id : {1, 2, 3, 4}) catalog.put(stored.entries.emplace_back(entry_for(id)));
    static_cast<void>(catalog.take_changes());
    for (const char* name : {"f1", "f4"}) catalog.evict(name, schedule);
  }

  [[nodiscard]] std::vector<FilterId> listed(std::uint32_t limit) const {
    const auto page = std::get<response::Filters>(list_filters(catalog, {.limit = limit}, stored));
    std::vector<FilterId> ids;
    for (const Descriptor& filter : page.descriptors) ids.push_back(filter.id);
    return ids;
  }

  MemoryBudget budget{1 << 20};
  Catalog catalog{budget};
  Schedule schedule{8};
  StoredPage stored;
};

TEST_F(ColdCatalog, IsListedAndScannedAsMemoryHasChangedItSinceTheCheckpoint) {
  catalog.erase("f2");
  catalog.put({entry_for(3).descriptor, Intent{.step = Step::removing}});
  catalog.admit("f30", std::nullopt, schedule);
  catalog.put(entry_for(30));
  EXPECT_THAT(listed(9), ElementsAre(1, 30, 4));
  EXPECT_THAT(listed(2), ElementsAre(1, 30));
  const auto scanned = std::get<response::Names>(scan_names(catalog, {.limit = 9}, stored));
  EXPECT_THAT(scanned.names, testing::UnorderedElementsAre("f1", "f30", "f4"));
  EXPECT_EQ(scanned.filters, 3U);
}

// A short page would be taken for the last.
TEST_F(ColdCatalog, IsNotListedFromAStoredPageThatEndsTooSoon) {
  catalog.erase("f2");
  EXPECT_EQ(overread(catalog), 1U);
  stored.entries.resize(2);
  stored.more = true;
  EXPECT_TRUE(std::holds_alternative<response::Busy>(list_filters(catalog, {.limit = 2}, stored)));
  EXPECT_THAT(listed(1), ElementsAre(1));
}

TEST_F(ColdCatalog, KeepsItsDigestAndAnExpiryWhileTheNameIsCold) {
  CatalogEntry entry = entry_for(2);
  entry.descriptor.expiry = Expiry{{}, 5s, 2s};
  catalog.put(entry);
  EXPECT_THAT(catalog.take_changes(), ElementsAre("f2"));
  const std::pair before{catalog.digest(), budget.used()};

  catalog.evict("f2", schedule);
  EXPECT_TRUE(!catalog.knows("f2") && catalog.expiries().empty());
  EXPECT_EQ(schedule.next_due(), 7s);
  EXPECT_EQ(catalog.digest(), before.first);
  EXPECT_LT(budget.used(), before.second);

  catalog.admit("f2", entry, schedule);
  EXPECT_THAT(catalog.expiries(), ElementsAre(testing::Key(7s)));
  EXPECT_TRUE(schedule.items().empty());
  EXPECT_EQ(std::pair(catalog.digest(), budget.used()), before);
}

TEST(Intent, ThatIsUndoneGivesTheNameBackToTheOutgoingFilter) {
  for (const Step step : {Step::staging, Step::loading, Step::locking}) {
    MemoryBudget budget{1 << 20};
    Catalog catalog{budget};
    ReplyMemory replies;
    Descriptor outgoing = entry_for(1).descriptor;
    outgoing.id = 9;
    const Ticket ticket{.id = {0, 1}, .deadline = 1s, .kept = true};
    catalog.put(
        {entry_for(1).descriptor, Intent{.index = 1, .step = step, .ticket = ticket, .outgoing = outgoing}});

    finish_step(catalog, replies, {"f1", 1, out_of_memory(2, 1)}, 2, {});
    EXPECT_TRUE(rules_of(catalog.intent("f1").value().step).undoes);
    EXPECT_EQ(catalog.find("f1").value().id, 9U);
    finish_step(catalog, replies, {"f1", 2}, 3, {});
    EXPECT_TRUE(catalog.unfinished().empty());
    EXPECT_EQ(catalog.find("f1").value().id, 9U);
    EXPECT_TRUE(std::holds_alternative<Error>(replies.recall(ticket, 0s).value()));
    EXPECT_EQ(replies.find(ticket.id, 1s), nullptr) << "a later retry must run again";
  }
}

// A backup finds its filters by listing them.
TEST(Listing, AFilterThatIsRenamedIsListedAtEveryStep) {
  History source;
  History target;
  const auto lists = [](const History& home) {
    return !std::get<response::Filters>(list_filters(home.state().catalog(), {.limit = 9}))
                .descriptors.empty();
  };
  const Descriptor filter = entry_for(7).descriptor;
  source.append(command::Create{source.new_ticket(), filter});

  const LockOwner owner{.index = 1};
  target.append(
      CatalogWrite<request::Replace>{target.new_ticket(), {.name = "new", .from = "f7", .source = filter}});
  source.append(request::LockName{.name = "f7", .filter = {7, 0}, .owner = owner});
  EXPECT_TRUE(lists(source));
  source.append(command::FinishStep{"f7", 2});
  EXPECT_TRUE(lists(source));
  EXPECT_FALSE(lists(target)) << "the replace may yet fail";
  target.append(command::FinishStep{"new", 1});
  source.append(request::UnlockName{.name = "f7", .taken = true, .owner = owner});
  EXPECT_FALSE(lists(source));
  EXPECT_TRUE(lists(target));
  target.append(command::FinishStep{"new", 2});
  EXPECT_TRUE(lists(target));
}

}  // namespace
}  // namespace bloomery::test
