#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "common/net/http/server.hpp"
#include "tests/support/certificates.hpp"
#include "tests/support/loop_thread.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

Args bench_command(const std::string& url, const Args& flags) {
  Args command{bloomery_binary + "-bench", "--url", url, "--json", "--preload=1000", "--error-rate=0.1"};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

struct Outcome {
  std::optional<int> code;
  json report;
  std::string complaint;
};

Outcome outcome_of(const Process& process) {
  const std::optional<int> code = process.wait();
  return {code, json::parse(process.out(), nullptr, false), process.err()};
}

Outcome bench(const std::string& url, const Args& flags) {
  return outcome_of(Process{bench_command(url, flags)});
}

std::size_t filter_count(const Serve& serve) {
  return json::parse(serve.client().get("/v1/filters").body).at("filters").size();
}

// Holds keys exactly, and then lets `tamper` change the reply or what is held.
class FakeServer {
 public:
  using Tamper = std::function<void(const http::Request&, http::Response&, std::set<std::string>& held)>;

  explicit FakeServer(Tamper tamper)
      : tamper_(std::move(tamper)),
        server_(Acceptor::listen({"127.0.0.1", 0}).value(),
                {{&thread_.loop(), [this](const http::Request& request, const http::Reply& reply) {
                    http::Response response = answer(request);
                    tamper_(request, response, held_);
                    if (response.status == 0) return unanswered_.push_back(reply);
                    reply(std::move(response));
                  }}}) {}
  ~FakeServer() { thread_.stop(); }

  [[nodiscard]] std::string url() const { return to_string(server_.address()); }

 private:
  http::Response answer(const http::Request& request) {
    if (request.method == "PUT") return {.status = 201, .body = R"({"id":"1"})"};
    if (request.method == "DELETE") return {.status = 204};
    const bool is_add = request.target.ends_with("/add");
    const bool is_remove = request.target.ends_with("/remove");
    const json body = json::parse(request.body);
    json answers;
    for (const json& key : body.at("keys")) {
      answers.push_back(is_add      ? held_.insert(key).second
                        : is_remove ? held_.erase(key) > 0
                                    : held_.contains(key));
    }
    return {.body = json{{is_add ? "added" : is_remove ? "removed" : "present", answers}}.dump()};
  }

  LoopThread thread_;
  Tamper tamper_;
  std::set<std::string> held_;
  std::vector<http::Reply> unanswered_;
  http::Server server_;
};

TEST(Bench, ItMeasuresARealServerAndLeavesNothingBehind) {
  const Serve serve;
  for (const char* body : {"json", "TEXT", "hashes"}) {
    auto [code, report, complaint] =
        bench(serve.url() + ",localhost:" + std::to_string(serve.port()),
              {"--keys=1e5", "--adds=100%", "--capacity=1e5", "--partitions=4", "--threads=2", "--body", body,
               "--pids", std::to_string(serve.process().pid())});
    ASSERT_EQ(code, 0);
    EXPECT_EQ(report["adds"]["keys"], 100'000);
    EXPECT_EQ(report["acknowledged_keys"], 101'000);
    EXPECT_EQ(report["rechecked_keys"], 101'000);
    EXPECT_GT(report["false_positive_rate"], 0.02);
    EXPECT_LT(report["false_positive_rate"], 0.12);
    EXPECT_GT(report["keys_per_server_cpu_s"], 0);
    EXPECT_EQ(filter_count(serve), 0);
  }
}

TEST(Bench, ItsHashesAreThoseOfItsKeys) {
  const Serve serve;
  for (const std::string type : {"bloom", "set", "classic"}) {
    Args flags{"--type",         type,        "--filter",   type,         "--shape=url",
               "--seed=1",       "--adds=0%", "--batch=13", "--keys=130", "--absent=0",
               "--capacity=1e4", "--keep",    "--reuse"};
    if (type == "bloom") flags.emplace_back("--partitions=3");
    ASSERT_EQ(bench(serve.url(), flags).code, 0) << type;
    flags.insert(flags.end(), {"--preloaded", "--proto=hashes"});
    auto [code, report, complaint] = bench(serve.url(), flags);
    ASSERT_EQ(code, 0) << type << complaint;
    EXPECT_EQ(report["rechecked_keys"], 1000);
  }
}

TEST(Bench, ItRemovesKeysBesideAddsAndChecks) {
  const Serve serve;
  for (const Args& kind :
       {Args{"--type=SET"}, Args{"--type=counting", "--counts"},
        Args{"--type=counting", "--layout=Fingerprints"}, Args{"--type=counting", "--layout=counters"}}) {
    Args flags{"--keys=2e4",    "--batch=100",    "--adds=30%",
               "--removes=30%", "--capacity=1e4", "--partitions=2"};
    flags.insert(flags.end(), kind.begin(), kind.end());
    auto [code, report, complaint] = bench(serve.url(), flags);
    ASSERT_EQ(code, 0) << complaint << report;
    const int removed = report["removes"]["keys"];
    EXPECT_GT(removed, 4000);
    EXPECT_EQ(report["rechecked_removed_keys"], removed);
    EXPECT_EQ(report["rechecked_keys"], 1000 + report["adds"]["keys"].get<int>() - removed);
  }
  EXPECT_THAT(bench(serve.url(), {"--type=sieve"}).complaint, HasSubstr("counting"));
  EXPECT_THAT(bench(serve.url(), {"--type=set", "--layout=counters"}).complaint, HasSubstr("hashes"));
}

TEST(Bench, ALaterRunRemovesWhatAnEarlierOneAdded) {
  const Serve serve;
  const auto run = [&](Args flags) {
    flags.insert(flags.end(),
                 {"--type=counting", "--capacity=1e4", "--filter=f", "--reuse", "--keep", "--seed=1"});
    return bench(serve.url(), flags);
  };
  EXPECT_THAT(run({"--preloaded"}).complaint, HasSubstr("there is no filter"));
  EXPECT_EQ(filter_count(serve), 0);

  const Outcome filled = run({"--adds=1", "--keys=2000", "--no-recheck", "--absent=7"});
  EXPECT_EQ(filled.report["rechecked_keys"], 0);
  EXPECT_EQ(filled.report["absent_keys"], 7);
  const Outcome emptied = run({"--preloaded", "--preload=3000", "--removes=100%"});
  EXPECT_EQ(emptied.code, 0) << emptied.complaint;
  EXPECT_EQ(emptied.report["removes"]["keys"], 3000);
  EXPECT_EQ(json::parse(serve.client().get("/v1/filters/f").body).at("count"), 0);
}

TEST(Bench, ARemoveThatKeepsItsKeysOrTakesAnotherFailsTheRun) {
  const Args flags{"--removes=1", "--keys=200", "--batch=100", "--connections=1"};
  const FakeServer keeps{[](const http::Request& request, auto& /*response*/, auto& held) {
    if (!request.target.ends_with("/remove")) return;
    const json body = json::parse(request.body);
    for (const json& key : body.at("keys")) held.insert(key.get<std::string>());
  }};
  const Outcome kept = bench(keeps.url(), flags);
  EXPECT_EQ(kept.code, 5);
  EXPECT_EQ(kept.report["present_removed_keys"], 200);

  const FakeServer takes{[removes = 0](const http::Request& request, auto& /*response*/, auto& held) mutable {
    if (request.target.ends_with("/remove") && ++removes == 2) held.erase(held.begin());
  }};
  const Outcome taken = bench(takes.url(), flags);
  EXPECT_EQ(taken.code, 3);
  EXPECT_EQ(taken.report["lost_keys"], 1);
}

TEST(Bench, ItSpeaksTlsOnlyWithAServerThatItTrusts) {
  const Serve serve{authority().server_args()};
  const std::string url = "https://" + serve.address();
  // Requests and replies of many records.
  const Outcome trusted =
      bench(url, {"--keys=4e5", "--batch=1e5", "--adds=50%", "--ca-file", authority().file()});
  EXPECT_EQ(trusted.code, 0) << trusted.complaint;
  const Outcome untrusted = bench(url, {"--keys=1"});
  EXPECT_EQ(untrusted.code, 1);
  EXPECT_THAT(untrusted.complaint, HasSubstr("its certificate is refused"));
  EXPECT_THAT(bench(url, {"--ca-file", "a\xe2\x82"}).complaint, HasSubstr(R"("a\xe2\x82")"));
}

TEST(Bench, ItAddsToAnothersFilterOnlyWhenToldAndNeverDropsIt) {
  const Serve serve;
  const TempDir folder;
  const std::string keys = folder.path() / "keys";
  std::ofstream{keys} << "\xEF\xBB\xBF"
                         "a\r\nb\r\n\"c\" \\\r\r\n";
  HttpClient http = serve.client();
  ASSERT_EQ(http.put("/v1/filters/mine", "{}").status, 201);
  // As a line, the key that ends in CR would be refused.
  Args flags{"--filter=mine", "--key-file", keys, "--keys=9", "--batch=1", "--body=json"};
  const Outcome refused = bench(serve.url(), flags);
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.complaint, HasSubstr("--reuse"));
  const std::string check = R"({"keys":["a","b","\"c\" \\\r"]})";
  EXPECT_EQ(http.post("/v1/filters/mine/check", check).body, R"({"present":[false,false,false]})");

  flags.emplace_back("--reuse");
  EXPECT_EQ(bench(serve.url(), flags).code, 0);
  EXPECT_EQ(http.post("/v1/filters/mine/check", check).body, R"({"present":[true,true,true]})");

  std::ofstream{keys} << "d\r\n\"e\" \\\r\n";
  std::ranges::replace(flags, std::string{"--body=json"}, std::string{"--body=text"});
  EXPECT_EQ(bench(serve.url(), flags).code, 0);
  EXPECT_EQ(http.post("/v1/filters/mine/check", R"({"keys":["d","\"e\" \\"]})").body,
            R"({"present":[true,true]})");
}

