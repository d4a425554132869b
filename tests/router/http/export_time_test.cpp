// What an export file carries beside its bits, and the kept files of each version.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "common/filter/core/export_file.hpp"
#include "common/filter/include/bloomery/filter.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using Json = nlohmann::json;
using filter::ExportHeader;
using std::chrono::days;
using std::chrono::milliseconds;

struct ParsedFile {
  explicit ParsedFile(std::string_view bytes) {
    filter::ExportReader reader;
    while (!bytes.empty()) {
      const auto item = reader.read(bytes);
      if (const auto* fault = std::get_if<filter::FileReader::Fault>(&item))
        throw std::runtime_error{fault->message};
      if (const auto* found = std::get_if<ExportHeader>(&item)) header = *found;
      if (const auto* piece = std::get_if<filter::Piece>(&item)) pieces.push_back(*piece);
    }
  }

  [[nodiscard]] std::string bytes() const {
    filter::ExportWriter writer;
    std::string file = writer.begin(header);
    for (const filter::Piece& piece : pieces) file += writer.write(piece);
    return file + writer.end();
  }

  ExportHeader header;
  std::vector<filter::Piece> pieces;
};

std::string kept_file(std::string_view name) {
  std::ostringstream bytes;
  bytes << std::ifstream{fmt::format("{}/tests/common/filter/exports/{}", BLOOMERY_SOURCE, name),
                         std::ios::binary}
               .rdbuf();
  return bytes.str();
}

// As if it had been made that much earlier.
std::string older(std::string_view file, milliseconds age) {
  ParsedFile parsed{file};
  parsed.header.exported_at = parsed.header.exported_at.value() - age;
  return parsed.bytes();
}

bool library_finds(const std::string& file, std::string_view key) {
  std::istringstream in{file};
  return filter::Filter::read(in).check(key);
}

class ExportTime : public testing::Test {
 protected:
  std::string rolling_file(std::chrono::seconds window) {
    client.post(
        "/v1/filters/source/add",
        fmt::format(R"({{"key":"a","create":{{"type":"rolling","window_seconds":{},"capacity":100}}}})",
                    window.count()));
    return client.get("/v1/filters/source/export").body;
  }
  Json import(const std::string& file, std::string_view more = "") {
    const HttpReply reply = client.put(fmt::format("/v1/filters/f/import?overwrite=true{}", more), file);
    EXPECT_EQ(reply.status, 201) << reply.body;
    return Json::parse(reply.body);
  }
  bool has(std::string_view key) {
    return Json::parse(client.get(fmt::format("/v1/filters/f/check?key={}", key)).body).at("present");
  }

  Serve serve;
  HttpClient client = serve.client();
};

TEST_F(ExportTime, AKeyOfAnOldFileStaysForItsWindowAndNoLongerThanItWouldHave) {
  const std::string file = rolling_file(days{30});
  for (const auto& [age, stays] : {std::pair{0, true}, {29, true}, {35, true}, {37, false}, {9000, false}}) {
    const std::string old = older(file, days{age});
    EXPECT_NEAR(import(old)["aged_seconds"].get<double>(), age * 86400.0, 100);
    EXPECT_EQ(has("a"), stays) << age;
    EXPECT_EQ(library_finds(old, "a"), stays) << age;
  }
  EXPECT_EQ(import(older(file, days{37}), "&age=false")["aged_seconds"], 0);
  EXPECT_TRUE(has("a"));
  EXPECT_EQ(import(older(file, days{-400}))["aged_seconds"], 0);
  EXPECT_TRUE(has("a"));
}

TEST_F(ExportTime, TheTimeToTheNextRotationTravelsBothWaysAndOutlastsARestart) {
  const std::string file = rolling_file(days{30});
  import(older(file, days{29}));
  serve.restart();
  const ParsedFile again{client.get("/v1/filters/f/export").body};
  EXPECT_NEAR(static_cast<double>(again.pieces.at(0).rotates_in / 1s), 86400, 100);

  import(older(file, days{36} - 2s));
  EXPECT_TRUE(wait_until([&] { return !has("a"); }));
}

