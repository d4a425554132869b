#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

std::map<fs::path, std::string> contents_of(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator{folder})
    files[entry.path()] = entry.is_regular_file() ? read_file(entry.path()) : "";
  return files;
}

// "bulk" has a checkpoint and a later entry, and "small" and "wide" are only in the log.
class Repair : public testing::Test {
 protected:
  static constexpr std::size_t bulk_keys = 600'000;
  static constexpr std::size_t request_keys = 150'000;

  void SetUp() override {
    ASSERT_EQ(put("bulk", R"({"capacity":1e6,"partitions":1})"), 201);
    ASSERT_EQ(put("small", "{}"), 201);
    ASSERT_EQ(put("wide", R"({"partitions":3})"), 201);
    for (std::size_t first = 0; first < bulk_keys; first += request_keys) {
      ASSERT_EQ(send("bulk/add", first, request_keys).status, 200);
    }
    ASSERT_TRUE(wait_until([&] { return !files_in("pages", ".blob").empty(); }));
    ASSERT_EQ(serve.terminate(), 0);  // the checkpoint is whole only some time after its file appears
    serve.restart();
    ASSERT_EQ(send("bulk/add", bulk_keys, 10).status, 200);
    ASSERT_EQ(send("small/add", 0, 100).status, 200);
    ASSERT_EQ(send("wide/add", 0, 100).status, 200);
  }

  int put(const std::string& name, const std::string& settings) {
    return serve.client().put("/v1/filters/" + name, settings).status;
  }

  HttpReply send(const std::string& path, std::size_t first, std::size_t count) {
    std::string keys;
    for (std::size_t key = first; key < first + count; ++key) keys += fmt::format("{}\n", key);
    return serve.client().post("/v1/filters/" + path, keys, {{"Content-Type", "text/plain"}});
  }

  std::size_t present(const std::string& name, std::size_t first, std::size_t count) {
    if (count > request_keys) {
      return present(name, first, request_keys) + present(name, first + request_keys, count - request_keys);
    }
    const HttpReply reply = send(name + "/check", first, count);
    EXPECT_EQ(reply.status, 200) << reply.body;
    std::size_t found = 0;
    for (std::size_t at = 0; (at = reply.body.find("true", at)) != std::string::npos; ++at) ++found;
    return found;
  }

  bool marked(const std::string& name) {
    const HttpReply reply = serve.client().get("/v1/filters/" + name);
    EXPECT_THAT(reply.body, HasSubstr("lost_keys_at"));
    return !testing::Value(reply.body, testing::ContainsRegex("\"lost_keys_at\": ?null"));
  }

  std::vector<fs::path> files_in(const std::string& folder, const std::string& extension) const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator{serve.data() / folder}) {
      if (entry.path().extension() == extension) files.push_back(entry.path());
    }
    return files;
  }

  std::string refusal() {
    serve.start();
    EXPECT_EQ(serve.process().wait(), 1);
    EXPECT_THAT(serve.process().err(), HasSubstr("bloomery repair --data"));
    return serve.process().err();
  }

  // Looks first, which must change nothing, then accepts the loss and serves again. Gives what it listed.
  std::string repair() {
    const auto before = contents_of(serve.data());
    const Process look{{bloomery_binary, "repair", "--data", serve.data()}};
    EXPECT_EQ(look.wait(), 1) << look.out();
    EXPECT_TRUE(contents_of(serve.data()) == before);
    const Process accept{{bloomery_binary, "repair", "--data", serve.data(), "--accept-loss"}};
    EXPECT_EQ(accept.wait(), 0);
    EXPECT_THAT(accept.out(), testing::StartsWith(look.out()));
    const Process again{{bloomery_binary, "repair", "--data", serve.data()}};
    EXPECT_EQ(again.wait(), 0);
    serve.restart();
    return look.out();
  }

  void expect_writes_to_last() {
    ASSERT_EQ(put("fresh", R"({"partitions":64})"), 201);
    for (const std::string name : {"bulk", "fresh"})
      ASSERT_EQ(send(name + "/add", 5'000'000, 500).status, 200);
    serve.restart();
    for (const std::string name : {"bulk", "fresh"}) EXPECT_EQ(present(name, 5'000'000, 500), 500U);
  }

  // Gives a place within that record.
  std::pair<fs::path, std::size_t> kill_after_a_last_record() {
    EXPECT_EQ(put("last-of-all", "{}"), 201);
    serve.kill();
    fs::path file = serve.data() / "log" / "journal-0";
    if (read_file(file).find("last-of-all") == std::string::npos) file.replace_filename("journal-1");
    return {file, read_file(file).find("last-of-all")};
  }

  // Into eight.
  void split_bulk() {
    ASSERT_EQ(serve.terminate(), 0);
    serve.extra_args.emplace_back("--split-at=256KiB");
    serve.restart();
    ASSERT_EQ(send("bulk/add", 0, 1).status, 200);
    ASSERT_TRUE(wait_until([&] {
      return testing::Value(serve.client().get("/metrics").body, HasSubstr("{outcome=\"done\"} 7\n"));
    }));
  }

  void damage_a_page() {
    ASSERT_EQ(serve.terminate(), 0);
    for (const fs::path& file : files_in("pages", ".blob")) flip_a_bit(file, 100'000);
  }

  Serve serve{{"--threads=1", "--max-memory=128MiB"}};
};

