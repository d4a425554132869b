#include <gtest/gtest.h>

#include <set>

#include "common/protocol/shard_call.hpp"
#include "common/wire/codec.hpp"
#include "node/replication/options.hpp"
#include "node/serving/node_frame.hpp"
#include "node/shard/payload.hpp"
#include "tests/node/storage/fixture.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;
using Frames = std::vector<NodeFrame>;

const Descriptor orders{"orders", 7, 1, {3, 0.01, true, 2, 1}, 0x5eed, 1, {2, 3, 1}};
const Descriptor visits{"visits", 8, 1, {9, 0.01, false, 4, 2}, 0x5eed, 0, {2, 5, 1}};
const KeyBatch keys{
    {7, 1}, {{0, 4}}, {0x1111'2222'3333, 0x4444'5555'6666, 0x7777'8888'9999, 0xabcd'ef01'2345}};
const Ticket ticket{{0x11, 0x12}, 9s, true};
const ShardRecord record{1, 1, 2, {1, 2}};
const Error error{ErrorCode::filter_full, "full"};
const filter::Piece piece{0, {{{2, 3, 1}, 2}, {{1, 6, 1}, 1}}, {{{1, 0}, std::string(64, '\5')}}};
const request::Replace replace{"visits", "orders", orders, std::vector<FilterId>{8}};
const request::LockName claim{"orders", {7, 1}, {1, 4}, {1, 4}};
const request::UnlockName release{"orders", true, {1, 4}, {1, 5}};
const request::SetExpiry set_expiry{"orders", {UnixTime{9s}, false, true, true}, 4s};

const request::MarkLost mark_lost{"orders", 7, UnixTime{3s}, true};

const filter::LayerGeometry upper_half{2, 3, 1, filter::KindId::ordered_bloom, 1, 1};
const request::Divide divide{{7, 1}, 0, 1, 0, 1, 0, {1, 2}};
const request::Fill fill{{7, 1},
                         2,
                         filter::Piece{2, {{upper_half, 1}}, {{{0, 0}, std::string(128, '\5')}}},
                         {{{upper_half, 1}}, {UINT64_MAX}, {0}},
                         {},
                         {{UINT64_MAX, 0x1ea5e, 20s}}};
const PieceBatch batch{{{{7, 1}, piece}}};
const Split split{0, 0, 1, Split::Status::under_way};

const FilterShares shares{{{7, 1, 1, 0}, {8, 0, 2, 5}}, {1, 2, 3}};

KeyBatch leased(Duration length) {
  KeyBatch under_lease = keys;
  under_lease.lease = {0x1ea5e, length};
  return under_lease;
}

Descriptor rebuilding() {
  Descriptor filter = orders;
  filter.rebuild = Rebuild{9, true, 5s, "why"};
  filter.succeeds = 6;
  filter.filling = filter.only_loaded = true;
  return filter;
}

request::ImportFilters whole_import() {
  WholeFilter whole{orders, {piece}};
  whole.descriptor.goal.partitions = 1;
  whole.pieces.front().partition = 0;
  return {{whole}, true};
}

Descriptor splitting() {
  Descriptor filter = orders;
  filter.goal.kind_id = filter.first_layer.kind_id = filter::KindId::ordered_bloom;
  filter.splits = {{0, 1, 0, Split::Status::abandoned}, split};
  return filter;
}

const request::NoteChunk note_chunk{"orders", 7, {2, 3}, 9, true};

request::BeginImport begin_load() {
  request::BeginImport begin{orders, false, ChunkLoad{5, piece.layers, 192, {{{0, 8}, {16, 24}}}}};
  begin.descriptor.filling = true;
  begin.descriptor.dump = 9;
  return begin;
}

request::ChangeGoal change_of_goal() {
  return {{7, 1},
          {100, 0.01, true, 2, 1, filter::KindId::rolling, 60},
          {2, 25, 1, filter::KindId::rolling},
          1,
          {1, 2}};
}

