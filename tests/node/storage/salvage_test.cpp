#include "node/storage/salvage/salvage.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "common/base/limits.hpp"
#include "node/storage/overlay.hpp"
#include "tests/node/shard/serve_read.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"

namespace bloomery::test {
namespace {

using namespace node;

TEST(Overlay, ShowsWhatADatabaseWithTheSameWritesWould) {
  std::mt19937_64 random{1};
  const auto key = [&random] {
    return std::string(1, static_cast<char>('a' + random() % 12)) + std::string(random() % 2, '\0');
  };
  const auto listed = [](Database& database, const std::string& first, const std::string& end) {
    std::string all;
    const auto visit = [&all](std::string_view name, std::string_view value) {
      return !all.append(name).append(value).empty();
    };
    EXPECT_TRUE(database.snapshot()->scan(first, end, visit));
    return all;
  };
  for (int round = 0; round < 200; ++round) {
    MemoryDatabase base;
    MemoryDatabase twin;
    Overlay overlay{&base};
    for (int step = 0; step < 30; ++step) {
      Batch batch;
      const auto [first, end] = std::minmax({key(), key()});
      const auto kind = random() % 8;
      kind == 0   ? batch.erase(first, end)
      : kind == 1 ? batch.erase(key())
                  : batch.put(key(), std::to_string(step));
      ASSERT_TRUE(twin.write(batch) && (step < 15 ? base.write(batch) : overlay.write(batch)));
      ASSERT_EQ(listed(overlay, first, "z"), listed(twin, first, "z"));
    }
    ASSERT_TRUE(overlay.write_to(base));
    ASSERT_EQ(listed(base, "", "z"), listed(twin, "", "z"));
  }
}

TEST(Salvage, OfAnyOneLostOrCorruptRecordOwnsUpToEveryKeyThatItLacks) {
  History history;
  std::vector<command::Add> adds;
  for (const FilterId filter : {1U, 2U})
    history.append(command::Create{history.new_ticket(), describe(filter, 1, layer_of_pages(2))});
  for (unsigned batch = 0; batch < 8; ++batch)
    history.append(adds.emplace_back(add_keys({1 + batch % 2, 0}, batch, 50, history.new_ticket())));
  MemoryDatabase log;
  MemoryDatabase pages;
  Storage storage{log, pages};
  PlainReplica replica{history, storage};
  replica.advance_to(6);
  replica.checkpoint();
  for (LogIndex index = 7; index <= history.last(); ++index) replica.advance_to(index);

  int confined = 0;
  for (MemoryDatabase* harmed : {&log, &pages}) {
    for (const auto& [key, value] : harmed->values()) {
      for (const std::optional<std::string>& harm :
           {std::optional<std::string>{}, std::optional{*value + "x"}}) {
        SCOPED_TRACE(testing::PrintToString(key) + (harm ? " is corrupt" : " is lost"));
        harmed->damage(key, harm);
        MemoryBudget budget{64 * limits::mib};
        Overlay mended{&pages};
        Salvaged found = salvage_shard(log, mended, 0, shard_count, budget).value();
        EXPECT_FALSE(found.damage.empty());
        EXPECT_EQ(found.position.index, history.last());
        confined += !found.all_hurt && found.hurt.size() == 1 ? 1 : 0;

        found.loaded.admit(
            fetch(mended, 0, {{FilterId{1}, FilterId{2}}, limits::mib, budget.reply_index().get()}).value());
        std::size_t kept = 0;
        for (const command::Add& add : adds) {
          const Response response = test::serve_read(found.loaded.state, request::Check{*add.keys});
          const auto* answers = std::get_if<response::Answers>(&response);
          const bool whole =
              answers != nullptr && std::ranges::count(answers->answers, filter::Answer::yes) == 50;
          EXPECT_TRUE(whole || found.all_hurt || found.hurt.contains(add.keys->filter.id));
          kept += whole ? 1 : 0;
        }
        EXPECT_GE(kept, adds.size() / 2) << "the other filter keeps its keys";
        harmed->damage(key, *value);
      }
    }
  }
  EXPECT_GE(confined, 8);
}

}  // namespace
}  // namespace bloomery::test
