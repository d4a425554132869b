// The files in redisbloom/ were made by RedisBloom on Redis 8.8. Each filter was given keys 0 to 299 and
// dumped (NAME.before), then keys 250 to 999 and dumped again (NAME.after), and then asked for keys 0 to
// 2999. NAME.answers has a line for those last adds, and one for the checks. The filters with old flags began
// as a header that it was given.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "common/filter/core/redisbloom_dump.hpp"
#include "tests/common/filter/library_helpers.hpp"
#include "tests/support/files.hpp"

namespace bloomery::filter {
namespace {

using testing::HasSubstr;

std::string recorded(const std::string& file) { return test::read_file(PEER_DUMPS "/" + file); }

std::string header_of(const std::string& dump) { return dump.substr(0, 20 + 53 * dump.at(8)); }

struct Loaded {
  explicit Loaded(const Goal& settings)
      : goal{settings}, state{AnyState::start(plan(goal).value().first_layer)} {}

  // In chunks of that size, the last of each layer first.
  Loaded(const std::string& dump, std::size_t chunk) {
    const auto header = std::get<DumpHeader>(read_dump_header(header_of(dump)));
    const std::string_view body = std::string_view{dump}.substr(header_of(dump).size());
    EXPECT_EQ(header.bytes(), body.size());
    goal = header.filter.goal;
    state = AnyState::start(header.filter.first_layer);
    for (std::uint64_t end = body.size(); end > 0;) {
      const std::uint64_t start =
          end - std::min(chunk, place_in_dump(header.layers, end - 1).value().offset + 1);
      DumpPlace place = place_in_dump(header.layers, start).value();
      for (std::string_view bytes = body.substr(start, end - start); !bytes.empty();) {
        const Piece piece = next_dump_piece(header.layers, place, bytes, 1);
        EXPECT_TRUE(piece.valid());
        state->load(piece);
      }
      end = start;
    }
  }

  [[nodiscard]] std::vector<KeyHash> hashes_of(int first, int end) const {
    std::vector<std::string> keys;
    for (int key = first; key < end; ++key) keys.push_back(std::to_string(key).append(key % 23, '\xe9'));
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    std::vector<std::uint32_t> partitions(keys.size());
    std::vector<KeyHash> hashes(keys.size() * goal.kind().hashing().width);
    goal.kind().hashing().hash_keys(views, 0, 1, partitions, hashes);
    return hashes;
  }

  static std::string line_of(const std::vector<Answer>& answers) {
    std::string line;
    for (const Answer answer : answers) line += static_cast<char>('0' + static_cast<int>(answer));
    return line + '\n';
  }

  // Grows as a leader does, by several layers at once.
  std::string add(int first, int end) {
    const std::vector<KeyHash> hashes = hashes_of(first, end);
    std::vector<Answer> answers(end - first);
    for (std::size_t left = state->add(hashes, answers); left > 0;
         left = state->add_unsettled(hashes, answers)) {
      for (const LayerGeometry& layer : state->growth(goal, left, UINT64_MAX).layers) state->grow({layer});
    }
    return line_of(answers);
  }

  [[nodiscard]] std::string check(int first, int end) const {
    std::vector<Answer> answers(end - first);
    state->check(hashes_of(first, end), answers);
    return line_of(answers);
  }

  [[nodiscard]] std::string dump() const {
    const std::vector<LayerState> layers = state->layers();
    std::string bytes = write_dump_header(goal, layers);
    for (std::uint32_t layer = 0; layer < layers.size(); ++layer) {
      for (PageId id{layer, 0}; state->has_page(id); ++id.page) {
        const std::span<const std::byte> page = test::page_of(state, id);
        bytes.append(reinterpret_cast<const char*>(page.data()), page.size());
      }
    }
    return bytes;
  }

