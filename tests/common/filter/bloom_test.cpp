#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>

#include "common/filter/core/kernel.hpp"
#include "common/filter/core/partition_state.hpp"
#include "common/filter/core/probe.hpp"
#include "tests/common/filter/keys.hpp"

namespace bloomery::filter {
namespace {

using Bits = std::set<std::uint64_t>;

// The contract of a bloom partition, one key and one bit at a time.
class PlainBloom {
 public:
  void grow(const LayerGeometry& geometry) {
    layers.push_back({geometry});
    bits.emplace_back();
  }

  [[nodiscard]] Answer check(KeyHash hash) const {
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      if (std::ranges::all_of(bits_of(hash, layer), [&](auto bit) { return bits[layer].contains(bit); })) {
        return Answer::yes;
      }
    }
    return Answer::no;
  }

  Answer add(KeyHash hash) {
    if (check(hash) == Answer::yes) {
      return Answer::no;
    }
    for (std::uint32_t layer = 0; layer < layers.size(); ++layer) {
      if (layers[layer].count < layers[layer].geometry.capacity) {
        ++layers[layer].count;
        for (const std::uint64_t bit : bits_of(hash, layer)) {
          if (bits[layer].insert(bit).second) {
            changed.insert({layer, static_cast<std::uint32_t>(bit / 8 / page_bytes)});
          }
        }
        return Answer::yes;
      }
    }
    return Answer::unsettled;
  }

  std::vector<LayerState> layers;
  std::vector<Bits> bits;
  std::set<PageId> changed;

