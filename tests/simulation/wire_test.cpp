#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <set>

#include "common/base/codec.hpp"
#include "common/net/hello.hpp"
#include "node/replication/messages.hpp"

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
const request::ClaimName claim{"orders", {7, 1}, {1, 4}, {1, 4}};
const request::ReleaseName release{"orders", true, {1, 4}, {1, 5}};
const request::SetExpiry set_expiry{"orders", {UnixTime{9s}, false, true, true}, 4s};

Frames calls() {
  Frames frames;
  for (const Request& request : std::vector<Request>{request::Ping{},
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
                                                     request::GaugePiece{{{7, 1}, piece}},
                                                     request::UnitePiece{{{7, 1}, piece}},
                                                     request::RemovePartitions{7, 0, {1, 3}}}) {
    frames.emplace_back(Call{frames.size(), 1, ticket, std::make_shared<const Request>(request)});
  }
  return frames;
}

Frames replies() {
  Frames frames;
  for (const Response& response : std::vector<Response>{
           error, response::Success{}, response::Answers{{Answer::no, Answer::yes, Answer::unsettled}, error},
           response::Filters{{orders}}, response::Measurement{1, 2, 3, 0.25}, response::Created{orders, true},
           response::Digested{4, 5},
           response::Report{record, Standing::behind, {1, 6}, 5, 128, {4, 3}, "torn"},
           response::NoPartition{}, response::NotLeader{record}, response::Busy{}, response::Expired{},
           filter::Cut{piece, filter::PageId{1, 1}}, response::Names{{"orders"}, 2},
           response::Gain{piece.layers, {1, 2}}}) {
    frames.emplace_back(Reply{frames.size(), 2s, response});
  }
  return frames;
}

std::vector<EntryPtr> entries() {
  Descriptor here = orders;
  here.first_shard = 0;
  std::vector<EntryPtr> log;
  for (const Command& command :
       std::vector<Command>{command::Pass{},
                            command::Create{{{1, 2}, 9s}, here},
                            command::Grow{{{{7, 0}, 1, {{4, 6, 1}}}}},
                            command::Add{ticket, std::make_shared<const KeyBatch>(keys)},
                            request::Digest{},
                            request::MakePartitions{visits, 1, {1, 2}},
                            request::RemovePartitions{8, 1, {1, 3}},
                            command::Conclude{"orders", 2, error},
                            request::LoadPiece{{7, 1}, piece},
                            request::RaiseGeneration{{7, 2}, 1, {1, 2}},
                            command::Drop{ticket, {"orders"}},
                            command::BeginImport{{{1, 3}, 9s}, {orders, true}},
                            command::EndImport{{{1, 4}, 9s}, {"orders", 7, true}},
                            command::Replace{{{1, 5}, 9s}, replace},
                            claim,
                            release,
                            command::SetExpiry{{{1, 6}, 9s}, set_expiry},
                            command::Expire{"orders"},
                            command::Remove{ticket, std::make_shared<const KeyBatch>(keys)},
                            command::Rotate{{{7, 0}}},
                            command::Unite{ticket, {{7, 1}, piece}}}) {
    log.push_back(std::make_shared<const Entry>(Entry{{1, log.size() + 1}, 1s, {5, 640}, command}));
  }
  return log;
}

Frames messages() {
  const ShardRecord led{1, 1, 1, {1}};
  const auto records = std::make_shared<const std::vector<Record>>(1, Record{"key", "value"});
  const auto to_follower = [](Message message) { return Envelope{0, 2, record, std::move(message)}; };
  const auto to_leader = [&](Message message) { return Envelope{1, 2, led, std::move(message)}; };
  return {to_follower(message::Reserve{{5, 640}}),
          to_follower(message::Append{{}, entries(), 15, 3, Instant{4s}, 2, 6, 7, true, false}),
          to_follower(message::Canvass{3}),
          to_follower(message::Opinion{3, true}),
          to_follower(message::Prepare{{1, 4}}),
          to_follower(message::Promise{Standing::suspect, {1, 1}, {}, {entries().front()}}),
          to_follower(message::Outdated{}),
          to_follower(message::Chunk{0, 2, 0, records, false}),
          to_follower(message::Chunk{0, 3, 0, records, true}),
          to_follower(message::TakeOver{}),
          to_leader(message::Appended{6, Instant{4s}, 0, 1, 2, Standing::empty, {true, DiskShortage{9, 8}}}),
          to_leader(message::Appended{6, Instant{5s}, 0, 1, {}, Standing::empty}),
          to_leader(message::ChunkStored{3, 1, true}),
          to_leader(message::Reserved{5, 64})};
}

// The files are also the seeds of the fuzz target.
void expect_stored(const std::string& name, const Frames& frames) {
  std::ifstream file{std::string{WIRE_FIXTURES} + "/" + name, std::ios::binary};
  const std::string stored{std::istreambuf_iterator<char>{file}, {}};
  const std::string bytes = codec::encode(frames);
  if (bytes != stored) {
    std::ofstream{name + ".new", std::ios::binary} << bytes;
    FAIL() << "the wire format differs from " << name << "; its new bytes are in " << name << ".new";
  }
  EXPECT_EQ(codec::encode(codec::decode<Frames>(stored).value()), stored);
}

TEST(Wire, Version1HasTheseBytes) {
  static_assert(protocol_version == 1);
  expect_stored("v1_calls", calls());
  expect_stored("v1_replies", replies());
  expect_stored("v1_messages", messages());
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
  EXPECT_EQ(kinds(entries(), [](const EntryPtr& entry) { return entry->command.index(); }),
            std::variant_size_v<Command>);
}

}  // namespace
}  // namespace bloomery::node
