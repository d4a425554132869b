// Hashed batches, against the real program.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

const filter::FilterKind& kind_with_layout(const std::string& layout) {
  return **std::ranges::find(filter::all_kinds(), layout,
                             [](const filter::FilterKind* kind) { return name_of(kind->layout()); });
}

class HashedBatches : public testing::Test {
 protected:
  using Fields = nlohmann::json;
  using Keys = std::vector<std::string>;

  Fields create(const std::string& name, const Fields& settings) {
    const HttpReply reply = http->put("/v1/filters/" + name, settings.dump());
    EXPECT_EQ(reply.status, 201) << reply.body;
    return Fields::parse(reply.body);
  }

  static Keys numbered(int first, int count) {
    Keys keys;
    for (int key = first; key < first + count; ++key) keys.push_back(std::to_string(key));
    return keys;
  }
  static std::string hashes(const Fields& of, const Keys& keys) {
    return filter::hash_for_wire(kind_with_layout(of["layout"]).hashing(),
                                 std::vector<std::string_view>{keys.begin(), keys.end()}, of["seed"],
                                 of["hash_bytes"]);
  }

  HttpReply send(const Fields& to, const std::string& verb, std::string_view body, Headers headers = {}) {
    headers.emplace("Content-Type", "application/vnd.bloomery.hashes");
    headers.emplace("If-Match", to["id"].dump());
    return http->post(fmt::format("/v1/filters/{}/{}", to.value("name", ""), verb), body, headers);
  }

  // Each gives a 1 or a 0 for each key, or else the status.
  std::string hashed(const Fields& to, const std::string& verb, const Keys& keys,
                     const Headers& headers = {}) {
    const HttpReply reply = send(to, verb, hashes(to, keys), headers);
    if (reply.status != 200) return std::to_string(reply.status);
    EXPECT_EQ(reply.headers.at("content-type"), "application/octet-stream");
    EXPECT_EQ(reply.body.size(), (keys.size() + 7) / 8);
    std::string bits;
    for (std::size_t key = 0; key < keys.size(); ++key)
      bits += ((reply.body.at(key / 8) >> (key % 8)) & 1) != 0 ? '1' : '0';
    return bits;
  }
  std::string plain(const std::string& path, const Keys& keys) {
    const HttpReply reply = http->post("/v1/filters/" + path, Fields{{"keys", keys}}.dump());
    if (reply.status != 200) return std::to_string(reply.status);
    const Fields fields = Fields::parse(reply.body);
    std::string answers;
    for (const Fields& answer : fields.front())
      answers += answer.is_number() ? answer.dump() : answer == true ? "1" : "0";
    return answers;
  }

  // Gives the path of its commit.
  std::string begin_rebuild(const Fields& settings) {
    const HttpReply begun = http->post("/v1/filters/f/rebuilds", settings.dump());
    return fmt::format("/v1/filters/f/rebuilds/{}/commit", Fields::parse(begun.body).value("id", ""));
  }

  Serve serve{{"--threads", "2", "--split-at", "256KiB"}};
  // Between them they reach both loops, and only one loop hears of each change.
  std::array<HttpClient, 4> clients{serve.client(), serve.client(), serve.client(), serve.client()};
  HttpClient* http = clients.data();
};

TEST_F(HashedBatches, TheVectorsInTheDocsStandForTheirKeys) {
  std::ifstream page{BLOOMERY_HASHED_DOC};
  const std::regex row{R"(\| `(\w+)` \| (\d+) \| (\d+) \| `(.*)` \| `([0-9a-f]+)` \|)"};
  int vectors = 0;
  for (std::string line; std::getline(page, line);) {
    std::smatch cells;
    if (!std::regex_match(line, cells, row)) continue;
    const filter::FilterKind& kind = kind_with_layout(cells[1]);
    const std::string name = std::to_string(++vectors);
    const Fields made = create(name, {{"type", kind.name()},
                                      {"layout", cells.str(1)},
                                      {"partitions", std::stoi(cells[2])},
                                      {"seed", std::stoull(cells[3])}});
    const std::string hash = boost::algorithm::unhex(cells.str(5));
    EXPECT_EQ(made["hash_bytes"], hash.size()) << line;
    EXPECT_EQ(hashes(made, {cells[4]}), hash) << line;
    EXPECT_EQ(send(made, "add", hash).body, "\x01") << line;
    EXPECT_EQ(plain(name + "/check", {cells[4], "other"}), "10") << line;
  }
  EXPECT_EQ(vectors, 11);
}

TEST_F(HashedBatches, EveryKindAnswersHashesAsItDoesKeys) {
  for (int number = 0; const filter::FilterKind* kind : filter::all_kinds()) {
    Fields settings{
        {"type", kind->name()}, {"layout", name_of(kind->layout())}, {"capacity", 300}, {"error_rate", 0.1}};
    if (kind->can(filter::Capability::rotate)) settings["window_seconds"] = 3600;
    if (!kind->hashing().foreign) settings.update({{"partitions", 5}, {"seed", 7}});
    SCOPED_TRACE(settings.dump());
    const std::string twin = fmt::format("twin{}", ++number);
    create(twin, settings);
    const Fields made = create(std::to_string(number), settings);
    EXPECT_EQ(hashed(made, "add", numbered(0, 101)), plain(twin + "/add", numbered(0, 101)));
    EXPECT_EQ(hashed(made, "remove", numbered(90, 17)), plain(twin + "/remove", numbered(90, 17)));
    for (const int count : {0, 1, 8, 999}) {
      const std::string expected = plain(twin + "/check", numbered(0, count));
      EXPECT_EQ(hashed(made, "check", numbered(0, count)), expected);
      EXPECT_EQ(plain(std::to_string(number) + "/check", numbered(0, count)), expected);
    }
  }
}