// What version 1 cannot say comes last in each list.
Frames calls() {
  Frames frames;
  for (const Request& request :
       std::vector<Request>{request::Ping{},
                            request::MakePartitions{orders, 0, {1, 2}},
                            request::Add{keys},
                            request::Check{keys},
                            request::Measure{{7, 1}},
                            request::Create{visits},
                            request::Lookup{"visits"},
                            request::List{"v", "va", 10},
                            request::Digest{},
                            request::Inspect{},
                            request::Drop{"visits", std::vector<FilterId>{8}},
                            request::ReadPiece{{7, 1}, 0, {1, 0}, 16},
                            request::LoadPiece{{7, 1}, piece},
                            request::BeginImport{visits, true},
                            request::KeepImporting{"visits", 8},
                            request::EndImport{"visits", 8, true},
                            replace,
                            claim,
                            release,
                            request::RaiseGeneration{{7, 2}, 0, {1, 2}},
                            set_expiry,
                            request::Scan{3, 10},
                            request::Remove{keys},
                            request::PreviewMerge{{{7, 1}, piece}},
                            request::MergePiece{{{7, 1}, piece}},
                            request::RemovePartitions{7, 0, {1, 3}},
                            request::SetExpiry{"orders", {}, {}, std::vector<FilterId>{7}},
                            request::Inventory{{"v", "va", 10}, true},
                            request::TakeLead{record},
                            mark_lost,
                            request::CloseLoss{2},
                            request::Count{keys},
                            request::Rebalance{"orders"},
                            request::HoldSplits{"orders"},
                            divide,
                            fill,
                            request::Recall{{7, 1}, {{0, 4, ticket.id}}},
                            request::ReadPieces{{7, 1}, {{0, {1, 0}}, {2}}, 16},
                            request::LoadPieces{batch},
                            request::PreviewMerges{batch},
                            request::MergePieces{batch, {{ticket.id, {{1, 2}}}}},
                            request::BeginRebuild{"orders", 7, 9},
                            request::RenewRebuild{"orders", 9},
                            request::EndRebuild{"orders", 9, "why"},
                            request::CommitFirstBuild{"orders", 9},
                            request::NoteAdds{"orders", 7},
                            request::MarkRebuild{7, 9, 1, {1, 2}},
                            request::ReserveName{rebuilding(), {1, 3}, {1, 4}},
                            request::Claim{leased(30s)},
                            request::Release{leased({})},
                            request::CheckMany{shares},
                            request::AddMany{shares},
                            request::ExportFilters{{{7, 1}}, 4096},
                            whole_import(),
                            request::ChangeSettings{"orders", {60}},
                            request::SealIdle{7, 62s, 1, {1, 2}},
                            request::ReadRecords{RecordKind::filter_template, 7},
                            request::WriteRecord{{RecordKind::filter_template, "seen:"}, "bytes"},
                            request::DropPage{{"a", "b"}},
                            request::MeasureMany{{{{7, 1}, {0, 2}, true, false, true}}},
                            request::NoteChecks{{{{7, 2}, {5, 3}}}},
                            change_of_goal(),
                            begin_load(),
                            request::FindLoad{"orders"},
                            note_chunk}) {
    frames.emplace_back(Call{frames.size(), 1, ticket, std::make_shared<const Request>(request)});
  }
  return frames;
}

Frames replies() {
  Frames frames;
  for (const Response& response : std::vector<Response>{
           error,
           response::Success{},
           response::Answers{{Answer::no, Answer::yes, Answer::unsettled}, error},
           response::Filters{{orders}},
           response::Measurement{1, 2, 3, 0.25},
           response::Created{orders, true},
           response::Digested{4, 5},
           response::Report{record, Completeness::behind, {1, 6}, 5, 128, {4, 3}, "torn"},
           response::NoPartition{},
           response::NotLeader{record},
           response::Busy{},
           response::Expired{},
           filter::Cut{piece, filter::PageId{1, 1}},
           response::Names{{"orders"}, 2},
           response::Gain{piece.layers, {1, 2}},
           response::Inventory{{orders}, {visits}, true},
           response::Counts{{2, 0, UINT32_MAX}},
           response::Recalled{{{0, {Answer::yes, Answer::unsettled}}}},
           response::Cuts{{{piece}}},
           response::Gains{{{piece.layers, {1, 2}}}},
           response::PieceFates{{{true, {{1, 2}}}, {}}},
           response::Claims{
               {ClaimAnswer::seen, ClaimAnswer::granted, ClaimAnswer::held, ClaimAnswer::unsettled}, error},
           response::ExportedFilters{{{true, {piece}, UnixTime{1s}}, {}}},
           response::ImportedFilters{{response::ImportedFilters::Fate::exists}, {7}, UnixTime{1s}},
           response::ManyAnswers{
               {Answer::yes, Answer::no},
               {{0, error}, {1, response::Answers{{Answer::no}}}, {2, response::NoPartition{}}}},
           response::Records{7, {{"seen:", "bytes"}}},
           response::RecordWritten{true},
           response::PageDropped{2, {"a"}, "b"},
           response::Measurements{{{.partitions = 1, .checked = {5, 3}, .disk_bytes = 512}, {}}},
           response::Load{begin_load().descriptor, begin_load().chunks}}) {
    frames.emplace_back(Reply{frames.size(), 2s, response});
  }
  return frames;
}