  Goal goal;
  AnyState state;
};

using RedisBloomFilter = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Recorded, RedisBloomFilter,
                         testing::Values("default", "nonscaling", "expansion-1", "expansion-7", "rounded",
                                         "hashes-32", "hashes-32-rounded"));

TEST_P(RedisBloomFilter, GoesOnFromItsDumpWithTheAnswersAndTheBytesOfItsSource) {
  for (const std::size_t chunk : {5U, 1U << 20U}) {
    Loaded filter{recorded(GetParam() + ".before"), chunk};
    EXPECT_TRUE(filter.dump() == recorded(GetParam() + ".before"));
    const std::string added = filter.add(250, 1000);
    EXPECT_EQ(added + filter.check(0, 3000), recorded(GetParam() + ".answers"));
    EXPECT_TRUE(filter.dump() == recorded(GetParam() + ".after"));
  }
}

TEST_P(RedisBloomFilter, AnswersOneKeyAsItDoesMany) {
  const Loaded filter{recorded(GetParam() + ".after"), 1000};
  std::string answers;
  for (int first = 0, count = 1; first < 3000; first += count, count = count % 20 + 1)
    answers += filter.check(first, first + count).substr(0, count);
  EXPECT_EQ(answers.substr(0, 3000) + '\n', filter.check(0, 3000));
}

TEST_P(RedisBloomFilter, ComesBackFromAnExport) {
  const Loaded filter{recorded(GetParam() + ".after"), 1000};
  ExportWriter writer;
  std::string file = writer.begin({filter.goal, 0, filter.state->layers().front().geometry});
  filter.state->for_each_piece([&](const Piece& piece) { file += writer.write(piece); });
  file += writer.end();
  EXPECT_TRUE(test::file_of(test::from_file(file)) == file);
}

TEST(RedisBloomLayout, IsMadeAsRedisBloomMakesIt) {
  Loaded filter{{.capacity = 100, .error_rate = 0.01, .partitions = 1, .kind_id = KindId::redisbloom}};
  filter.add(0, 300);
  EXPECT_TRUE(filter.dump() == recorded("default.before"));
}

TEST(RedisBloomLayout, IsNotMadeWhereItCannotKeepTheRate) {
  EXPECT_THAT(
      test::refusal([] { Filter{{.capacity = 100, .error_rate = 1e-6, .layout = Layout::redisbloom}}; }),
      HasSubstr("cannot keep this error_rate"));
}

TEST(RedisBloomLayout, KeepsItsRateThroughGrowthAndEstimatesIt) {
  Filter filter{{.capacity = 5000, .error_rate = 0.01, .layout = Layout::redisbloom}};
  filter.add(test::Keys{0, 75'000});
  EXPECT_LE(test::measured_rate(filter), 0.01);
  EXPECT_NEAR(filter.estimated_error_rate(), test::measured_rate(filter), 0.001);
}

TEST(RedisBloomLayout, WithAnExpansionOfOneOutgrowsTheLimitOnLayers) {
  Loaded filter{
      {.capacity = 20, .error_rate = 0.1, .expansion = 1, .partitions = 1, .kind_id = KindId::redisbloom}};
  filter.add(0, 10'000);
  EXPECT_THAT(filter.state->layers().size(), testing::AllOf(testing::Gt(96), testing::Lt(110)));
  EXPECT_TRUE(Loaded(filter.dump(), 100).check(0, 10'000) == std::string(10'000, '1') + '\n');
}

TEST(RedisBloomLayout, TakesChunksThatCutItsPagesAnywhere) {
  Loaded filter{{.capacity = 70'000, .error_rate = 0.01, .partitions = 1, .kind_id = KindId::redisbloom}};
  filter.add(0, 5000);
  for (const std::size_t chunk : {page_bytes - 1, page_bytes + 1, 3 * page_bytes})
    EXPECT_TRUE(Loaded(filter.dump(), chunk).dump() == filter.dump()) << chunk;
}

TEST(RedisBloomHeader, ThatIsCutInconsistentOrHugeIsRefused) {
  const std::string header = header_of(recorded("default.before"));
  const auto fault = [](const std::string& bytes) {
    const auto read = read_dump_header(bytes);
    return read.index() == 0 ? "" : std::get<FileReader::Fault>(read).message;
  };
  const auto with = [&](std::size_t at, auto value) {
    std::string bytes = header;
    std::memcpy(&bytes[at], &value, sizeof value);
    return fault(bytes);
  };
  EXPECT_EQ(fault(header), "");
  for (std::size_t size = 0; size < header.size(); ++size)
    EXPECT_NE(fault(header.substr(0, size)), "") << size;
  EXPECT_THAT(fault(header + '\0'), HasSubstr("its layers call for 126"));
  EXPECT_THAT(with(0, 1ULL), HasSubstr("not the sum"));
  EXPECT_THAT(with(8, 0U), HasSubstr("no layers"));
  EXPECT_THAT(with(8, UINT32_MAX), HasSubstr("its layers call for"));
  EXPECT_THAT(with(12, 21U), HasSubstr("unknown flags 21"));
  for (const std::string& refusal : {with(20, 1ULL << 60), with(28, 1ULL << 60), with(28, 0ULL),
                                     with(36, 101ULL), with(44, 1.0), with(44, NAN * 1.0), with(44, 1e-9),
                                     with(52, 1e300), with(60, 0U), with(64, 0ULL), with(72, char{7})})
    EXPECT_THAT(refusal, HasSubstr("layer 1"));
}

}  // namespace
}  // namespace bloomery::filter
