// The export file of a filter that has split.

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "common/filter/kinds/hash_table/run_format.hpp"
#include "tests/common/filter/split_helpers.hpp"

namespace bloomery::filter {
namespace {

using namespace test;
using testing::HasSubstr;

constexpr std::uint32_t abandoned = PartitionTree::no_parent;

FileParts small_set() {
  Filter filter{{.capacity = 1000, .type = Type::set, .partitions = 2, .seed = 7}};
  for (int key = 0; key < 300; ++key) filter.add("k" + std::to_string(key));
  return FileParts{file_of(filter)};
}

std::string fault_of(const FileParts& file) {
  return refusal([&] { from_file(file.bytes()); });
}

TEST(SplitFile, IsPinned) {
  const std::string file = small_set().split({1, abandoned, 3}).bytes();
  for (const char* path :
       {TESTS_FOLDER "/common/filter/exports/v2-split", TESTS_FOLDER "/fuzz/corpus/export_file/v2-split"}) {
    if (std::getenv("BLOOMERY_WRITE_FIXTURES") != nullptr) std::ofstream{path, std::ios::binary} << file;
    std::ifstream in{path, std::ios::binary};
    EXPECT_TRUE(std::string(std::istreambuf_iterator<char>{in}, {}) == file);
  }
  EXPECT_EQ(file.at(8), 2);
  const Filter filter = from_file(file);
  for (int key = 0; key < 600; ++key) EXPECT_EQ(filter.check("k" + std::to_string(key)), key < 300);
}

TEST(SplitFile, ShowsNothingOfAttemptsIfNoneTookEffect) {
  EXPECT_TRUE(small_set().split({abandoned, abandoned}).bytes() == small_set().bytes());
}

TEST(SplitFile, ABadTreeIsRefused) {
  std::vector<std::uint32_t> too_deep{0};
  for (std::uint32_t depth = 1; depth <= Span::max_depth; ++depth) too_deep.push_back(2 * depth);
  std::vector<std::uint32_t> too_many(max_partitions / 2, abandoned);
  too_many.front() = 0;
  FileParts file = small_set();
  file.pieces.clear();
  for (const auto& parents : {{2}, {0, 0}, {0, 4}, {abandoned, 2}, too_deep, too_many}) {
    file.header.split_parents = parents;
    EXPECT_THAT(fault_of(file), HasSubstr("no filter has the splits")) << parents.size();
  }
  too_deep.pop_back();
  too_many.pop_back();
  for (const auto& parents : {too_deep, too_many}) {
    file.header.split_parents = parents;
    EXPECT_EQ(fault_of(file), "");
  }

  FileParts unsplittable{file_of(Filter{{.capacity = 100, .layout = Layout::scattered}})};
  unsplittable.header.split_parents = {0};
  EXPECT_THAT(fault_of(unsplittable), HasSubstr("no filter has the splits"));
}

TEST(SplitFile, APieceUnderAWrongNumberIsRefused) {
  const FileParts good = small_set().split({1, abandoned, 3});
  ASSERT_EQ(good.pieces.at(1).partition, 2U);
  // A parent, a number that is unused, that of another span, and one beyond the last.
  for (const std::uint32_t number : {1, 3, 4, 6, 8}) {
    FileParts file = good;
    file.pieces.resize(2);
    file.pieces.back().partition = number;
    EXPECT_THAT(fault_of(file), HasSubstr("a piece does not fit")) << number;
  }
  FileParts descending = good;
  std::ranges::reverse(descending.pieces);
  EXPECT_THAT(fault_of(descending), HasSubstr("a piece does not fit"));
}

TEST(SplitFile, PagesMayRepeatOnlyInALayoutThatSplits) {
  for (const auto& [type, layout] :
       {std::pair{Type::set, Layout::hashes}, {Type::bloom, Layout::scattered}}) {
    Filter filter{{.capacity = 100, .type = type, .layout = layout}};
    filter.add("a");
    FileParts file{file_of(filter)};
    file.pieces.push_back(file.pieces.front());
    EXPECT_EQ(fault_of(file).empty(), type == Type::set);
  }
}

// R22.
TEST(SplitFile, AMergeAddsTheCountsThatTwoHalvesHaveOnTheirCut) {
  Filter into{{.capacity = 1001, .type = Type::counting, .layout = Layout::fingerprints}};
  const auto halves_counting = [&into](std::uint32_t count) {
    constexpr table::Key on_cut = 1001 * 109 / 2;
    FileParts file{file_of(Filter::like(into))};
    file.pieces.push_back({0,
                           {{file.header.first_layer, 1}},
                           {{table::page_at(on_cut), table::encode_run(table::Entries{{on_cut, count}})}}});
    return from_file(file.split({0}).bytes());
  };
  into.merge(halves_counting(1));
  EXPECT_EQ(into.count(), 2U);
  EXPECT_THAT(refusal([&] { into.merge(halves_counting(1U << 31U)); }), HasSubstr("pass its top"));
  EXPECT_EQ(into.count(), 2U);
}

}  // namespace
}  // namespace bloomery::filter
