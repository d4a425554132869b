#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <set>

#include "bench/client/report.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum Answer;

Result<Reply> read_bytewise(const Protocol& protocol, std::string_view bytes) {
  const auto reader = protocol.reader();
  Reply reply;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const Result<bool> is_whole = reader->read(bytes.substr(at, 1), reply);
    if (!is_whole) return fail(is_whole.error());
    EXPECT_EQ(*is_whole, at + 1 == bytes.size()) << bytes;
  }
  return reply;
}

Reply read_http(int status, std::string_view body) {
  const std::string bytes =
      fmt::format("HTTP/1.1 {} X\r\ncontent-LENGTH: {}\r\n\r\n{}", status, body.size(), body);
  return read_bytewise(*http_protocol({}), bytes).value();
}

TEST(BenchReplies, HttpAnswersAreReadInAnySpellingAndNeverGuessed) {
  EXPECT_THAT(read_http(200, R"({"present":[false,true,false]})").answers, ElementsAre(no, yes, no));
  EXPECT_THAT(read_http(200, R"({ "added": [ true, false ] })").answers, ElementsAre(yes, no));
  for (const char* list : {"true,", "trux", "fals", "false;true", "truetrue", "talse", "ftrue", "true]"}) {
    EXPECT_THAT(read_http(200, fmt::format(R"({{"present":[{}]}})", list)).answers, ElementsAre()) << list;
  }
  const Reply partly =
      read_http(409, R"({"error":{"code":"filter_full","message":"m"},"added":[true,null]})");
  EXPECT_EQ(partly.error, "HTTP 409 filter_full: m");
  EXPECT_THAT(partly.answers, ElementsAre(yes, unsettled));
  EXPECT_EQ(read_http(502, "<html>").error, "HTTP 502");
  EXPECT_FALSE(read_bytewise(*http_protocol({}), "-ERR unknown command\r\n\r\n"));
}

TEST(BenchReplies, ACountAboveZeroIsAPresentKey) {
  EXPECT_THAT(read_http(200, R"({"counts":[4294967295,0,10]})").answers, ElementsAre(yes, no, yes));
  EXPECT_THAT(read_http(200, R"({ "counts": [ 0, 2 ] })").answers, ElementsAre(no, yes));
  EXPECT_THAT(read_http(200, R"({"counts":[1,-1,0.5]})").answers, ElementsAre(yes, unsettled, unsettled));
  for (const char* list : {"1,", "1;0", ",1", "1]"}) {
    EXPECT_THAT(read_http(200, fmt::format(R"({{"counts":[{}]}})", list)).answers, ElementsAre()) << list;
  }
}

TEST(BenchReplies, BitsAreReadFromTheLowestUp) {
  const Reply reply =
      read_bytewise(
          *http_protocol({}),
          "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: 1\r\n\r\n\x86")
          .value();
  EXPECT_THAT(reply.answers, ElementsAre(no, yes, yes, no, no, no, no, yes));
}

TEST(BenchReplies, ACuckooFilterHasCommandsOfItsOwn) {
  const auto resp =
      resp_protocol({.filter = {.name = "f", .type = "cuckoo", .capacity = 9, .no_grow = true}});
  EXPECT_EQ(resp->create({}),
            "*9\r\n$10\r\nCF.RESERVE\r\n$1\r\nf\r\n$1\r\n9\r\n$10\r\nBUCKETSIZE\r\n$1\r\n4\r\n"
            "$13\r\nMAXITERATIONS\r\n$3\r\n500\r\n$9\r\nEXPANSION\r\n$1\r\n0\r\n");
  std::string request;
  resp->write({}, Operation::add, "$1\r\na\r\n", 1, request);
  EXPECT_EQ(request, "*5\r\n$9\r\nCF.INSERT\r\n$1\r\nf\r\n$8\r\nNOCREATE\r\n$5\r\nITEMS\r\n$1\r\na\r\n");
  resp->write({}, Operation::check, "$1\r\na\r\n", 1, request);
  EXPECT_EQ(request, "*3\r\n$10\r\nCF.MEXISTS\r\n$1\r\nf\r\n$1\r\na\r\n");

  const Reply full = read_bytewise(*resp, "*3\r\n:1\r\n:-1\r\n:1\r\n").value();
  EXPECT_THAT(full.answers, ElementsAre(yes, unsettled, yes));
  EXPECT_THAT(full.error, HasSubstr("full"));
}