std::vector<EntryPtr> entries_of_version_2() {
  std::vector<EntryPtr> log;
  for (const Command& command : std::vector<Command>{
           command::AcceptLoss{},
           mark_lost,
           request::CloseLoss{2},
           command::BeginSplit{"orders", {7, 1}, 0, split},
           request::MakePartitions{splitting(), 0, {1, 2}, true},
           divide,
           command::Fill{ticket, fill},
           command::Seal{{7, 0}, 1},
           request::LoadPieces{batch},
           command::MergePieces{ticket, batch, {{ticket.id, {{1, 2}}}}},
           CatalogWrite<request::BeginRebuild>{ticket, {"orders", 7, 9}},
           request::RenewRebuild{"orders", 9},
           request::EndRebuild{"orders", 9, "why"},
           CatalogWrite<request::CommitFirstBuild>{ticket, {"orders", 9}},
           request::NoteAdds{"orders", 7},
           request::MarkRebuild{7, 9, 1, {1, 2}},
           request::ReserveName{rebuilding(), {1, 3}, {1, 4}},
           command::Claim{9s, std::make_shared<const KeyBatch>(leased(30s))},
           command::Release{ticket, std::make_shared<const KeyBatch>(leased({}))},
           command::AddMany{ticket, std::make_shared<const FilterShares>(shares)},
           CatalogWrite<request::ImportFilters>{ticket, whole_import()},
           CatalogWrite<request::ChangeSettings>{ticket, {"orders", {60}}},
           command::ReviewIdle{{{"orders", 7, 1s, 63s}}},
           request::SealIdle{7, 62s, 1, {1, 2}},
           CatalogWrite<request::WriteRecord>{ticket, {{RecordKind::filter_template, "seen:"}, "bytes"}},
           CatalogWrite<request::DropPage>{ticket, {{"a", "b"}}},
           change_of_goal(),
           CatalogWrite<request::BeginImport>{ticket, begin_load()},
           note_chunk}) {
    log.push_back(std::make_shared<const Entry>(Entry{{2, log.size() + 1}, 1s, {}, payload_of(command), 2}));
  }
  return log;
}

std::vector<EntryPtr> entries() {
  Descriptor here = orders;
  here.first_shard = 0;
  std::vector<EntryPtr> log;
  for (const Command& command :
       std::vector<Command>{command::NoOp{},
                            command::Create{{{1, 2}, 9s}, here},
                            command::Grow{{{{7, 0}, 1, {{4, 6, 1}}}}},
                            command::Add{ticket, std::make_shared<const KeyBatch>(keys)},
                            request::Digest{},
                            request::MakePartitions{visits, 1, {1, 2}},
                            request::RemovePartitions{8, 1, {1, 3}},
                            command::FinishStep{"orders", 2, error},
                            request::LoadPiece{{7, 1}, piece},
                            request::RaiseGeneration{{7, 2}, 1, {1, 2}},
                            CatalogWrite<request::Drop>{ticket, {"orders"}},
                            CatalogWrite<request::BeginImport>{{{1, 3}, 9s}, {orders, true}},
                            CatalogWrite<request::EndImport>{{{1, 4}, 9s}, {"orders", 7, true}},
                            CatalogWrite<request::Replace>{{{1, 5}, 9s}, replace},
                            claim,
                            release,
                            CatalogWrite<request::SetExpiry>{{{1, 6}, 9s}, set_expiry},
                            command::Expire{"orders"},
                            KeyWrite<request::Remove>{ticket, std::make_shared<const KeyBatch>(keys)},
                            command::Rotate{{{7, 0}}},
                            command::MergePiece{ticket, {{7, 1}, piece}}}) {
    log.push_back(
        std::make_shared<const Entry>(Entry{{1, log.size() + 1}, 1s, {5, 640}, payload_of(command)}));
  }
  return log;
}

