#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "common/filter/core/kernel.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/keys/answers.hpp"
#include "router/http/keys/body_survey.hpp"
#include "router/http/keys/key_reader.hpp"
#include "router/http/keys/parsed_keys.hpp"
#include "tests/router/http/padded.hpp"

namespace bloomery::api {
namespace {

using namespace std::string_literals;
using Keys = std::vector<std::string>;
using Refusals = std::vector<std::pair<std::string, std::string>>;

constexpr KeyForm json{};
constexpr KeyForm text{.lines = true};
constexpr KeyForm hex{.encoding = KeyEncoding::hex};
constexpr KeyForm base64{.encoding = KeyEncoding::base64};

// One reader serves all, so that each body meets what the last one left behind.
Result<Keys> read(std::string_view body, KeyForm form) {
  static KeyReader reader;
  const test::Padded padded{body};
  return reader.read_body(padded.view(), form).map([](const KeyReader::Batch& batch) {
    Keys keys(batch->keys.begin(), batch->keys.end());
    reader.recycle(batch);
    return keys;
  });
}

Keys keys_of(std::string_view body, KeyForm form) {
  const auto keys = read(body, form);
  return keys ? *keys : Keys{"refused: " + keys.error().message};
}

template <class T>
testing::AssertionResult refused(const Result<T>& result, std::string_view cause,
                                 ErrorCode code = ErrorCode::invalid_request) {
  if (result) return testing::AssertionFailure() << "accepted";
  if (result.error().code == code && result.error().message.find(cause) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no '" << cause << "' in: " << result.error().message;
}

std::string repeated(std::string_view piece, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += piece;
  return whole;
}

TEST(JsonKeys, KeysAreTheirBytesHoweverTheyAreSpelt) {
  EXPECT_EQ(keys_of(R"({"keys":["a",""," b ","é","a"]})", json), (Keys{"a", "", " b ", "é", "a"}));
  EXPECT_EQ(keys_of(R"({"k\u0065ys":["\u00e9","x","\"\\","\u0000\n","\ud83d\ude00" ]})", json),
            (Keys{"é", "x", "\"\\", "\0\n"s, "😀"}));
  EXPECT_EQ(keys_of("\xef\xbb\xbf {\r\n\t\"keys\" : [\r\n \"a\" ,\r\n 7\r\n ]\r\n}\r\n", json),
            (Keys{"a", "7"}));
  EXPECT_EQ(keys_of(R"({"keys":[42,0,-7,123456789012345678901234567890]})", json),
            (Keys{"42", "0", "-7", "123456789012345678901234567890"}));
  EXPECT_EQ(keys_of(R"({"key":42})", json), Keys{"42"});
  EXPECT_EQ(keys_of(R"({"keys":[]})", json), Keys{});
}

TEST(JsonKeys, PlainKeysAreNotCopiedAndEscapedOnesOutliveTheNextBody) {
  KeyReader reader;
  const test::Padded first{R"({"keys":["plain","tab\t"]})"};
  const test::Padded second{R"({"keys":["other","\n\n\n\n\n\n\n"]})"};
  const auto batch = reader.read_body(first.view(), json).value();
  ASSERT_TRUE(reader.read_body(second.view(), json));
  EXPECT_EQ(batch->keys[0].data(), first.view().data() + 10);
  EXPECT_EQ(batch->keys[1], "tab\t");
}

TEST(JsonKeys, AnythingElseIsRefusedWithItsCause) {
  const Refusals cases{
      {R"({"keys":["a","b",1e3]})", "keys[2] is '1e3'"},
      {R"({"keys":[1.0]})", "keys[0] is '1.0'"},
      {R"({"keys":["a",null]})", "keys[1] is 'null'"},
      {R"({"keys":[007]})", "keys[0] is '007'"},
      {R"({"keys":[1"a"]})", "keys[0]"},
      {R"({"keys":["a",{"b":1}]})", "keys[1] is an object"},
      {R"({"key":["a"]})", "key is an array"},
      {R"({"keys":["a","\ud800"]})", "keys[1] has a bad escape"},
      {R"({"keys":["\udc00"]})", "keys[0] has a bad escape"},
      {R"({"keys":["\x41"]})", "keys[0] has a bad escape"},
      {"{\"keys\":" + repeated("[", 100'000) + repeated("]", 100'000) + "}", "keys[0] is an array"},
      {R"({"keys":"a"})", "keys is not an array"},
      {R"({"kyes":["a"]})", "unknown field 'kyes'"},
      {R"({"keys":["a"],"size":{}})", "unknown field 'size'"},
      {R"({"keys":["a"],"key":"b"})", "twice"},
      {"{}", "no field"},
      {"// keys\n{}", "it begins '// keys"},
      {"", "empty"},
      {R"(["a"])", "not a JSON object"},
      {"alice\nbob\n", "text/plain"},
      {"{\"key\":\"caf\xe9\"}", "UTF-8"},
      {"{\"key\":\"a\nb\"}", "line break"},
      {R"({"keys":["a"]}{"keys":["b"]})", "follows"},
      {R"({"keys":["a"]} x)", "follows"},
      {R"({"keys":["a"])", "cut short"},
      {R"({"keys":["a"})", "not valid JSON"},
      {R"({"keys":["a",]})", "keys[1] is missing, or a comma"},
      {R"({"keys":["a" "b"]})", "misplaced after keys[0]"},
      {R"({"keys":["a":"b"]})", "not valid JSON"},
      {R"({"key":})", "not valid JSON"},
      {R"({"key":"a",})", "not valid JSON"},
  };
  for (const auto& [body, cause] : cases) EXPECT_TRUE(refused(read(body, json), cause)) << body.substr(0, 60);
}

class EachKernel : public testing::TestWithParam<filter::Kernel> {
 protected:
  void SetUp() override { filter::use_kernel(GetParam()); }
  void TearDown() override { filter::use_kernel(filter::supported_kernels().front()); }
};
INSTANTIATE_TEST_SUITE_P(Scans, EachKernel, testing::ValuesIn(filter::supported_kernels()),
                         [](const auto& test) { return std::string{name_of(test.param)}; });

// The general parser reads a body that begins with a space.
TEST_P(EachKernel, ReadsACompactBodyAsTheGeneralParserWould) {
  const std::array<std::string_view, 11> odd_pieces{"\"",   ",", " ", "\\",    "\t",    "é",
                                                    "\xe9", "]", "}", "\",\"", "\", \""};
  std::mt19937_64 random{1};
  int compact = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::array<std::string_view, 4> pieces{random() % 2 == 0 ? R"(",")" : R"(", ")", "0123456789abcdef",
                                                 "a", "a,"};
    std::string body = random() % 2 == 0 ? R"({"keys":[")" : R"({"keys": [")";
    for (auto left = random() % 40; left > 0; --left)
      body +=
          random() % 20 == 0 ? odd_pieces[random() % odd_pieces.size()] : pieces[random() % pieces.size()];
    body += "\"]}";
    const test::Padded padded{body};
    ParsedKeys batch;
    if (!read_compact_json(padded.view(), batch)) {
      ASSERT_TRUE(batch.keys.empty());
      continue;
    }
    ++compact;
    ASSERT_EQ(Keys(batch.keys.begin(), batch.keys.end()), keys_of(" " + body, json)) << body;
  }
  EXPECT_TRUE(compact > 1500 && compact < 4000) << compact;
}

// Two separators share a quote, and one more quote makes the count right.
TEST_P(EachKernel, IsNotMisledByAKeyThatIsAComma) {
  EXPECT_EQ(keys_of(R"({"keys":["a",",","b"]})", json), (Keys{"a", ",", "b"}));
  EXPECT_TRUE(refused(read(R"({"keys":["a",","b"c"]})", json), "not valid JSON"));
}

TEST_P(EachKernel, FindsKeysOfAnyLengthsInBodiesOfAnySize) {
  std::mt19937_64 random{1};
  for (const std::size_t longest : {1, 8, 30, 100, 5000}) {
    for (int round = 0; round < 10; ++round) {
      Keys keys(1 + random() % (20'000 / (longest + 4)));
      for (std::string& key : keys)
        key.assign(1 + random() % longest, static_cast<char>('a' + random() % 26));
      for (const char* separator : {R"(",")", R"(", ")"}) {
        const test::Padded body{fmt::format(R"({{"keys":["{}"]}})", fmt::join(keys, separator))};
        ParsedKeys batch;
        ASSERT_TRUE(read_compact_json(body.view(), batch));
        ASSERT_TRUE(std::ranges::equal(batch.keys, keys));
        ASSERT_EQ(survey(body.view(), ',').separators, keys.size() - 1);
      }
      for (const char* end : {"\n", "\r\n", "\n\n"})
        ASSERT_EQ(keys_of(fmt::to_string(fmt::join(keys, end)), text), keys);
    }
  }
}

TEST_P(EachKernel, NoticesAnOddByteWhereverItIs) {
  for (std::size_t at = 0; at < 200; ++at) {
    const auto with = [at](std::string_view odd) { return std::string(199, 'a').insert(at, odd); };
    for (const char* odd : {"\"", "\\x", "\t", "\xe9"})
      ASSERT_FALSE(read(R"({"keys":[")" + with(odd) + "\"]}", json)) << at;
    for (const std::string& odd : {"\0"s, "\xe9"s, "\r\r\r"s, "\n\xef\xbb\xbf"s})
      ASSERT_FALSE(read(with(odd), text)) << at;
    ASSERT_FALSE(read(with("\r") + "a", text)) << at;
    ASSERT_TRUE(survey(with("\\"), ',').has_backslash);
    ASSERT_FALSE(survey(with("/"), ',').has_backslash);
  }
}

TEST(TextKeys, LineEndsAMarkAndEmptyLinesAreNotPartOfAnyKey) {
  for (const auto* body :
       {"a\n b \né\n", "a\n b \né", "\xef\xbb\xbf\r\na\r\n\r\n b \r\né\r\n\n", "a\r\n b \r\né\r"}) {
    EXPECT_EQ(keys_of(body, text), (Keys{"a", " b ", "é"}));
  }
  EXPECT_EQ(keys_of("a\rb\nc\n", text), (Keys{"a\rb", "c"}));
  EXPECT_EQ(keys_of("", text), Keys{});
}

TEST(TextKeys, TextThatWouldBeMisreadIsRefused) {
  EXPECT_TRUE(refused(read("ok\n\ncaf\xe9\n", text), "line 3 is not UTF-8"));
  EXPECT_TRUE(refused(read("\xff\xfe"
                           "a\0\n\0"s,
                           text),
                      "line 1 is not UTF-8"));
  for (const auto* body : {"a\rb\r", "a\rb\n", "a\rb\rc\r\n\n", "a\nb\rc\rd\n", "a\r\r\nb\r\r\n"})
    EXPECT_TRUE(refused(read(body, text), "CR alone"));
  EXPECT_TRUE(refused(read("a\n\xef\xbb\xbfz\n", text), "line 2 starts with a byte-order mark"));
  for (const auto* body : {R"({"keys":["a"]})", "\xef\xbb\xbf {\n\"x\":[{}],\n\"key\":null\n}\n"}) {
    EXPECT_TRUE(refused(read(body, text), "Content-Type: application/json"));
  }
}

TEST(TextKeys, LinesThatOnlyResembleAJsonRequestAreKeys) {
  EXPECT_EQ(keys_of("{\"key\":1}\n{\"key\":2}\n", text), (Keys{R"({"key":1})", R"({"key":2})"}));
  EXPECT_EQ(keys_of(R"({"id":{"key":1}})", text), Keys{R"({"id":{"key":1}})"});
}

TEST(KeyEncodings, HexAndBase64CarryAnyBytes) {
  EXPECT_EQ(keys_of(R"({"keys":["00fF","",6162]})", hex), (Keys{"\0\xff"s, "", "ab"}));
  EXPECT_EQ(keys_of(R"({"keys":["+\/8=","-_8","YQ==","YQ","","YWJjZGVm"]})", base64),
            (Keys{"\xfb\xff", "\xfb\xff", "a", "a", "", "abcdef"}));
  EXPECT_EQ(keys_of("0a\r\n0d0a\n", {.lines = true, .encoding = KeyEncoding::hex}), (Keys{"\n", "\r\n"}));
  for (const std::string key : {"0", "0g", "0x00", "00 "}) {
    EXPECT_TRUE(refused(read(R"({"keys":["00",")" + key + "\"]}", hex), "keys[1]")) << key;
  }
  for (const std::string key : {"Y", "YQ=", "YQ===", "=", "====", "YQ==YQ==", "Y Q=", "éé"}) {
    EXPECT_TRUE(refused(read(R"({"key":")" + key + "\"}", base64), "base64")) << key;
  }
}

TEST(KeyLimits, HoldExactlyAndForTheDecodedBytes) {
  const std::string longest(limits::key_bytes, 'a');
  EXPECT_TRUE(read(longest + "\r\n", text));
  EXPECT_TRUE(read(R"({"key":")" + longest + longest + "\"}", hex));
  EXPECT_TRUE(read(R"({"key":")" + repeated("\\n", limits::key_bytes) + "\"}", json));
  EXPECT_TRUE(refused(read(longest + "a", text), "keys[0] has 65537 bytes", ErrorCode::too_large));
  EXPECT_TRUE(refused(read(R"({"keys":[1,")" + longest + "a\"]}", json), "keys[1]", ErrorCode::too_large));

  const std::string lines = repeated("1\n", limits::request_keys);
  const std::string all_but_one = "{\"keys\":[" + repeated("1,", limits::request_keys - 1);
  EXPECT_TRUE(read(lines + "\n", text));
  EXPECT_TRUE(read(all_but_one + "1]}", json));
  const std::string strings = "{\"keys\":[" + repeated("\"\",", limits::request_keys - 1);
  EXPECT_TRUE(read(strings + "\"\"]}", json));
  ParsedKeys batch;
  EXPECT_FALSE(read_compact_json(test::Padded{strings + R"("",""]})"}.view(), batch));
  EXPECT_TRUE(refused(read(lines + "1", text), "1000000 keys", ErrorCode::too_large));
  EXPECT_TRUE(refused(read(all_but_one + "1,1]}", json), "1000000 keys", ErrorCode::too_large));
}