TEST(Bench, ItRidesOutARestartAndStillReportsWhenInterrupted) {
  Serve serve;
  const TempDir folder;
  const Process process{bench_command(serve.url(), {"--duration=1h", "--rate=200", "--batch=10", "--adds=0.5",
                                                    "--filter=<script>", "--html", folder.path() / "page"})};
  ASSERT_TRUE(wait_until([&] { return process.err().find("load:") != std::string::npos; }));
  serve.restart();
  ASSERT_TRUE(wait_until([&] { return !process.err().ends_with(" 0 errors, 0 false negatives\n"); }));
  process.signal(SIGINT);
  auto [code, report, complaint] = outcome_of(process);
  EXPECT_EQ(code, 4);
  EXPECT_GT(report["errors"], 0);
  EXPECT_EQ(report["rechecked_keys"], report["acknowledged_keys"]);
  EXPECT_EQ(filter_count(serve), 0);

  const std::string page{std::istreambuf_iterator{std::ifstream{folder.path() / "page"}.rdbuf()}, {}};
  EXPECT_THAT(page, HasSubstr(R"(<rect class="errors")"));
  EXPECT_THAT(page, HasSubstr("&#60;script&#62;"));
  EXPECT_THAT(page, Not(HasSubstr("<script")));
}

TEST(Bench, OneLostKeyFailsTheRunThoughTheLoadNeverAskedForIt) {
  const FakeServer server{[adds = 0](const http::Request& request, auto& /*response*/, auto& held) mutable {
    if (request.target.ends_with("/add") && ++adds == 3) held.erase(held.begin());
  }};
  auto [code, report, complaint] = bench(server.url(), {"--keys=5000", "--adds=1"});
  EXPECT_EQ(code, 3);
  EXPECT_EQ(report["lost_keys"], 1);
}