Frames messages() {
  const ShardRecord led{1, 1, 1, {1}};
  const auto records = std::make_shared<const std::vector<Record>>(1, Record{"key", "value"});
  const auto to_follower = [](Message message) { return Envelope{0, 2, record, std::move(message)}; };
  const auto to_leader = [&](Message message) { return Envelope{1, 2, led, std::move(message)}; };
  return {
      to_follower(message::Reserve{{5, 640}}),
      to_follower(message::Append{{}, entries(), 15, 3, Instant{4s}, 2, 6, 7, true, false}),
      to_follower(message::PreVote{3}),
      to_follower(message::PreVoteReply{3, true}),
      to_follower(message::Prepare{{1, 4}}),
      to_follower(message::Promise{Completeness::suspect, {1, 1}, {}, {entries().front()}}),
      to_follower(message::Outdated{}),
      to_follower(message::Chunk{0, 2, 0, records, false}),
      to_follower(message::Chunk{0, 3, 0, records, true}),
      to_follower(message::TakeOver{}),
      to_leader(message::Appended{6, Instant{4s}, 0, 1, 2, Completeness::empty, {true, DiskShortage{9, 8}}}),
      to_leader(message::Appended{6, Instant{5s}, 0, 1, {}, Completeness::empty}),
      to_leader(message::ChunkStored{3, 1, true}),
      to_leader(message::Reserved{5, 64}),
      Envelope{0, 2, record, message::Append{.entries = entries_of_version_2(), .loss = 2}, {1, 9}}};
}

Frames heartbeats() {
  return {Envelope{0, 2, record, message::Append{.sent_at = Instant{4s}, .lease = 600ms}},
          Heartbeats{2, Instant{4s}, 600ms, {{0, 1, 1, 15, 6}, {1, 1, 1, 0, 0}}},
          HeartbeatReplies{2, Instant{4s}, {{0, 1, false}, {1, 1, true}}}};
}

// The files of version 2 are also the seeds of the fuzz target.
TEST(Wire, Version2HasTheseBytes) {
  static_assert(newest_version == 2);
  for (const auto& [name, frames] : {std::pair{"calls", calls()},
                                     {"replies", replies()},
                                     {"messages", messages()},
                                     {"heartbeats", heartbeats()}}) {
    const std::string stored = test::newest_fixture(std::string{"frames-2/"} + name, codec::encode(frames));
    EXPECT_TRUE(stored == codec::encode(frames)) << name << ": " << test::fixture_advice;
    EXPECT_TRUE(codec::encode(codec::decode<Frames>(stored).value()) == stored) << name;
  }
}

TEST(Wire, Version1IsWrittenAndReadAsTheFirstReleaseDid) {
  for (const auto& [name, frames] :
       {std::pair{"calls", calls()}, {"replies", replies()}, {"messages", messages()}}) {
    std::string written;
    std::uint32_t count = 0;
    for (const NodeFrame& frame : frames) {
      const std::optional<std::string> bytes = encode_frame(oldest_version, frame);
      if (!bytes) continue;
      const DecodedFrame read = decode_frame(*bytes).value();
      EXPECT_EQ(read.version, oldest_version);
      EXPECT_EQ(codec::encode(read.frame), codec::encode(frame)) << name << ", frame " << count;
      written += *bytes;
      ++count;
    }
    EXPECT_TRUE(codec::raw(count) + written == test::released_fixture(std::string{"frames-1/"} + name))
        << name;
  }
}

TEST(Wire, Version1GathersNoHeartbeatsAndNamesNoLease) {
  const Frames frames = heartbeats();
  const DecodedFrame read = decode_frame(encode_frame(oldest_version, frames[0]).value()).value();
  const auto& append = std::get<message::Append>(std::get<Envelope>(read.frame).message);
  EXPECT_EQ(timing::lease_named(append.lease), 1200ms);
  EXPECT_FALSE(encode_frame(oldest_version, frames[1]));
}

TEST(Wire, OnlyVersion2ReportsSyncs) {
  const NodeFrame report = SyncReport{2, 100ms, true, true};
  EXPECT_FALSE(encode_frame(oldest_version, report));
  EXPECT_EQ(encode_frame(newest_version, report), "\x32\x0a\x08\x02\x10\xa0\x8d\x06\x18\x01\x20\x01");
}