TEST(BenchReplies, RespIsSpokenAsRedisBloomSpeaksIt) {
  const auto resp = resp_protocol(
      {.token = "pw", .filter = {.name = "f", .capacity = 9, .error_rate = 0.5, .no_grow = true}});
  EXPECT_EQ(resp->greeting(), "*2\r\n$4\r\nAUTH\r\n$2\r\npw\r\n");
  EXPECT_EQ(resp->create({}),
            "*5\r\n$10\r\nBF.RESERVE\r\n$1\r\nf\r\n$3\r\n0.5\r\n$1\r\n9\r\n$10\r\nNONSCALING\r\n");
  std::string keys;
  std::string request;
  resp->encode_key("ab", keys);
  resp->write({}, Operation::check, keys, 1, request);
  EXPECT_EQ(request, "*3\r\n$10\r\nBF.MEXISTS\r\n$1\r\nf\r\n$2\r\nab\r\n");

  EXPECT_THAT(read_bytewise(*resp, "*2\r\n:0\r\n:1\r\n")->answers, ElementsAre(no, yes));
  const Reply full = read_bytewise(*resp, "*2\r\n:1\r\n-ERR non scaling filter is full\r\n").value();
  EXPECT_THAT(full.answers, ElementsAre(yes, unsettled));
  EXPECT_EQ(full.error, "ERR non scaling filter is full");
  EXPECT_TRUE(read_bytewise(*resp, "-ERR item exists\r\n")->existed);
  for (const char* wrong : {"*1\r\n:2\r\n", "*-1\r\n", "*99999999\r\n", "HTTP/1.1 400 Bad Request\r\n"}) {
    EXPECT_FALSE(read_bytewise(*resp, wrong)) << wrong;
  }
}

TEST(BenchKeys, GeneratedKeysAreDistinctAndTheSameInAnyBatch) {
  const auto text = http_protocol({.body = Body::text});
  const Keys keys{*text, 1};
  std::set<std::string> seen;
  for (const std::uint64_t first : {std::uint64_t{0}, first_absent_key}) {
    std::string batch;
    keys.append({first, 1000}, batch);
    for (std::uint64_t at = 0; at < 1000; ++at) {
      std::string key;
      keys.append({first + at, 1}, key);
      ASSERT_EQ(key, batch.substr(17 * at, 17));
      ASSERT_EQ(key.find_first_not_of("0123456789abcdef"), 16);
      ASSERT_TRUE(seen.insert(key).second);
    }
  }
}

TEST(BenchKeys, UrlsHaveEveryLengthFrom28To91AndAreTheSameInAnyBatch) {
  const auto text = http_protocol({.body = Body::text});
  const Keys keys{*text, 1, Shape::url};
  std::string batch;
  keys.append({0, 1000}, batch);
  std::string one_by_one;
  std::set<std::size_t> lengths;
  for (std::uint64_t at = 0; at < 1000; ++at) {
    const std::size_t before = one_by_one.size();
    keys.append({at, 1}, one_by_one);
    lengths.insert(one_by_one.size() - before - 1);
  }
  EXPECT_EQ(batch, one_by_one);
  EXPECT_EQ(lengths.size(), 64);
  EXPECT_EQ(*lengths.begin(), 28);
  EXPECT_EQ(*lengths.rbegin(), 91);
}

TEST(BenchKeys, AFileIsReadAsPeopleSaveIt) {
  const auto keys_of = [](const std::string& content) {
    const test::TempDir folder;
    std::ofstream{folder.path() / "keys"} << content;
    const auto json = http_protocol({});
    Keys keys{*json, 1};
    if (const Result<void> loaded = keys.load(folder.path() / "keys", *json); !loaded)
      return loaded.error().message;
    std::string all;
    keys.append({0, keys.addable()}, all);
    return all;
  };
  EXPECT_EQ(keys_of("a\n b\"\n"), R"("a"," b\"",)");
  EXPECT_EQ(keys_of("\xEF\xBB\xBF"
                    "a\r\n\r\n\n b\""),
            R"("a"," b\"",)");
  EXPECT_EQ(keys_of(std::string(65536, 'x') + "\r\n").size(), 65539);
  EXPECT_THAT(keys_of("a\n" + std::string(65537, 'x')), HasSubstr("line 2 is over 65536 bytes"));
  EXPECT_THAT(keys_of("a\n" + std::string(99999, 'x')), HasSubstr("line 2 is over 65536 bytes"));
  EXPECT_THAT(keys_of("a\n\xE9\n"), HasSubstr("line 2 is not UTF-8"));
  EXPECT_THAT(keys_of("a\rb\r"), HasSubstr("CR alone"));
  EXPECT_THAT(keys_of("\n\n"), HasSubstr("no keys"));
}