TEST(Answers, AreWrittenAsThePlainWayWould) {
  std::mt19937 random{1};
  std::vector<filter::Answer> answers;
  std::string plain;
  while (answers.size() < 500) {
    std::string body = "{";
    end_with_answers(body, "added", answers, false);
    ASSERT_EQ(body, "{\"added\":[" + plain + "]}");
    answers.push_back(static_cast<filter::Answer>(random() % (answers.size() < 400 ? 2 : 3)));
    ASSERT_EQ(tally(answers).no, std::ranges::count(answers, filter::Answer::no));
    if (!plain.empty()) plain += ",";
    plain += answers.back() == filter::Answer::yes  ? "true"
             : answers.back() == filter::Answer::no ? "false"
                                                    : "null";
  }
}

TEST(Answers, NumbersOfAnyLengthAreWrittenWhole) {
  const auto written = [](const std::vector<std::uint32_t>& numbers, bool single) {
    std::string body = "{";
    end_with_answers(body, "counts", numbers, single);
    return body;
  };
  EXPECT_EQ(written({}, false), R"({"counts":[]})");
  EXPECT_EQ(written({7}, true), R"({"counts":7})");
  EXPECT_EQ(written(std::vector(101, UINT32_MAX), false),
            R"({"counts":[)" + repeated("4294967295,", 100) + "4294967295]}");
}