TEST(Bench, OneStaleAnswerFailsTheRunThoughNoKeyIsLost) {
  const FakeServer server{
      [lied = false](const http::Request& request, auto& response, auto& /*held*/) mutable {
        if (!request.target.ends_with("/check") || std::exchange(lied, true)) return;
        response.body.replace(response.body.find("true"), 4, "false");
      }};
  auto [code, report, complaint] = bench(server.url(), {"--keys=5000", "--adds=0"});
  EXPECT_EQ(code, 3);
  EXPECT_EQ(report["false_negatives"], 1);
  EXPECT_EQ(report["lost_keys"], 0);
}

TEST(Bench, ARefusedAddIsAnErrorAndNoLoss) {
  const FakeServer server{[adds = 0](const http::Request& request, auto& response, auto& held) mutable {
    if (request.header("Authorization") != "Bearer sesame") response.status = 401;
    if (!request.target.ends_with("/add") || ++adds != 3) return;
    held.erase(json::parse(request.body)["keys"][1]);
    response = {.status = 503, .body = R"({"error":{"code":"unavailable"},"added":[true,null]})"};
  }};
  const Args flags{"--keys=6", "--batch=2", "--adds=1"};
  EXPECT_THAT(bench(server.url(), flags).complaint, HasSubstr("HTTP 401"));
  auto [code, report, complaint] =
      outcome_of(Process{bench_command(server.url(), flags), {"BLOOMERY_TOKEN=sesame\r"}});
  EXPECT_EQ(code, 4);
  EXPECT_EQ(report["errors"], 1);
  EXPECT_EQ(report["rechecked_keys"], 1005);
}

