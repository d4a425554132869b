// A newer release may have more types than this one. Wherever one arrives, it is an error and not a stop.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/cluster/client/expect_response.hpp"
#include "common/protocol/operations.hpp"
#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/salvage/quarantine.hpp"
#include "tests/common/filter/library_helpers.hpp"
#include "tests/node/storage/memory_database.hpp"

namespace bloomery::filter {
namespace {

using testing::HasSubstr;

KindId newer_type() { return static_cast<KindId>(all_kinds().size()); }

Descriptor filter_of_types(KindId of_goal, KindId of_layer) {
  return {.name = "orders",
          .id = 1,
          .goal = {.capacity = 10, .error_rate = 0.01, .partitions = 1, .kind_id = of_goal},
          .first_layer = {1, 10, 1, of_layer}};
}

std::vector<Descriptor> newer_filters() {
  return {filter_of_types(newer_type(), newer_type()), filter_of_types(newer_type(), KindId::bloom),
          filter_of_types(KindId::bloom, newer_type())};
}

template <class Reply>
std::string complaint_about(Reply reply) {
  const Result<Reply> taken = expect_response<Reply>(std::move(reply));
  return taken ? "" : taken.error().message;
}

TEST(UnknownType, InARequestIsRefused) {
  EXPECT_TRUE(is_valid(Request{request::MakePartitions{filter_of_types(KindId::bloom, KindId::bloom)}}));
  for (const Descriptor& newer : newer_filters())
    EXPECT_FALSE(is_valid(Request{request::MakePartitions{newer}}));
  EXPECT_FALSE((Piece{.layers = {{newer_filters().front().first_layer}}}.valid()));
}

TEST(UnknownType, InANodesReplyTellsToUpgradeTheRouter) {
  const Descriptor known = filter_of_types(KindId::bloom, KindId::bloom);
  EXPECT_EQ(complaint_about(response::Filters{{known}}), "");
  const auto upgrade = HasSubstr("upgrade the router");
  for (const Descriptor& newer : newer_filters()) {
    EXPECT_THAT(complaint_about(response::Filters{{known, newer}}), upgrade);
    EXPECT_THAT(complaint_about(response::Created{newer}), upgrade);
    EXPECT_THAT(complaint_about(response::Inventory{.listed = {newer}}), upgrade);
    EXPECT_THAT(complaint_about(response::Inventory{.unlisted = {newer}}), upgrade);
  }
  const std::vector<LayerState> layers{{newer_filters().front().first_layer}};
  EXPECT_THAT(complaint_about(response::Gain{layers}), upgrade);
  EXPECT_THAT(complaint_about(Cut{{.layers = layers}}), upgrade);
}

TEST(UnknownType, InAStoredCatalogEntryIsDamage) {
  const auto parses = [](const Descriptor& filter) {
    const std::string key = node::checkpoint::catalog_entry_key(filter.name);
    return node::checkpoint::Parser{0}.parse(key, node::seal(key, node::CatalogEntry{filter})).has_value();
  };
  EXPECT_TRUE(parses(filter_of_types(KindId::bloom, KindId::bloom)));
  for (const Descriptor& newer : newer_filters()) EXPECT_FALSE(parses(newer));
}

TEST(UnknownType, InAStoredHeaderIsDamageThatNoQuarantineMends) {
  const Descriptor newer = newer_filters().front();
  const node::checkpoint::Header header{.id = {newer.id, 0},
                                        .version = {.round = 1, .position = 1},
                                        .goal = newer.goal,
                                        .layers = {{newer.first_layer}},
                                        .pages = {node::checkpoint::PageRef{}}};
  const std::string key = node::checkpoint::header_key(header.id);
  node::Batch batch;
  batch.put(node::make_key(ShardId{0}) + key, node::seal(key, header));
  test::MemoryDatabase pages;
  ASSERT_TRUE(pages.write(batch));

  const auto fetched = node::Quarantine{pages}.fetch(0, {.keys = {newer.id}, .room_bytes = page_bytes});
  ASSERT_FALSE(fetched);
  EXPECT_THAT(fetched.error().message, HasSubstr("the header of filter 0000000000000001"));
}

TEST(UnknownType, FromTheLibrarysCallerIsAnInvalidOption) {
  EXPECT_THAT(test::refusal([] { Filter{{.type = static_cast<Type>(200)}}; }), HasSubstr("type must be "));
}

}  // namespace
}  // namespace bloomery::filter