TEST(Settings, EachIsReadAndTheRestKeepTheirDefaults) {
  const Settings all = parse_settings(
                           "\xef\xbb\xbf"
                           R"({"capacity":1e6,"error_rate":1e-9,"type":"Bloom",
      "grow":false,"expansion":32768,"partitions":65536,"seed":9007199254740991})")
                           .value();
  EXPECT_EQ(all.goal.capacity, 1'000'000);
  EXPECT_EQ(all.goal.error_rate, 1e-9);
  EXPECT_FALSE(all.goal.grow);
  EXPECT_EQ(all.goal.expansion, 32768);
  EXPECT_EQ(all.goal.partitions, 65536);
  EXPECT_EQ(all.seed, limits::seed);

  for (const auto* body : {"", " \r\n", "{}"}) {
    const Settings defaults = parse_settings(body).value();
    EXPECT_EQ(defaults.goal.capacity, 100'000);
    EXPECT_EQ(defaults.goal.error_rate, 0.01);
    EXPECT_TRUE(defaults.goal.grow);
    EXPECT_FALSE(defaults.seed);
  }
}

TEST(Settings, ARefusalNamesTheFieldAndItsRange) {
  for (const std::string value : {"0", "-1", "1.5", "1099511627777", "1e30", "18446744073709551617", "1e999",
                                  "null", "true", "\"100\"", "[1]"}) {
    const auto settings = parse_settings("{\"capacity\":" + value + "}");
    EXPECT_TRUE(refused(settings, "capacity is ")) << value;
    EXPECT_TRUE(refused(settings, "from 1 to 1099511627776")) << value;
  }
  const Refusals cases{
      {R"({"error_rate":2})", "error_rate is 2; use a number from 1e-9 to 0.5"},
      {R"({"error_rate":0})", "error_rate is 0;"},
      {R"({"error_rate":1e-999})", "error_rate is 0.0;"},
      {R"({"error_rate":"1%"})", "error_rate is the text '1%'"},
      {R"({"capacity":0.01,"error_rate":1000})", "look swapped"},
      {R"({"seed":9007199254740992})", "from 0 to 9007199254740991"},
      {R"({"partitions":0})", "from 1 to 65536"},
      {R"({"expansion":4294967298})", "from 1 to 32768"},
      {R"({"grow":1})", "true or false"},
      {R"({"type":"cuckoo"})", "type is the text 'cuckoo'"},
      {R"({"capactiy":5})", "unknown setting 'capactiy'"},
      {R"({"ttl_seconds":0})", "ttl_seconds is 0"},
      {R"({"lifetime":5})", "unknown setting 'lifetime'"},
      {R"({"seed":1,"seed":2})", "twice"},
      {"{\"seed\":" + repeated("[", 4000) + repeated("]", 4000) + "}", "seed is an array"},
      {R"({"seed":1} x)", "at byte 12"},
      {"{}\0x"s, "at byte 3"},
      {R"({"seed":NaN})", R"(the end of '{\"seed\":N')"},
      {"capacity=5", "not valid JSON"},
      {"[]", "not a JSON object"},
  };
  for (const auto& [body, cause] : cases)
    EXPECT_TRUE(refused(parse_settings(body), cause)) << body.substr(0, 60);
  EXPECT_TRUE(refused(parse_settings(repeated("[", 1'000'000)), "8192", ErrorCode::too_large));
}

}  // namespace
}  // namespace bloomery::api