TEST(Bench, KeysThatCannotBeCheckedAgainAreNoSuccess) {
  const FakeServer server{[](const http::Request& request, auto& response, auto& /*held*/) {
    if (request.target.ends_with("/check")) response.status = 0;
  }};
  auto [code, report, complaint] = bench(server.url(), {"--keys=1", "--adds=1", "--timeout=2s"});
  EXPECT_EQ(code, 1);
  EXPECT_THAT(report["failures"].dump(), HasSubstr("no reply in 2 s"));
}

TEST(Bench, WhatIsWrongIsNamedBeforeAnythingIsSent) {
  const FreePort nobody;
  const std::string url = nobody.address();
  for (const auto& [flag, code, cause] : std::initializer_list<std::tuple<std::string, int, std::string>>{
           {"--adds=50", 2, "--adds: \"50\" is not a number from 0 to 1"},
           {"--batch=1.5", 2, "whole number"},
           {"--url=redis://" + url, 2, "not both"},
           {"--url=redis://:secret@" + url, 2, "give the password as --token"},
           {"--type=CUCKOO", 2, "give a redis:// URL"},
           {"--preloaded", 2, "give --reuse"},
           {"--key-file=/", 1, "Is a directory"},
           {"--html=/dev/null/page", 1, "Not a directory"},
           {"--quiet", 1, "Connection refused"}}) {
    const Outcome outcome = bench(url, {flag});
    EXPECT_EQ(outcome.code, code) << flag;
    EXPECT_THAT(outcome.complaint, HasSubstr(cause));
  }
  EXPECT_THAT(bench(url, {"--adds=60%", "--removes=50%"}).complaint, HasSubstr("over 100%"));
  EXPECT_THAT(bench(url, {"--removes=1", "--key-file=/"}).complaint, HasSubstr("generated keys"));
  for (const char* flag : {"--removes=1", "--counts", "--type=set", "--layout=hashes"}) {
    EXPECT_THAT(bench("redis://" + url, {flag}).complaint, HasSubstr("give an HTTP URL")) << flag;
  }
}

}  // namespace
}  // namespace bloomery::test
