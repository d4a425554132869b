#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "common/filter/core/kernel.hpp"

namespace bloomery::filter {
namespace {

// One page of random bytes, between two that cannot be read.
class FencedPage {
 public:
  explicit FencedPage(std::mt19937_64& random) {
    EXPECT_EQ(mprotect(start_ + size_, size_, PROT_READ | PROT_WRITE), 0);
    std::generate_n(start_ + size_, size_, [&] { return static_cast<char>(random()); });
  }
  FencedPage(const FencedPage&) = delete;
  FencedPage& operator=(const FencedPage&) = delete;
  ~FencedPage() { munmap(start_, 3 * size_); }

  [[nodiscard]] std::string_view bytes() const { return {start_ + size_, size_}; }

 private:
  std::size_t size_ = static_cast<std::size_t>(getpagesize());
  char* start_ = static_cast<char*>(mmap(nullptr, 3 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

auto hashed_by(Kernel kernel, const Hashing& hashing, const std::vector<std::string_view>& keys,
               std::uint64_t seed, std::uint32_t partitions) {
  std::vector<std::uint32_t> partition_of_key(keys.size());
  std::vector<KeyHash> hashes(keys.size());
  use_kernel(kernel);
  hashing.hash_keys(keys, seed, partitions, partition_of_key, hashes);
  use_kernel(supported_kernels().front());
  return std::pair{partition_of_key, hashes};
}

// The portable kernel is xxHash itself.
TEST(Hashing, EveryKernelGivesXxh3ForAnyMixOfLengthsAndReadsOnlyTheKeys) {
  std::mt19937_64 random{1};
  const FencedPage page{random};
  const std::string_view bytes = page.bytes();
  for (std::size_t shortest = 0; shortest < 140; ++shortest) {
    for (const std::size_t lengths : {1, 2, 20, 300}) {
      std::vector<std::string_view> keys(random() % 200);
      for (std::string_view& key : keys) {
        const std::size_t size = shortest + random() % lengths;
        const std::size_t last = bytes.size() - size;
        if (size > 0)
          key = bytes.substr(std::array{std::size_t{0}, last, random() % last}.at(random() % 3), size);
      }
      const std::uint64_t seed = random() % 8 == 0 ? 0 : random();
      const auto partitions = std::max(1U, static_cast<std::uint32_t>(random() >> (32 + random() % 32)));
      for (const Hashing& hashing : {xxh3_hashing, ordered_hashing}) {
        const auto plain = hashed_by(Kernel::portable, hashing, keys, seed, partitions);
        for (const Kernel kernel : supported_kernels()) {
          ASSERT_TRUE(hashed_by(kernel, hashing, keys, seed, partitions) == plain)
              << name_of(kernel) << ", " << lengths << " lengths from " << shortest;
        }
      }
    }
  }
}

}  // namespace
}  // namespace bloomery::filter