 private:
  [[nodiscard]] std::vector<std::uint64_t> bits_of(KeyHash hash, std::size_t layer) const {
    const LayerGeometry& geometry = layers[layer].geometry;
    std::vector<std::uint64_t> result;
    for (std::uint64_t p = 0; p < geometry.blocks_per_key; ++p) {
      const std::uint64_t salt = first_salt(layer) + p * salt_step;
      Probe at = probe(hash, salt, geometry.blocks);
      if (geometry.kind_id == KindId::ordered_bloom) {
        const std::uint64_t first = scale(hash, geometry.blocks);
        std::uint64_t start = first - first % 512;
        if (start > 0 && start + 512 > geometry.blocks) start -= 512;
        const std::uint64_t size = start + 1024 > geometry.blocks ? geometry.blocks - start : 512;
        at.block = p == 0 ? first : start + probe(hash, salt, size).block;
      }
      for (std::uint64_t word = 0; word < 8; ++word) {
        result.push_back(at.block * 512 + word * 64 + (at.pattern >> (8 * word)) % 64);
      }
    }
    return result;
  }
};

Bits bits_in(const AnyState& bloom, std::uint32_t layer) {
  Bits bits;
  std::uint64_t position = 0;
  for (std::uint32_t page = 0; !test::page_of(bloom, {layer, page}).empty(); ++page) {
    for (const std::byte byte : test::page_of(bloom, {layer, page})) {
      for (unsigned bit = 0; bit < 8; ++bit, ++position) {
        if ((std::to_integer<unsigned>(byte) >> bit) % 2 == 1) {
          bits.insert(position);
        }
      }
    }
  }
  return bits;
}

std::vector<KeyHash> random_hashes(std::size_t count, std::uint64_t seed) {
  std::vector<KeyHash> hashes(count);
  std::ranges::generate(hashes, std::mt19937_64{seed});
  return hashes;
}

std::vector<Answer> add(AnyState& bloom, const std::vector<KeyHash>& hashes) {
  std::vector<Answer> answers(hashes.size(), Answer::unsettled);
  const std::size_t unsettled = bloom->add(hashes, answers);
  EXPECT_EQ(unsettled, std::ranges::count(answers, Answer::unsettled));
  return answers;
}

std::vector<Answer> check(const AnyState& bloom, const std::vector<KeyHash>& hashes) {
  std::vector<Answer> answers(hashes.size(), Answer::unsettled);
  bloom->prefetch(hashes);
  bloom->check(hashes, answers);
  return answers;
}

// The golden values of this file were computed apart from the library, from docs/filter.md.
TEST(Format, HashesAndPartitionsAreThoseOfVersionOne) {
  ASSERT_EQ(format_version, 1);
  const std::string text(2000, 'x');
  const std::string_view xs = text;
  const std::vector<std::string_view> keys{
      {}, "a", "alice", "user:1234567", xs.substr(0, 36), xs.substr(0, 200), xs};
  std::vector<std::uint32_t> partitions(keys.size());
  std::vector<KeyHash> hashes(keys.size());
  hash_keys(keys, 42, 1000, partitions, hashes);
  EXPECT_EQ(partitions, (std::vector<std::uint32_t>{88, 159, 333, 492, 897, 834, 429}));
  EXPECT_EQ(hashes, (std::vector<KeyHash>{0x3c1d09e9fe249164, 0x4c437dd47f0716f4, 0x93044a23d5e78cd7,
                                          0xc1ab7543802b46ea, 0xf9b098ce19a2aca2, 0x34a9cf72dda18193,
                                          0x578343c440b40bed}));
}

TEST(Format, EveryKernelSetsTheBitsOfVersionOne) {
  constexpr KeyHash alice = 0x93044a23d5e78cd7;
  for (const Kernel kernel : supported_kernels()) {
    SCOPED_TRACE(name_of(kernel));
    use_kernel(kernel);
    AnyState fresh;
    fresh->grow({{.blocks = 1000, .capacity = 1, .blocks_per_key = 1}});
    add(fresh, {alice});
    EXPECT_EQ(bits_in(fresh, 0), (Bits{343083, 343106, 343188, 343294, 343306, 343362, 343431, 343509}));

    use_kernel(kernel);
    AnyState grown;
    grown->grow({{.blocks = 1000, .capacity = 1, .blocks_per_key = 1}, 1});
    grown->grow({{.blocks = 1000, .capacity = 1, .blocks_per_key = 2}});
    add(grown, {alice});
    EXPECT_EQ(bits_in(grown, 1), (Bits{162830, 162933, 162977, 163037, 163073, 163187, 163219, 163270, 483889,
                                       483934, 483993, 484076, 484102, 484178, 484284, 484328}));
  }
}

TEST(Format, EveryKernelSetsTheBitsOfTheOrderedLayout) {
  constexpr KeyHash alice = 0x93044a23d5e78cd7;
  for (const Kernel kernel : supported_kernels()) {
    SCOPED_TRACE(name_of(kernel));
    use_kernel(kernel);
    AnyState fresh = AnyState::start({1000, 1, 2, KindId::ordered_bloom});
    add(fresh, {alice});
    EXPECT_EQ(bits_in(fresh, 0), (Bits{87063, 87127, 87184, 87235, 87348, 87375, 87485, 87538, 293931, 293954,
                                       294036, 294142, 294154, 294210, 294279, 294357}));

    AnyState grown = AnyState::start({1000, 1, 1, KindId::ordered_bloom});
    add(grown, {1});
    grown->grow({{5000, 1, 2, KindId::ordered_bloom}});
    add(grown, {alice});
    EXPECT_EQ(bits_in(grown, 1),
              (Bits{1469966, 1470069, 1470113, 1470173, 1470209, 1470323, 1470355, 1470406, 1558065, 1558110,
                    1558169, 1558252, 1558278, 1558354, 1558460, 1558504}));
  }
}

void expect_same_as_twin(const Kernel kernel, const std::vector<LayerGeometry>& layers,
                         std::size_t batch_size) {
  use_kernel(kernel);
  AnyState bloom = AnyState::start(layers.front());
  PlainBloom twin;
  for (const LayerGeometry& geometry : layers) {
    if (!twin.layers.empty()) bloom->grow({geometry});
    twin.grow(geometry);
  }
  // Drawn with replacement, so keys repeat within a batch and across batches.
  const std::vector<KeyHash> pool = random_hashes(2000, batch_size);
  std::mt19937_64 random{batch_size};
  for (std::size_t done = 0; done < pool.size(); done += batch_size) {
    std::vector<KeyHash> batch(batch_size);
    std::ranges::generate(batch, [&] { return pool[random() % pool.size()]; });
    std::vector<Answer> expected(batch_size);
    std::ranges::transform(batch, expected.begin(), [&](KeyHash hash) { return twin.check(hash); });
    ASSERT_EQ(check(bloom, batch), expected);
    std::ranges::transform(batch, expected.begin(), [&](KeyHash hash) { return twin.add(hash); });
    ASSERT_EQ(add(bloom, batch), expected);
    ASSERT_EQ(bloom->layers(), twin.layers);
    ASSERT_TRUE(std::ranges::equal(bloom->take_changed_pages(), std::exchange(twin.changed, {})));
  }
  for (std::uint32_t layer = 0; layer < layers.size(); ++layer) {
    EXPECT_EQ(twin.layers[layer].count, layers[layer].capacity);
    EXPECT_TRUE(bits_in(bloom, layer) == twin.bits[layer]);
  }
}

TEST(Kernels, AgreeWithThePlainTwinHoweverKeysAreBatched) {
  // Some layers are crowded, for false positives; some span several pages.
  const std::vector<std::vector<LayerGeometry>> filters{
      {{10, 1000, 1}}, {{1300, 700, 3}}, {{1, 97, 1}, {1, 1, 8}, {8, 400, 2}, {1025, 500, 1}}};
  constexpr std::size_t d = prefetch_distance;
  for (const Kernel kernel : supported_kernels()) {
    for (const std::size_t size : std::vector<std::size_t>{1, d - 1, d, d + 1, 2 * d + 1, 1024, 2500}) {
      for (const auto& layers : filters) {
        SCOPED_TRACE(testing::Message{} << name_of(kernel) << ", batches of " << size << ", "
                                        << layers[0].blocks);
        expect_same_as_twin(kernel, layers, size);
      }
    }
  }
}

TEST(Kernels, AgreeWithThePlainTwinInTheOrderedLayout) {
  constexpr KindId id = KindId::ordered_bloom;
  std::vector<LayerGeometry> many;
  for (std::uint32_t layer = 0; layer < 11; ++layer)
    many.push_back({2 + layer % 2 * 1100, 60, 1 + layer % 3, id});
  const std::vector<std::vector<LayerGeometry>> filters{{{1300, 700, 1, id}}, {{1537, 700, 3, id}}, many};
  for (const Kernel kernel : supported_kernels()) {
    for (const std::size_t size : std::vector<std::size_t>{1, 25, 65, 193, 2500}) {
      for (const auto& layers : filters) {
        SCOPED_TRACE(testing::Message{} << name_of(kernel) << ", batches of " << size << ", "
                                        << layers[0].blocks);
        expect_same_as_twin(kernel, layers, size);
      }
    }
  }
}

TEST(Bloom, AFullOneStillRecognisesItsKeysAndSettlesTheRestOnceItHasGrown) {
  using enum Answer;
  AnyState bloom;
  EXPECT_EQ(add(bloom, {1}), std::vector{unsettled});
  bloom->grow({{4, 2, 1}});
  EXPECT_TRUE(add(bloom, {}).empty());
  EXPECT_EQ(add(bloom, {1, 1, 2, 3, 2, 3}), (std::vector{yes, no, yes, unsettled, no, unsettled}));
  EXPECT_EQ(check(bloom, {1, 2, 3}), (std::vector{yes, yes, no}));
  bloom->grow({{4, 2, 1}});
  EXPECT_EQ(add(bloom, {3, 3, 1}), (std::vector{yes, no, no}));
  EXPECT_EQ(bloom->bytes(), 512);
}

TEST(Pages, ACopyKeptUpFromChangedPagesEqualsTheOriginal) {
  const std::vector<KeyHash> hashes = random_hashes(60, 1);
  AnyState bloom;
  bloom->grow({{10, 20, 1}});
  bloom->grow({{40'001, 100, 2}});
  std::map<PageId, std::vector<std::byte>> stored;
  for (std::size_t i = 0; i < hashes.size(); i += 3) {
    add(bloom, {hashes[i], hashes[i + 1], hashes[i + 2]});
    const std::uint64_t announced = bloom->changed_bytes();
    std::uint64_t written = 0;
    for (const PageId id : bloom->take_changed_pages()) {
      stored[id].assign(test::page_of(bloom, id).begin(), test::page_of(bloom, id).end());
      written += stored[id].size();
    }
    EXPECT_LE(written, announced);
    EXPECT_LT(announced, written + page_bytes);
  }

  AnyState copy;
  for (const LayerState& layer : bloom->layers()) {
    copy->grow(layer);
  }
  for (const auto& [id, bytes] : stored) {
    EXPECT_NE(copy->digest(), bloom->digest());
    ASSERT_TRUE(copy->restore_page(id, bytes));
  }
  const AnyState moved = std::move(copy);
  EXPECT_EQ(moved->digest(), bloom->digest());
  EXPECT_EQ(moved->changed_bytes(), 0);
  EXPECT_EQ(check(moved, hashes), std::vector(hashes.size(), Answer::yes));

  add(bloom, hashes);
  EXPECT_EQ(bloom->changed_bytes(), 0);
}

TEST(Pages, OneThatDoesNotFitIsRefused) {
  AnyState bloom;
  bloom->grow({{513, 10, 1}});
  const std::uint64_t before = bloom->digest();
  const std::vector full(page_bytes, std::byte{0xff});
  EXPECT_FALSE(bloom->restore_page({0, 1}, full));
  EXPECT_FALSE(bloom->restore_page({0, 0}, std::span{full}.first(block_bytes)));
  EXPECT_FALSE(bloom->restore_page({0, 2}, {}));
  EXPECT_FALSE(bloom->restore_page({1, 0}, full));
  EXPECT_EQ(bloom->digest(), before);
  EXPECT_TRUE(bloom->restore_page({0, 1}, std::span{full}.first(block_bytes)));
}

TEST(Digest, CoversGeometryAndCount) {
  std::set<std::uint64_t> digests;
  for (const LayerState& layer :
       std::vector<LayerState>{{{2, 9, 1}}, {{3, 9, 1}}, {{2, 8, 1}}, {{2, 9, 2}}, {{2, 9, 1}, 1}}) {
    AnyState bloom;
    bloom->grow(layer);
    EXPECT_TRUE(digests.insert(bloom->digest()).second);
  }
}

TEST(Memory, ALargeLayerCostsNothingUntilWritten) {
  AnyState bloom;
  bloom->grow({{.blocks = 4'000'000, .capacity = 1000, .blocks_per_key = 1}});
  auto* start = const_cast<std::byte*>(test::page_of(bloom, {0, 0}).data());
  std::vector<unsigned char> resident(bloom->bytes() / static_cast<std::size_t>(getpagesize()) + 1);
  ASSERT_EQ(mincore(start, bloom->bytes(), resident.data()), 0);
  EXPECT_EQ(std::ranges::count_if(resident, [](unsigned char flags) { return flags % 2 == 1; }), 0);
}

TEST(Bloom, FaultingInEndsAndChangesNoBit) {
  AnyState bloom;
  bloom->grow({{.blocks = (21 << 20) / block_bytes, .capacity = 1000, .blocks_per_key = 1}});
  std::vector<KeyHash> hashes{1, 2, 3};
  std::vector<Answer> answers(hashes.size());
  bloom->add(hashes, answers);
  const std::uint64_t digest = bloom->digest();
  EXPECT_FALSE(bloom->needs_faults(2)) << "so few keys touch less by themselves";
  int faults = 0;
  for (; bloom->needs_faults(1000); ++faults) bloom->fault_in();
  EXPECT_EQ(faults, 10);
  EXPECT_EQ(bloom->digest(), digest);
}

TEST(Geometry, NumbersOfADamagedRecordAreNotValid) {
  EXPECT_TRUE((LayerGeometry{1, 1, 1}.valid()));
  for (const LayerGeometry& damaged : std::vector<LayerGeometry>{
           {0, 1, 1}, {1, 0, 1}, {1, 1, 0}, {1, 1, 9}, {1, 513, 1}, {(std::uint64_t{1} << 58) + 1, 1, 1}}) {
    EXPECT_FALSE(damaged.valid());
  }
}

}  // namespace
}  // namespace bloomery::filter