TEST(BenchLedger, ItOffersExactlyTheAcknowledgedKeys) {
  std::mt19937_64 random{1};
  std::vector<std::uint64_t> batches(500);
  std::iota(batches.begin(), batches.end(), 0);
  std::ranges::shuffle(batches, random);
  Ledger ledger;
  std::set<std::uint64_t> acknowledged;
  for (const std::uint64_t batch : batches) {
    std::vector<Answer> answers;
    for (std::uint64_t key = 4 * batch; key < 4 * batch + 4; ++key) {
      answers.push_back(random() % 9 == 0 ? unsettled : static_cast<Answer>(random() % 2));
      if (answers.back() != unsettled) acknowledged.insert(key);
    }
    ledger.note({4 * batch, 4}, answers);
    const KeyRange oldest = ledger.take_oldest(random() % 3);
    for (std::uint64_t key = oldest.first; key < oldest.end(); ++key) {
      ASSERT_EQ(key, *acknowledged.begin());
      ASSERT_FALSE(ledger.holds_all({key, 1}));
      acknowledged.erase(key);
    }
    for (const KeyRange offer : {ledger.any(6, random()), ledger.newest(6)}) {
      ASSERT_TRUE(offer.count == 0 || ledger.holds_all(offer));
      for (std::uint64_t key = offer.first; key < offer.end(); ++key) ASSERT_TRUE(acknowledged.contains(key));
    }
  }
  std::set<std::uint64_t> listed;
  for (const KeyRange range : ledger.ranges()) {
    EXPECT_FALSE(acknowledged.contains(range.end())) << "neighbours are merged";
    for (std::uint64_t key = range.first; key < range.end(); ++key) listed.insert(key);
  }
  EXPECT_EQ(listed, acknowledged);
  EXPECT_EQ(ledger.count(), acknowledged.size());
}

TEST(BenchRemoves, ACheckThatARemoveOvertookIsNotJudged) {
  Ledger ledger;
  ledger.acknowledge({0, 2});
  Load checks{{.connections = 2, .workload = {.present_share = 1, .batch = 2}}, {}, ledger};
  Load removes{{.connections = 1, .workload = {.remove_share = 1, .batch = 2}}, {}, ledger};
  const Job early = checks.next(0s).value_or(Job{});
  const Job late = checks.next(0s).value_or(Job{});
  checks.finish(0, early, {}, {.answers = {yes, no}});
  const Job remove = removes.next(0s).value_or(Job{});
  checks.finish(1, late, {}, {.answers = {no, no}});
  EXPECT_EQ(checks.verdicts().false_negatives, 1);

  removes.finish(0, remove, {}, {.answers = {no, yes}});
  EXPECT_EQ(removes.verdicts().false_negatives, 1) << "the remove did not find a key that was added";
  EXPECT_FALSE(removes.next(0s));
}

TEST(BenchRemoves, RemovedKeysMayBeFalsePositivesAsOftenAsOthersAre) {
  const auto fails = [](std::uint64_t of_removed, std::uint64_t of_others) {
    return Report{.at_end = {.absent_checked = 1'000'000, .false_positives = of_others},
                  .of_removed = {.absent_checked = 100'000, .false_positives = of_removed}}
        .keeps_removed_keys();
  };
  EXPECT_FALSE(fails(1, 0));
  EXPECT_TRUE(fails(10, 0));
  EXPECT_FALSE(fails(0, 10'000));
  EXPECT_FALSE(fails(100, 10'000));
  EXPECT_FALSE(fails(1100, 10'000));
  EXPECT_TRUE(fails(1300, 10'000));
}

TEST(BenchLatency, QuantilesAreAtMostOnePercentHigh) {
  for (Duration time = 1us; time < 24h; time += time / 7 + 1us) {
    Histogram histogram;
    histogram.add(time);
    histogram.add(48h);
    ASSERT_GE(histogram.quantile(0.5), time);
    ASSERT_LE(histogram.quantile(0.5), time + time / 100);
    ASSERT_EQ(histogram.quantile(0.51), 48h);
  }
}

TEST(BenchLatency, AtAFixedRateAStallCountsAgainstEveryRequestThatItHeldUp) {
  Ledger ledger;
  Load load{{.connections = 1, .workload = {.batch = 1, .rate = 100, .duration = 4s}}, {}, ledger};
  Duration now{};
  while (const std::optional<Job> job = load.next(now)) {
    const Duration sent = std::max(now, *job->due);
    now = sent + (sent == 1s ? 2s : 0s);
    load.finish(0, *job, {*job->due, sent, now}, {.answers = {no}});
  }
  const Measurements measured = load.measurements(4s);
  EXPECT_EQ(measured.all.requests, 400);
  EXPECT_NEAR(measured.all.latency.quantile(0.75).count(), 1e6, 2e4);
  EXPECT_EQ(measured.longest_pause.start, 1s);
  EXPECT_EQ(measured.longest_pause.length, 2s);
  EXPECT_EQ(measured.timeline.at(20).checked_keys, 0);
  EXPECT_EQ(load.unsent(4s), 0);
}

TEST(BenchLatency, APauseLastsThroughErrorsWhileOtherConnectionsWork) {
  Recorder recorder{2};
  recorder.record(0, Operation::add, 1, {1s, 1s, 2s}, "refused");
  recorder.record(1, Operation::add, 1, {2s, 2s, 3s}, "");
  recorder.record(0, Operation::add, 1, {3s, 3s, 4s}, "");
  const Measurements measured = recorder.finish(9s);
  EXPECT_EQ(measured.longest_pause.length, 3s);
  EXPECT_EQ(measured.errors, 1);
}

}  // namespace
}  // namespace bloomery::bench