TEST(Wire, NoPartOfAVersion1FramePassesForAWholeOne) {
  const std::string stored = test::released_fixture("protocol-1").substr(sizeof(std::uint32_t));
  std::size_t first = 0;
  std::size_t frames = 0;
  for (std::size_t end = 1; end <= stored.size(); ++end) {
    if (!decode_frame(stored.substr(first, end - first))) continue;
    first = end;
    ++frames;
  }
  EXPECT_TRUE(first == stored.size() && frames == 5) << frames;
}

TEST(Wire, Version1LeavesOutNewsButNeverPartOfACallOrAnEntry) {
  Descriptor marked = orders;
  marked.lost_keys_at = UnixTime{5s};
  const auto reply = [](const Descriptor& filter) { return Reply{1, 2s, response::Filters{{filter}}}; };
  EXPECT_EQ(encode_frame(oldest_version, reply(marked)).value(), encode_frame(oldest_version, reply(orders)));

  const auto create = [](const Descriptor& filter) {
    return std::make_shared<const Request>(request::Create{filter});
  };
  EXPECT_TRUE(can_ask(oldest_version, create(orders)));
  EXPECT_FALSE(can_ask(oldest_version, create(marked)));
  EXPECT_TRUE(can_ask(newest_version, create(marked)));

  const auto entry = std::make_shared<const Entry>(Entry{.position = {1, 1}, .version = 2});
  EXPECT_FALSE(encode_frame(oldest_version, Envelope{0, 2, record, message::Append{.entries = {entry}}}));
}

TEST(Wire, ACountWaitsForVersion2) {
  const auto count = std::make_shared<const Request>(request::Count{keys});
  EXPECT_FALSE(can_ask(oldest_version, count));
  EXPECT_TRUE(can_ask(newest_version, count));
}

TEST(Wire, AFrameWithACommandOfANewerVersionIsRefused) {
  const auto decodes = [](std::uint32_t kind) {
    std::string bytes;
    codec::put_bytes(bytes, kind, "");
    const auto entry = std::make_shared<const Entry>(Entry{.position = {1, 1}, .payload = Payload{bytes}});
    const Envelope envelope{0, 2, record, message::Append{.entries = {entry}}};
    return decode_frame(encode_frame(newest_version, envelope).value()).has_value();
  };
  EXPECT_TRUE(decodes(1));
  EXPECT_FALSE(decodes(std::variant_size_v<Command> + 1));
}

TEST(Wire, ReplicationReadsALossAndItsEndFromTheBytesOfTheirCommands) {
  EpochHistory history;
  const auto open_loss_after = [&history](Command command) {
    history.include({.position = {2, 1}, .payload = payload_of(std::move(command)), .version = 2});
    return history.open_loss();
  };
  EXPECT_EQ(open_loss_after(command::AcceptLoss{}), 2);
  EXPECT_EQ(open_loss_after(request::CloseLoss{1}), 2);
  EXPECT_EQ(open_loss_after(request::CloseLoss{2}), 0);
}

TEST(Wire, TheFixturesHaveEveryKindOfFrameAndEntry) {
  const auto kinds = [](const auto& items, auto kind_of) {
    std::set<std::size_t> seen;
    for (const auto& item : items) seen.insert(kind_of(item));
    return seen.size();
  };
  EXPECT_EQ(kinds(calls(), [](const NodeFrame& frame) { return std::get<Call>(frame).request->index(); }),
            std::variant_size_v<Request>);
  EXPECT_EQ(kinds(replies(), [](const NodeFrame& frame) { return std::get<Reply>(frame).response.index(); }),
            std::variant_size_v<Response>);
  EXPECT_EQ(
      kinds(messages(), [](const NodeFrame& frame) { return std::get<Envelope>(frame).message.index(); }),
      std::variant_size_v<Message>);
  const auto tag_of = [](const EntryPtr& entry) { return command_of(*entry).index(); };
  std::vector<EntryPtr> all = entries();
  std::ranges::copy(entries_of_version_2(), std::back_inserter(all));
  EXPECT_EQ(kinds(all, tag_of), std::variant_size_v<Command>);
}

}  // namespace
}  // namespace bloomery::node