TEST_F(Repair, AFlippedBitInTheLastRecordIsNamedAndAllBeforeItIsSaved) {
  const auto [file, at] = kill_after_a_last_record();
  flip_a_bit(file, at);
  EXPECT_THAT(refusal(), HasSubstr("of the journal is corrupt"));
  EXPECT_THAT(repair(), HasSubstr("may have lost keys (3):\n  \"bulk\"\n  \"small\"\n  \"wide\"\n"));
  EXPECT_TRUE(marked("bulk") && marked("wide"));
  EXPECT_EQ(present("bulk", 0, bulk_keys + 10), bulk_keys + 10);
  EXPECT_EQ(present("wide", 0, 200), 100U);
  EXPECT_TRUE(fs::exists(serve.data() / "log.damaged" / "journal-0"));
  expect_writes_to_last();
  EXPECT_TRUE(marked("bulk") && !marked("fresh"));
}

TEST_F(Repair, AZeroedTailIsNamed) {
  const auto [file, at] = kill_after_a_last_record();
  std::string bytes = read_file(file);
  std::fill(bytes.begin() + static_cast<std::ptrdiff_t>(at / 4096 * 4096), bytes.end(), '\0');
  write_file(file, bytes);
  EXPECT_THAT(refusal(), HasSubstr("were synced"));
  EXPECT_THAT(repair(), HasSubstr("\"wide\""));
  EXPECT_EQ(present("small", 0, 100), 100U);
}

TEST_F(Repair, ABadPageCostsOnlyItsFilterWhichCanBeDropped) {
  damage_a_page();
  serve.restart();
  HttpClient http = serve.client();
  for (const char* verb : {"bulk/check", "bulk/add"}) {
    const HttpReply reply = send(verb, 0, 1);
    EXPECT_EQ(reply.status, 503);
    EXPECT_THAT(reply.body, testing::ContainsRegex("layer 0, page [0-9]+ .*bloomery repair"));
  }
  EXPECT_THAT(http.get("/v1/filters").body, testing::ContainsRegex("bulk.*small.*wide"));
  ASSERT_EQ(put("everywhere", R"({"partitions":64})"), 201);
  ASSERT_EQ(send("everywhere/add", 0, 1000).status, 200);
  EXPECT_EQ(http.get("/v1/filters/everywhere/export").status, 200);
  EXPECT_EQ(http.del("/v1/filters/everywhere").status, 204);

  EXPECT_EQ(http.del("/v1/filters/bulk").status, 204);
  ASSERT_EQ(put("bulk", "{}"), 201);
  expect_writes_to_last();
}

TEST_F(Repair, AFilterWithABadPageStaysOutOfServiceAfterACheckpoint) {
  ASSERT_EQ(send("bulk/add", 1'000'000, 5000).status, 200);
  damage_a_page();
  serve.extra_args = {"--threads=1", "--max-memory=1GiB"};
  serve.restart();
  const std::vector<fs::path> before = files_in("pages", ".blob");
  ASSERT_EQ(put("everywhere", R"({"partitions":64,"capacity":2e8})"), 201);
  ASSERT_EQ(serve.client().del("/v1/filters/everywhere").status, 204);
  ASSERT_TRUE(wait_until([&] { return !fs::exists(before.front()); }));
  serve.restart();
  EXPECT_EQ(send("bulk/check", 0, 1).status, 503);
  serve.kill();
  EXPECT_THAT(repair(), HasSubstr("may have lost keys (1):\n  \"bulk\"\n"));
}

TEST_F(Repair, OfABadPageMarksOnlyItsFilterAndKeepsNearlyAllItsKeys) {
  damage_a_page();
  EXPECT_THAT(repair(), HasSubstr("may have lost keys (1):\n  \"bulk\"\nFilters that have every key: 2."));
  EXPECT_TRUE(marked("bulk") && !marked("small") && !marked("wide"));
  EXPECT_GT(present("bulk", 0, bulk_keys), bulk_keys - 20);
  EXPECT_EQ(present("wide", 0, 100), 100U);
  expect_writes_to_last();
}

