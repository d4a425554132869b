#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/limits.hpp"
#include "common/wire/codec.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/identity.hpp"
#include "tests/node/shard/serve_read.hpp"
#include "tests/node/storage/fixture.hpp"
#include "tests/node/storage/forgery.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/memory_file.hpp"
#include "tests/node/storage/plain_replica.hpp"
#include "tests/node/storage/record_dump.hpp"

namespace bloomery::test {
namespace {

using namespace node;

std::string dump(const MemoryDatabase& database) {
  std::vector<Record> records;
  for (const auto& [key, value] : database.values()) records.push_back({key, *value});
  return dump_records(records);
}

void restore(MemoryDatabase& database, const std::string& dumped) {
  const auto records = parse_records(dumped).value();
  for (const Record& record : records) database.damage(record.key, record.value);
}

constexpr filter::LayerGeometry tiny{.blocks = 2, .capacity = 20, .blocks_per_key = 1};

// Every kind of record in a checkpoint through entry 7, and every kind of entry after it.
class Format : public testing::Test {
 protected:
  void write_history(ProtocolVersion version) {
    history.version = version == oldest_version ? 0 : version;
    history.append(command::Create{history.new_ticket(), describe(1, 1, tiny)});
    history.append(add_keys({1, 0}, 1, 25, history.new_ticket()));
    history.append(command::Grow{{{{1, 0}, 1, {tiny}}}});
    history.append(command::Create{history.new_ticket(), describe(2, 2, tiny)});
    history.append(command::FinishStep{"f2", 4, Error{ErrorCode::out_of_memory, "no room"}});
    history.append(request::RemovePartitions{9, 1, {1, 3}});
    Ticket ticket = history.new_ticket();
    ticket.kept = version > oldest_version;
    history.append(add_keys({1, 0}, 2, 5, ticket));

    history.append(command::NoOp{});
    history.append(add_keys({1, 0}, 3, 5, history.new_ticket()));
    history.append(command::Grow{{{{1, 0}, 2, {tiny}}}});
    history.append(command::Create{history.new_ticket(), describe(3, 1, tiny)});
    history.append(CatalogWrite<request::Drop>{history.new_ticket(), {"f3", std::vector<FilterId>{3}}});
    history.append(command::FinishStep{"f2", 5});
    history.append(request::MakePartitions{describe(4, 3, tiny), 1, {1, 4}});
    history.append(request::RemovePartitions{4, 1, {1, 5}});
    history.append(request::Digest{});
  }

  void expect_every_key(MemoryDatabase& log, MemoryDatabase& pages) {
    Storage storage{log, pages};
    const PlainReplica reader{history, storage};
    EXPECT_EQ(essence(reader.state()), essence(history.state()));
    for (const auto& [seed, keys] : {std::pair{1U, 20U}, {2U, 5U}, {3U, 5U}}) {
      const Response response =
          test::serve_read(reader.state(), request::Check{*add_keys({1, 0}, seed, keys, {}).keys});
      EXPECT_THAT(std::get<response::Answers>(response).answers, testing::Each(filter::Answer::yes));
    }
  }

  History history;
};

TEST_F(Format, OfTheIdentityFileIsPinned) {
  const std::string today = encode_identity({Mode::node, 0x1122, 0x3344, 64});
  EXPECT_EQ(newest_fixture("data-2/identity", today), today) << fixture_advice;
  for (const std::string& stored : {released_fixture("data-1/identity"), today}) {
    const Identity identity = decode_identity(stored).value();
    EXPECT_TRUE(identity.node == 0x1122 && identity.cluster == 0x3344 && identity.filter_format == 1);
  }
}

TEST_F(Format, OfTheLogAndTheCheckpointIsPinnedAndGivesBackEveryKey) {
  write_history(newest_version);
  MemoryDatabase log;
  MemoryDatabase pages;
  Storage storage{log, pages};
  PlainReplica replica{history, storage};
  replica.advance_to(7);
  replica.checkpoint();
  replica.advance_to(history.last());
  replica.advance_to(history.last());

  EXPECT_TRUE(newest_fixture("data-2/log", dump(log)) == dump(log)) << fixture_advice;
  EXPECT_TRUE(newest_fixture("data-2/pages", dump(pages)) == dump(pages)) << fixture_advice;
  expect_every_key(log, pages);
}

TEST_F(Format, TheLogAndTheCheckpointOfVersion1GiveBackEveryKey) {
  write_history(oldest_version);
  MemoryDatabase log;
  MemoryDatabase pages;
  restore(log, released_fixture("data-1/log"));
  restore(pages, released_fixture("data-1/pages"));
  expect_every_key(log, pages);
}

TEST_F(Format, TheJournalOfVersion1IsRead) {
  MemoryDatabase log;
  MemoryFiles files;
  restore(log, released_fixture("data-1/journal-progress"));
  files.contents[0].written = released_fixture("data-1/journal");
  files.contents[1].written = std::string(4096, '\0');
  ASSERT_TRUE(Journal(log, files.open(), {4096}).recover());
  EXPECT_EQ(LogReader(log, 0).read({1, 2, limits::mib}).value().entries.size(), 2U);
}

TEST_F(Format, ARecordOfANewerVersionIsRefusedByNameAndIsNoDamage) {
  std::size_t tried = 0;
  for (const auto& [name, prefix] :
       {std::pair{"data-2/log", std::size_t{0}}, {"data-2/pages", sizeof(ShardId)}}) {
    const std::vector<Record> records = parse_records(released_fixture(name)).value();
    for (const Record& record : records) {
      Record newer{record.key.substr(prefix), record.value};
      if (!unseal_bytes(newer.key, newer.value)) continue;
      newer.value[newer.value.size() - 1 - sizeof(std::uint64_t)] = 3;
      mend_checksum(newer);
      MemoryDatabase log;
      MemoryDatabase pages;
      restore(log, released_fixture("data-2/log"));
      restore(pages, released_fixture("data-2/pages"));
      (prefix == 0 ? log : pages).damage(record.key, newer.value);

      MemoryBudget budget{limits::mib};
      const Result<RecoveredShard> recovered = Storage{log, pages}.recover(0, 2, budget);
      ASSERT_FALSE(recovered) << testing::PrintToString(record.key) << recovered->damage;
      EXPECT_THAT(recovered.error().message,
                  testing::HasSubstr("written by a newer version: it has format 3"));
      ++tried;
    }
  }
  EXPECT_GE(tried, 6U);
}

}  // namespace
}  // namespace bloomery::test