TEST_F(ExportTime, ARollingFilesTagChangesWithItsTimeWhichAloneIsNoReasonToFetchIt) {
  rolling_file(days{30});
  const std::string target = "/v1/filters/source/export";
  HttpReply first = client.get(target);
  HttpReply later;
  ASSERT_TRUE(wait_until([&] { return (later = client.get(target)).body != first.body; }));
  EXPECT_NE(later.headers["etag"], first.headers["etag"]);
  EXPECT_EQ(client.request("GET", target, "", {{"If-None-Match", first.headers["etag"]}}).status, 304);
}

TEST_F(ExportTime, AnAcceptedLossFollowsTheKeys) {
  const Json lost_at = import(kept_file("v2-lost-keys"))["lost_keys_at"];
  EXPECT_EQ(lost_at, "2026-01-02T03:04:05.000Z");
  EXPECT_EQ(Json::parse(client.post("/v1/filters/g/replace", R"({"from":"f"})").body)["lost_keys_at"],
            lost_at);
  EXPECT_EQ(import(client.get("/v1/filters/g/export").body)["lost_keys_at"], lost_at);
  EXPECT_EQ(Json::parse(client.put("/v1/filters/h", R"({"like":"g"})").body).at("lost_keys_at"), nullptr);
  EXPECT_EQ(Json::parse(client.post("/v1/filters/h/merge", R"({"from":"g"})").body)["lost_keys_at"], lost_at);

  std::istringstream in{kept_file("v2-lost-keys")};
  const auto source = filter::Filter::read(in);
  auto united = filter::Filter::like(source);
  united.merge(source);
  std::ostringstream out;
  united.write(out);
  EXPECT_EQ(import(out.str())["lost_keys_at"], lost_at);
}

// Each holds the keys k0 to k299. Those of version 1 were written by the first release.
TEST_F(ExportTime, TheKeptFilesOpenInTheServerAndInTheLibrary) {
  for (const auto* name :
       {"v1-bloom", "v1-counting", "v1-rolling", "v1-classic", "v2-rolling", "v2-lost-keys", "v2-split"}) {
    SCOPED_TRACE(name);
    const std::string file = kept_file(name);
    EXPECT_EQ(file.at(8), name[1] - '0');
    EXPECT_EQ(ParsedFile{file}.bytes(), file);
    import(file);
    std::istringstream in{file};
    const auto library = filter::Filter::read(in);
    for (int key = 0; key < 300; ++key) {
      ASSERT_TRUE(has(fmt::format("k{}", key)));
      ASSERT_TRUE(library.check(fmt::format("k{}", key)));
    }
    EXPECT_FALSE(has("other") || library.check("other"));
  }
}

TEST(Aging, APieceBecomesWhatItsPartitionWouldHave) {
  const filter::Goal goal{100, 0.01, true, 2, 1, filter::KindId::rolling, 50};
  const auto whole = [](const filter::AnyState& bloom) {
    return bloom->cut({}, filter::max_piece_pages).piece;
  };
  filter::AnyState bloom = filter::AnyState::start(filter::plan(goal).value().first_layer);
  for (std::uint64_t generation = 1; generation <= 8; ++generation) {
    bloom->rotate();
    const filter::KeyHash hash = generation * 0x9e3779b97f4a7c15U;
    filter::Answer answer{};
    ASSERT_EQ(bloom->add({&hash, 1}, {&answer, 1}), 0);
  }
  filter::Piece exported = whole(bloom);
  exported.rotates_in = 3s;

  milliseconds due = exported.rotates_in;
  for (milliseconds age{}; age < 70s; age += 100ms) {
    if (age == due) {
      bloom->rotate();
      due += 10s;
    }
    filter::Piece expected = whole(bloom);
    expected.rotates_in = due - age;
    filter::Piece aged = exported;
    ASSERT_EQ(age_piece(aged, goal, exported.layers.front().geometry, age), bloom->count() > 0)
        << age.count();
    ASSERT_TRUE(bloom->count() == 0 || aged == expected) << age.count();
  }
}

}  // namespace
}  // namespace bloomery::test