TEST_F(Repair, ACorruptCatalogEntryCostsItsFilterAndNoOtherInItsBlock) {
  ASSERT_EQ(serve.terminate(), 0);
  for (const fs::path& file : files_in("pages", ".sst")) flip_a_bit(file, read_file(file).find("bulk") + 30);
  serve.start();
  ASSERT_TRUE(wait_until([&] { return serve.client().get("/v1/filters/bulk").status == 503; }));
  EXPECT_THAT(serve.client().get("/v1/filters/bulk").body, HasSubstr("bloomery repair"));
  serve.kill();
  EXPECT_THAT(repair(), HasSubstr("lost altogether (1):\n  \"bulk\"\n"));
  EXPECT_EQ(serve.client().get("/v1/filters/bulk").status, 404);
  EXPECT_EQ(present("small", 0, 100), 100U);
  EXPECT_EQ(present("wide", 0, 100), 100U);
}

TEST_F(Repair, ACorruptEntryCostsNoOtherInItsBlock) {
  for (int number = 0; number < 8; ++number) {
    ASSERT_EQ(put(fmt::format("tiny{}", number), R"({"capacity":100})"), 201);
    ASSERT_EQ(send(fmt::format("tiny{}/add", number), 0, 2).status, 200);
  }
  ASSERT_EQ(serve.terminate(), 0);
  for (const fs::path& file : files_in("log", "")) {
    if (const std::size_t at = read_file(file).find("tiny0"); at != std::string::npos) flip_a_bit(file, at);
  }
  EXPECT_THAT(repair(), HasSubstr("may be lost with its name"));
  EXPECT_EQ(serve.client().get("/v1/filters/tiny0").status, 404);
  for (int number = 1; number < 8; ++number) EXPECT_EQ(present(fmt::format("tiny{}", number), 0, 2), 2U);
}

TEST_F(Repair, ReadsCheckpointsWhoseManifestIsLost) {
  ASSERT_EQ(serve.terminate(), 0);
  for (const fs::path& file : files_in("pages", "")) fs::remove(file);
  EXPECT_THAT(refusal(), HasSubstr("is damaged in pages/"));
  EXPECT_THAT(repair(), HasSubstr("Filters that have every key: 3."));
  EXPECT_EQ(present("bulk", 0, bulk_keys + 10), bulk_keys + 10);
}

TEST_F(Repair, AMissingLogCanBePutBackOrGivenUp) {
  serve.kill();
  const fs::path away = serve.data().parent_path() / "away";
  fs::rename(serve.data() / "log", away);
  EXPECT_THAT(refusal(), HasSubstr("log/ is missing"));
  fs::rename(away, serve.data() / "log");
  serve.restart();
  EXPECT_EQ(present("wide", 0, 100), 100U);

  serve.kill();
  fs::remove_all(serve.data() / "log");
  EXPECT_THAT(repair(), testing::AllOf(HasSubstr("\"bulk\""), HasSubstr("may be lost with its name")));
  EXPECT_EQ(present("bulk", 0, bulk_keys), bulk_keys);
  expect_writes_to_last();
}

TEST_F(Repair, FindsNothingAmissWithAFilterThatHasSplit) {
  split_bulk();
  const std::string partitions = serve.client().get("/v1/filters/bulk/partitions").body;
  serve.kill();
  EXPECT_EQ(Process({bloomery_binary, "repair", "--data", serve.data()}).wait(), 0);
  flip_a_bit(serve.data() / "identity", 8);
  EXPECT_THAT(repair(), HasSubstr("Filters that have every key: 3."));
  EXPECT_EQ(serve.client().get("/v1/filters/bulk/partitions").body, partitions);
  EXPECT_EQ(present("bulk", 0, bulk_keys + 10), bulk_keys + 10);
}

TEST_F(Repair, MakesAFilterWholeWhoseShardsHaveLostDifferentPartsOfItsSplits) {
  split_bulk();
  serve.kill();
  fs::remove_all(serve.data() / "log");
  EXPECT_THAT(repair(), HasSubstr("\"bulk\""));
  EXPECT_TRUE(marked("bulk"));
  expect_writes_to_last();
}

TEST_F(Repair, LeavesADirectoryThatIsSoundOrInUseAlone) {
  const Args command{bloomery_binary, "repair", "--data", serve.data(), "--accept-loss"};
  const Process busy{command};
  EXPECT_EQ(busy.wait(), 1);
  EXPECT_THAT(busy.err(), HasSubstr("a process is using it"));
  serve.kill();
  const auto before = contents_of(serve.data());
  EXPECT_EQ(Process{command}.wait(), 0);
  EXPECT_TRUE(contents_of(serve.data()) == before);
}

TEST_F(Repair, MakesALostIdentityAgain) {
  serve.kill();
  flip_a_bit(serve.data() / "identity", 8);  // which makes its version a later one
  EXPECT_THAT(refusal(), HasSubstr("is damaged: its identity file"));
  EXPECT_THAT(repair(), Not(HasSubstr("may have lost")));
  EXPECT_EQ(present("small", 0, 100), 100U);
}

}  // namespace
}  // namespace bloomery::test
