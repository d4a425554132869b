#include "common/base/codec.hpp"

#include <gtest/gtest.h>

#include "tests/base/codec_sample.hpp"

namespace bloomery::test {
namespace {

using namespace std::string_literals;

const std::string sample_bytes =
    "\2\1"                        // number
    "\1"                          // flag
    "\1"                          // colour
    "\xe8\3\0\0\0\0\0\0"          // time
    "\2\0\0\0\5\0\0\0\6\0\0\0"    // numbers
    "\2\0\0\0\0\0\0\0\2\0\0\0hi"  // texts
    "\1\0\0\0\7\1\0\0\0x"         // table
    "\1\xff"                      // maybe
    "\2\0\0\0\0\1\1\0\0\0y"       // choices
    "\1\0\0\0z"s;                 // shared

TEST(Codec, TheBytesOfEveryKindOfValueArePinned) {
  const Sample sample{.number = 0x0102,
                      .flag = true,
                      .colour = Colour::green,
                      .time = 1ms,
                      .numbers = {5, 6},
                      .texts = {"", "hi"},
                      .table = {{7, "x"}},
                      .maybe = -1,
                      .choices = {Nothing{}, "y"},
                      .shared = std::make_shared<std::string>("z")};
  EXPECT_EQ(codec::encode(sample), sample_bytes);
  EXPECT_EQ(codec::encode(codec::decode<Sample>(sample_bytes).value()), sample_bytes);
}

TEST(Codec, BytesThatAreCutShortOrRunOnAreRefused) {
  for (std::size_t size = 0; size < sample_bytes.size(); ++size) {
    EXPECT_FALSE(codec::decode<Sample>(sample_bytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(codec::decode<Sample>(sample_bytes + '\0'));
}

TEST(Codec, ATagOutOfRangeIsRefused) {
  EXPECT_FALSE(codec::decode<bool>("\2"));
  EXPECT_FALSE(codec::decode<std::optional<std::uint8_t>>("\2\1"));
  EXPECT_FALSE((codec::decode<std::variant<Nothing, bool>>("\2")));
}

TEST(Codec, ACountBeyondTheBytesAllocatesNothingLikeIt) {
  const std::string claim = "\xff\xff\xff\xff";
  std::vector<std::uint64_t> numbers;
  std::vector<std::string> texts;
  std::map<std::uint32_t, bool> table;
  codec::Reader{claim}.read(numbers);
  codec::Reader{claim}.read(texts);
  codec::Reader{claim}.read(table);
  EXPECT_LE(numbers.capacity() + texts.capacity() + table.size(), 2U);
}

}  // namespace
}  // namespace bloomery::test
