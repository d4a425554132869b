#include "common/wire/codec.hpp"

#include <gtest/gtest.h>

#include "tests/common/wire/codec_sample.hpp"

namespace bloomery::test {
namespace {

using namespace std::string_literals;

const std::string sample_bytes =
    "\x08\x82\x02"                                  // number
    "\x10\1"                                        // flag
    "\x18\1"                                        // colour
    "\x20\xe8\7"                                    // time
    "\x2a\x08\5\0\0\0\6\0\0\0"                      // numbers
    "\x32\0\x32\2hi"                                // texts
    "\x3a\5\x08\7\x12\1x"                           // table
    "\x40\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"  // maybe
    "\x4a\2\x0a\0\x4a\3\x12\1y"                     // choices
    "\x52\1z"s;                                     // shared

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

struct Today {
  std::string name;
};
struct Tomorrow {
  std::string name;
  std::uint32_t width = 1;
  std::optional<Today> nested;
};

TEST(Codec, AMemberThatIsAddedLeavesBothVersionsReadable) {
  const Tomorrow from_old = codec::decode<Tomorrow>(codec::encode(Today{"a"})).value();
  EXPECT_TRUE(from_old.name == "a" && from_old.width == 0 && !from_old.nested);
  EXPECT_EQ(codec::decode<Today>(codec::encode(Tomorrow{"b", 2, Today{}})).value().name, "b");
}

TEST(Codec, AnEmptyValueIsToldFromNone) {
  EXPECT_TRUE(codec::decode<Tomorrow>(codec::encode(Tomorrow{.nested = Today{}})).value().nested);
  EXPECT_EQ(codec::decode<Sample>("\x40\0"s).value().maybe, 0);
}

TEST(Codec, ALongMessageNestsAsAShortOneDoes) {
  for (const std::size_t size : {125U, 126U, 16380U, 16381U, 3'000'000U}) {
    const Tomorrow value{"a", 2, Today{std::string(size, 'x')}};
    EXPECT_EQ(codec::decode<Tomorrow>(codec::encode(value)).value().nested.value().name.size(), size);
  }
}

TEST(Codec, MalformedBytesAreRefused) {
  for (const std::string& bytes : {"\x10\2"s,                    // a flag of 2
                                   "\x08\x80\x80\x04"s,          // too large for its member
                                   "\x0a\0"s,                    // bytes for a number
                                   "\x08\1\x08\1"s,              // twice
                                   "\x10\1\x08\1"s,              // out of order
                                   "\x2a\3xyz"s,                 // part of an item
                                   "\x2a\xff\xff\xff\xff\x0f"s,  // longer than the input
                                   "\x4a\2\x1a\0"s,              // an unknown alternative
                                   sample_bytes + '\0', sample_bytes.substr(0, sample_bytes.size() - 1)}) {
    EXPECT_FALSE(codec::decode<Sample>(bytes)) << testing::PrintToString(bytes);
  }
}

}  // namespace
}  // namespace bloomery::test