TEST_F(HashedBatches, WhatIsRefusedChangesNothing) {
  const Fields made = create("f", {{"type", "counting"}});
  const std::string one = hashes(made, {"a"});
  EXPECT_EQ(
      http->post("/v1/filters/f/add", one, {{"Content-Type", "application/vnd.bloomery.hashes"}}).status,
      400);
  EXPECT_EQ(send(made, "add", one, {{"If-Match", "*"}}).status, 400);
  EXPECT_EQ(send(made, "add", one, {{"If-Match", made["id"].dump() + R"(, "0123456789abcdef")"}}).status,
            400);
  EXPECT_EQ(send(made, "add", one, {{"If-Match", R"("0123456789abcdef")"}}).status, 412);
  EXPECT_EQ(send(made, "add", one + "\n").status, 400);
  EXPECT_EQ(send(made, "add", std::string(8 * 1'000'001, 'x')).status, 413);
  for (const char* route : {"add?encoding=hex", "count", "claim", "rebuilds/0123456789abcdef/add"})
    EXPECT_EQ(send(made, route, one).status, 400) << route;
  EXPECT_EQ(plain("f/add?resume=1", {"a"}), "400");

  create("other", {{"type", "counting"}});
  ASSERT_EQ(http->post("/v1/filters/f/replace", R"({"from":"other"})").status, 200);
  for (const char* verb : {"add", "check", "remove"}) EXPECT_EQ(hashed(made, verb, {"a"}), "412");
  EXPECT_EQ(Fields::parse(http->get("/v1/filters/f").body)["count"], 0);
}

TEST_F(HashedBatches, ARepeatCountsOnceAndSettlesWhatWasLeft) {
  const Fields made = create("f", {{"type", "counting"}, {"capacity", 2}, {"grow", false}});
  const Headers once{{"Idempotency-Key", "k"}};
  EXPECT_EQ(hashed(made, "add", {"x"}), "1");
  EXPECT_EQ(hashed(made, "add", {"a", "b"}, once), "409");
  EXPECT_EQ(hashed(made, "remove", {"x"}), "1");
  EXPECT_EQ(hashed(made, "add", {"a", "b"}, once), "11");
  EXPECT_EQ(plain("f/count", {"a", "b", "x"}), "110");
}

TEST_F(HashedBatches, AddsGoOnDuringARebuildThatKeepsTheSeed) {
  const Fields made = create("f", {{"partitions", 3}});
  const std::string commit = begin_rebuild({{"seed", made["seed"]}, {"type", "set"}, {"partitions", 2}});
  EXPECT_EQ(hashed(made, "add", {"a", "b", "c"}), "111");
  ASSERT_EQ(http->post(commit, "").status, 200);
  EXPECT_EQ(plain("f/check", {"a", "b", "c", "d"}), "1110");
}

TEST_F(HashedBatches, ASuccessorThatHashesOtherwiseRefusesAddsWhichTheirKeysThenResume) {
  const Fields made = create("f", {{"type", "counting"}, {"partitions", 3}});
  int next = 0;
  for (const Fields& changes :
       {Fields{{"seed", made["seed"]}, {"layout", "counters"}, {"partitions", 2}}, Fields::object()}) {
    const Fields current = Fields::parse(http->get("/v1/filters/f").body);
    for (HttpClient& client : clients) {
      http = &client;
      ASSERT_EQ(hashed(current, "add", {"early"}).size(), 1);
    }
    const std::string commit = begin_rebuild(changes);
    const int first = next;
    for (HttpClient& client : clients) {
      http = &client;
      const Keys keys = numbered(std::exchange(next, next + 3), 3);
      const HttpReply refused = send(current, "add", hashes(current, keys), {{"Idempotency-Key", "k"}});
      ASSERT_EQ(refused.status, 412);
      EXPECT_EQ(plain("f/add?resume=" + Fields::parse(refused.body).value("resume", ""), keys), "111");
      EXPECT_EQ(plain("f/count", keys), "111");
      EXPECT_EQ(hashed(current, "check", keys), "111");
    }
    ASSERT_EQ(http->post(commit, R"({"allow_shrink":true})").status, 200);
    EXPECT_EQ(plain("f/count", numbered(first, next - first)), std::string(12, '1'));
  }
}

TEST_F(HashedBatches, NumbersInPlaceOfHashesAreKeptInLittleMemory) {
  constexpr std::size_t count = 40'000;
  for (int number = 0; const filter::FilterKind* kind : filter::all_kinds()) {
    Fields settings{{"type", kind->name()}, {"layout", name_of(kind->layout())}, {"capacity", 2 * count}};
    if (kind->can(filter::Capability::rotate)) settings["window_seconds"] = 3600;
    SCOPED_TRACE(settings.dump());
    const Fields made = create(std::to_string(++number), settings);
    const std::size_t words_each = made["hash_bytes"].get<std::size_t>() / 8;
    std::vector<std::uint64_t> words(count * words_each);
    for (std::size_t key = 0; key < count; ++key) words[key * words_each] = key;
    const std::string_view body{reinterpret_cast<const char*>(words.data()), words.size() * 8};
    ASSERT_EQ(send(made, "add", body).status, 200);
    EXPECT_TRUE(send(made, "check", body).body == std::string(count / 8, '\xff'));
    EXPECT_LT(Fields::parse(http->get(fmt::format("/v1/filters/{}", number)).body)["bytes"], 100 * count);
  }
}

}  // namespace
}  // namespace bloomery::test
