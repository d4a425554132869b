#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/partition_state.hpp"

namespace bloomery::filter {
namespace {

using testing::Each;
using testing::HasSubstr;

std::vector<KeyHash> some_hashes(std::uint64_t seed, std::size_t count) {
  std::mt19937_64 random{seed};
  std::vector<KeyHash> hashes(count);
  for (KeyHash& hash : hashes) hash = random();
  return hashes;
}

std::vector<Answer> answers_of(const AnyState& bloom, const std::vector<KeyHash>& hashes) {
  std::vector<Answer> answers(hashes.size());
  bloom->check(hashes, answers);
  return answers;
}

struct Source {
  explicit Source(std::uint64_t capacity) : header{{capacity, 0.01, true, 2, 1}, 7} {
    header.first_layer = plan(header.goal).value().first_layer;
    bloom->grow({header.first_layer});
  }

  void add(const std::vector<KeyHash>& hashes) {
    for (std::vector<Answer> answers(hashes.size()); bloom->add(hashes, answers) > 0;) {
      const auto layers = bloom->layers();
      bloom->grow({next_layer(header.goal, layers.size(), layers.back().geometry).value()});
    }
  }

  std::string file(const std::function<void()>& between_pieces = [] {}) {
    ExportWriter writer;
    std::string bytes = writer.begin(header);
    for (std::optional<PageId> next = PageId{}; next; between_pieces()) {
      const Cut cut = bloom->cut(*next, 1);
      if (!cut.piece.pages.empty()) bytes += writer.write(cut.piece);
      next = cut.next;
    }
    return bytes + writer.end();
  }

  ExportHeader header;
  AnyState bloom;
};

struct Loaded {
  AnyState bloom;
  std::string fault;
};

Loaded load(std::string_view file) {
  Loaded loaded;
  ExportReader reader;
  while (!file.empty()) {
    const ExportReader::Item item = reader.read(file);
    if (std::holds_alternative<ExportReader::Fault>(item)) break;
    if (const auto* piece = std::get_if<Piece>(&item)) loaded.bloom->load(*piece);
  }
  loaded.fault = reader.finish().value_or(ExportReader::Fault{}).message;
  return loaded;
}

std::string small_file() {
  Source source{20};
  source.add(some_hashes(1, 50));
  return source.file();
}

TEST(ExportFile, GivesBackEveryLayerCountAndBit) {
  Source source{60'000};
  source.add(some_hashes(1, 200'000));
  const Loaded loaded = load(source.file());
  EXPECT_EQ(loaded.fault, "");
  EXPECT_EQ(loaded.bloom->digest(), source.bloom->digest());
  EXPECT_EQ(loaded.bloom->changed_bytes(), loaded.bloom->bytes());
}

TEST(ExportFile, OfAFilterThatGrowsMeanwhileHoldsTheEarlierKeysAndKeepsItsRate) {
  Source source{100'000};
  const auto earlier = some_hashes(1, 30'000);
  source.add(earlier);
  std::uint64_t seed = 1;
  const Loaded loaded = load(source.file([&] { source.add(some_hashes(++seed, seed < 6 ? 30'000 : 0)); }));
  EXPECT_THAT(answers_of(loaded.bloom, earlier), Each(Answer::yes));
  ASSERT_GT(loaded.bloom->layers().size(), 1U);
  EXPECT_EQ(loaded.bloom->layers(), source.bloom->layers());
  EXPECT_LT(std::ranges::count(answers_of(loaded.bloom, some_hashes(99, 100'000)), Answer::yes), 1000);
}

TEST(ExportFile, UntouchedPagesTakeNoSpace) {
  Source source{10'000'000};
  EXPECT_LT(source.file().size(), 128U);
  source.add(some_hashes(1, 1));
  EXPECT_LT(source.file().size(), page_bytes + 256);
}

TEST(ExportFile, EveryCutAndEveryChangedByteIsRefused) {
  const std::string file = small_file();
  for (std::size_t at = 0; at < file.size(); ++at) {
    EXPECT_THAT(load(file.substr(0, at)).fault, HasSubstr(at == 0 ? "empty" : "cut short")) << at;
    std::string changed = file;
    changed[at] ^= 1;
    EXPECT_NE(load(changed).fault, "") << at;
  }
  EXPECT_THAT(load(file + '\n').fault, HasSubstr("more bytes follow"));
}

TEST(ExportFile, OtherFilesAreRefusedByName) {
  std::string newer = small_file();
  newer[8] = 3;
  EXPECT_THAT(load(newer).fault, HasSubstr("version 3, and this Bloomery reads version 2 and older"));
  EXPECT_THAT(load(small_file().erase(6, 2)).fault, HasSubstr("as if it were text"));
  EXPECT_THAT(load("\x1f\x8b and so on, and so on").fault, HasSubstr("gzip"));
  EXPECT_THAT(load("alice\n").fault, HasSubstr("not a Bloomery export"));
}

TEST(ExportFile, AnAbsurdHeaderIsRefusedAndEveryPlannedOneIsTaken) {
  const auto fault_of = [](const ExportHeader& header) {
    ExportWriter writer;
    const std::string start = writer.begin(header);
    return load(start + writer.end()).fault;
  };
  const std::vector<void (*)(ExportHeader&)> changes{
      [](ExportHeader& header) { header.first_layer.blocks = 1ULL << 39; },
      [](ExportHeader& header) { header.first_layer.blocks = 3; },
      [](ExportHeader& header) { header.goal.partitions = 0; },
      [](ExportHeader& header) { header.goal.partitions = 1U << 30; },
      [](ExportHeader& header) { header.goal.error_rate = std::nan(""); }};
  for (const auto change : changes) {
    ExportHeader header = Source{1000}.header;
    change(header);
    EXPECT_THAT(fault_of(header), HasSubstr("no filter has the sizes"));
  }
  for (const std::uint64_t capacity : {1ULL, 2ULL, 77ULL, 100'000ULL, 1ULL << 31, 1ULL << 40}) {
    for (const double rate : {0.5, 0.3, 0.01, 1e-9}) {
      for (const std::uint32_t partitions : {0U, 1U, 65536U}) {
        Goal goal{capacity, rate, partitions == 0, 2, partitions};
        const std::optional<Plan> planned = plan(goal);
        if (!planned) continue;
        goal.partitions = planned->partitions;
        EXPECT_EQ(fault_of({goal, 1, planned->first_layer}), "")
            << capacity << ' ' << rate << ' ' << partitions;
      }
    }
  }
}

TEST(Format, OfAnExportIsPinned) {
  if (std::getenv("BLOOMERY_WRITE_FIXTURES") != nullptr)
    std::ofstream{EXPORT_FIXTURE, std::ios::binary} << small_file();
  std::ifstream in{EXPORT_FIXTURE, std::ios::binary};
  const std::string stored{std::istreambuf_iterator<char>{in}, {}};
  EXPECT_TRUE(stored == small_file());
  EXPECT_THAT(answers_of(load(stored).bloom, some_hashes(1, 50)), Each(Answer::yes));
}

}  // namespace
}  // namespace bloomery::filter
