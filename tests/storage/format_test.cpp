#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "common/base/codec.hpp"
#include "common/base/limits.hpp"
#include "common/net/hello.hpp"
#include "node/replication/messages.hpp"
#include "node/storage/identity.hpp"
#include "tests/storage/files.hpp"
#include "tests/storage/memory_database.hpp"
#include "tests/storage/memory_file.hpp"
#include "tests/storage/plain_replica.hpp"

namespace bloomery::test {
namespace {

using namespace node;

constexpr const char* advice = "if the format was meant to change, see Fixtures in docs/formats.md";

// What the file held when the format was fixed, unless the fixtures are being written anew.
std::string fixture(const std::string& name, const std::string& written_today) {
  const auto path = std::filesystem::path{BLOOMERY_FIXTURES} / name;
  if (std::getenv("BLOOMERY_WRITE_FIXTURES") != nullptr) write_file(path, written_today);
  return read_file(path);
}

std::string dump(const MemoryDatabase& database) {
  std::vector<Record> records;
  for (const auto& [key, value] : database.values()) records.push_back({key, *value});
  return codec::encode(records);
}

void restore(MemoryDatabase& database, const std::string& dumped) {
  const auto records = codec::decode<std::vector<Record>>(dumped).value();
  for (const Record& record : records) database.damage(record.key, record.value);
}

constexpr filter::LayerGeometry tiny{.blocks = 2, .capacity = 20, .blocks_per_key = 1};

// Every kind of record in a checkpoint through entry 7, and every kind of entry after it.
class Format : public testing::Test {
 protected:
  Format() {
    history.append(command::Create{history.new_ticket(), describe(1, 1, tiny)});
    history.append(add_keys({1, 0}, 1, 25, history.new_ticket()));
    history.append(command::Grow{{{{1, 0}, 1, {tiny}}}});
    history.append(command::Create{history.new_ticket(), describe(2, 2, tiny)});
    history.append(command::Conclude{"f2", 4, Error{ErrorCode::out_of_memory, "no room"}});
    history.append(request::RemovePartitions{9, 1, {1, 3}});
    history.append(add_keys({1, 0}, 2, 5, history.new_ticket()));

    history.append(command::Pass{});
    history.append(add_keys({1, 0}, 3, 5, history.new_ticket()));
    history.append(command::Grow{{{{1, 0}, 2, {tiny}}}});
    history.append(command::Create{history.new_ticket(), describe(3, 1, tiny)});
    history.append(command::Drop{history.new_ticket(), {"f3", std::vector<FilterId>{3}}});
    history.append(command::Conclude{"f2", 5});
    history.append(request::MakePartitions{describe(4, 3, tiny), 1, {1, 4}});
    history.append(request::RemovePartitions{4, 1, {1, 5}});
    history.append(request::Digest{});
  }

  History history;
};

TEST_F(Format, OfTheIdentityFileIsPinned) {
  const std::string today = encode_identity({Mode::node, 0x1122, 0x3344, 64});
  const std::string stored = fixture("data-1/identity", today);
  EXPECT_EQ(stored, today) << advice;
  const Identity identity = decode_identity(stored).value();
  EXPECT_TRUE(identity.node == 0x1122 && identity.cluster == 0x3344 && identity.filter_format == 1);
}

TEST_F(Format, OfTheLogAndTheCheckpointIsPinnedAndGivesBackEveryKey) {
  MemoryDatabase log;
  MemoryDatabase pages;
  Storage storage{log, pages};
  PlainReplica replica{history, storage};
  replica.advance_to(7);
  replica.checkpoint();
  replica.advance_to(history.last());
  replica.advance_to(history.last());

  MemoryDatabase old_log;
  MemoryDatabase old_pages;
  restore(old_log, fixture("data-1/log", dump(log)));
  restore(old_pages, fixture("data-1/pages", dump(pages)));
  EXPECT_TRUE(dump(old_log) == dump(log) && dump(old_pages) == dump(pages)) << advice;

  Storage old{old_log, old_pages};
  const PlainReplica reader{history, old};
  EXPECT_EQ(essence(reader.state()), essence(history.state()));
  for (const auto& [seed, keys] : {std::pair{1U, 20U}, {2U, 5U}, {3U, 5U}}) {
    const Response response = reader.state().check(*add_keys({1, 0}, seed, keys, {}).keys);
    EXPECT_THAT(std::get<response::Answers>(response).answers, testing::Each(filter::Answer::yes));
  }
}

TEST_F(Format, OfTheJournalIsPinned) {
  MemoryDatabase log;
  MemoryFiles files;
  Journal journal{log, files.open(), Journal::block_bytes};
  ASSERT_TRUE(journal.create(1));
  const std::string progress = dump(log);
  const job::WriteLog write{{.commit = 1, .last = 2}, {history.entry(1), history.entry(2)}};
  ASSERT_TRUE(journal.append(std::vector<DiskJob>{{.shard = 0, .work = write}}));
  const std::string stored = fixture("data-1/journal", files.contents[0].synced);
  const std::string stored_progress = fixture("data-1/journal-progress", progress);
  EXPECT_TRUE(stored == files.contents[0].synced && stored_progress == progress) << advice;

  MemoryDatabase old_log;
  restore(old_log, stored_progress);
  files.contents[0].written = stored;
  ASSERT_TRUE(Journal(old_log, files.open(), Journal::block_bytes).recover());
  EXPECT_EQ(LogReader(old_log, 0).read({1, 2, limits::mib}).value().entries.size(), 2U);
}

TEST_F(Format, OfFramesIsPinned) {
  static_assert(protocol_version == 1 && filter::format_version == 1, "hashes and pages travel in frames");
  const auto& add = std::get<command::Add>(history.entry(9)->command);
  const ShardRecord record{.version = 3, .epoch = 2, .leader = 5, .in_sync = {5, 6}};
  const message::Append append{.previous = {1, 8}, .entries = {history.entry(9)}, .commit = 7, .session = 4};
  const std::vector<NodeFrame> frames{
      Call{1, 2, add.ticket, std::make_shared<Request>(request::Add{*add.keys})},
      Reply{1, 3s, response::Answers{{filter::Answer::yes, filter::Answer::no}}},
      Reply{2, {}, response::Created{describe(1, 1, tiny), true}}, Envelope{2, 5, record, append},
      Envelope{2, 6, record, message::Appended{.session = 4, .match = 9, .standing = Standing::whole}}};
  const std::string stored = fixture("protocol-1", codec::encode(frames));
  EXPECT_TRUE(stored == codec::encode(frames)) << advice;
  EXPECT_TRUE(codec::decode<std::vector<NodeFrame>>(stored).has_value());
}

}  // namespace
}  // namespace bloomery::test
