#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <string>

namespace {

TEST(RocksCrc, OursIsInUseAndAgreesWithTheLibrarys) {
  using Extend = std::uint32_t (*)(std::uint32_t, const char*, std::size_t);
  const auto ours = reinterpret_cast<Extend>(dlsym(RTLD_DEFAULT, ROCKS_CRC_SYMBOL));
  const auto theirs = reinterpret_cast<Extend>(dlsym(RTLD_NEXT, ROCKS_CRC_SYMBOL));
#if defined(__x86_64__)
  ASSERT_NE(ours, theirs);
#endif
  EXPECT_EQ(ours(0, "123456789", 9), 0xe3069283);
  std::mt19937 random{1};
  std::string bytes;
  while (bytes.size() < 100) {
    const std::uint32_t crc = random();
    const std::size_t skip = bytes.size() % 3;
    EXPECT_EQ(ours(crc, bytes.data() + skip, bytes.size() - skip),
              theirs(crc, bytes.data() + skip, bytes.size() - skip));
    bytes.push_back(static_cast<char>(random()));
  }
}

}  // namespace
