// Files for programs that check keys without a server: their bytes, their versions, and keeping them current.

#include <fmt/core.h>

#include <atomic>
#include <bloomery/filter_file.hpp>
#include <nlohmann/json.hpp>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"
#include "tests/common/filter/timed_file.hpp"
#include "tests/support/cluster.hpp"
#include "tests/support/files.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// Each grows, and one has had keys removed.
constexpr auto make_both = R"(
  seq 100000 | bloomery load bloom - --create --capacity 9000 --error-rate 1e-6 --partitions 3
  seq 100000 | bloomery load set - --create --type set --partitions 3
  seq 1 7 100000 | bloomery remove set > /dev/null)";

std::string both_files(const Daemon& front) {
  std::string files;
  for (const auto* target : {"/v1/filters/bloom/export", "/v1/filters/set/export"}) {
    const HttpReply reply = front.client().get(target);
    EXPECT_EQ(reply.status, 200) << reply.body;
    files += reply.body;
  }
  return files;
}

TEST(SameBytes, ThroughAnotherRouterAndAfterAFailoverAndARestart) {
  Cluster cluster{{.routers = 2, .shards = 4}};
  const Shell shell{cluster.router(0).url()};
  shell.run(std::string{make_both} + "; bloomery export set file");
  const std::string first = both_files(cluster.router(0));
  const auto expect_same = [&](const char* when) {
    EXPECT_TRUE(both_files(cluster.router(1)) == first) << when;
    EXPECT_THAT(shell.run("bloomery export set file --if-changed"), HasSubstr("is current")) << when;
  };
  expect_same("at first");
  cluster.leader_of(0).kill();
  expect_same("after a failover");
  cluster.kill_all();
  cluster.start_all();
  cluster.wait_until_healthy();
  expect_same("after a restart");
}

TEST(SameBytes, AfterWritesThatChangeNothingAndInACopy) {
  const Serve serve;
  const Shell shell{serve.url()};
  shell.run(make_both);
  const std::string first = both_files(serve);
  shell.run(R"(seq 5000 | bloomery load bloom -; bloomery add set 2 passing; bloomery remove set passing
               bloomery expire set 1d)");
  EXPECT_TRUE(both_files(serve) == first);
  shell.run("for f in bloom set; do bloomery export $f $f; bloomery import $f $f --overwrite; done");
  EXPECT_TRUE(both_files(serve) == first);
}

TEST(SameBytes, AfterAnEviction) {
  const Serve serve{{"--max-memory", "128MiB", "--threads", "1"}};
  const Shell shell{serve.url()};
  shell.run(make_both);
  const std::string first = both_files(serve);

  // It leaves less memory free than a server keeps so.
  HttpClient http = serve.client();
  const HttpReply made = http.put("/v1/filters/large", R"({"capacity":3.4e7,"partitions":1})");
  const double large = Json::parse(made.body).at("bytes");
  ASSERT_TRUE(wait_until([&] {
    http.get("/v1/filters/large/check?key=a");
    const std::string metrics = http.get("/metrics").body;
    const std::string_view name = "\nbloomery_filter_memory_bytes ";
    return std::stod(metrics.substr(metrics.find(name) + name.size())) < large + 200'000;
  }));
  EXPECT_TRUE(both_files(serve) == first);
}

class IfChanged : public testing::Test {
 protected:
  // Whether it replaced the file. It sends one request, and if that brings no file, touches nothing.
  bool poll(const std::string& flags = "") {
    const std::string look = "stat -c '%i %z' . file 2>&1 || true";
    const std::string before = shell.run(look);
    requests = 0;
    unmodified = 0;
    const Json outcome = Json::parse(
        shell.run(fmt::format("bloomery export f file --if-changed --json --url {} {}", relay.url(), flags)));
    const bool changed = outcome.at("changed");
    EXPECT_EQ(requests, 1);
    EXPECT_EQ(unmodified, changed ? 0 : 1);
    EXPECT_EQ(shell.run(look) != before, changed);
    EXPECT_EQ(outcome.at("version"), info("file " + flags).at("version"));
    return changed;
  }

  [[nodiscard]] Json info(const std::string& file) const {
    return Json::parse(shell.run("bloomery info --json --file " + file));
  }
  [[nodiscard]] std::string held() const { return read_file(shell.folder() / "file"); }

  Serve serve;
  Shell shell{serve.url()};
  std::atomic<int> requests = 0;
  std::atomic<int> unmodified = 0;
  Relay relay{serve.port(),
              {.request =
                   [this](std::string_view bytes) {
                     requests += bytes.starts_with("GET ") ? 1 : 0;
                     return true;
                   },
               .reply =
                   [this](std::string_view bytes) {
                     unmodified += bytes.starts_with("HTTP/1.1 304") ? 1 : 0;
                     return true;
                   }}};
};

TEST_F(IfChanged, FetchesEveryTypeOnlyWhenItHasOtherKeys) {
  for (const auto& [settings, flags] : {std::pair{"", ""},
                                        {"--layout scattered", ""},
                                        {"--type set", ""},
                                        {"--type counting", ""},
                                        {"--type rolling --window 7d", ""},
                                        {"--type classic", "--format guava"}}) {
    SCOPED_TRACE(settings);
    shell.run(fmt::format("rm -f file; bloomery drop f --if-exists; bloomery add f a --create {}", settings));
    EXPECT_TRUE(poll(flags));
    EXPECT_FALSE(poll(flags));
    shell.run("bloomery add f b");
    EXPECT_TRUE(poll(flags));
    EXPECT_FALSE(poll(flags));
    EXPECT_EQ(shell.run(fmt::format("bloomery check --file file {} b; ls", flags)), "present\tb\nfile\n");
  }
}

TEST_F(IfChanged, KnowsAFileThatCameAnyOtherWayAlsoAfterARestart) {
  shell.run("bloomery add f a --create; bloomery export f - > file; bloomery add f a");
  EXPECT_FALSE(poll());
  serve.restart();
  EXPECT_FALSE(poll());
}

TEST_F(IfChanged, FollowsTheNameToAnotherFilterOfTheSameSeedAndCount) {
  shell.run("bloomery add f a --create --seed 1");
  EXPECT_TRUE(poll());
  filter::FilterFile edge{shell.folder() / "file"};
  shell.run("bloomery add g b --create --like f; bloomery replace f --from g");
  EXPECT_TRUE(poll());
  EXPECT_TRUE(edge.reopen());
  EXPECT_TRUE(edge.check("b") && !edge.check("a"));
  EXPECT_EQ(edge.version(), info("file").value("version", ""));

  shell.run("bloomery add g b --create --like f; bloomery replace f --from g");
  EXPECT_FALSE(poll());
}

TEST_F(IfChanged, FollowsARebuildAndNeverFetchesAFirstBuildThatIsUnderWay) {
  const std::string rebuild = "bloomery rebuild f --settle 0s --keep-seed --capacity 1e4 --exec ";
  ASSERT_EQ(serve.client().post("/v1/filters/filling/rebuilds", "").status, 201);
  shell.expect_failure("bloomery export filling file --if-changed", 7, "first build");
  shell.run("bloomery create f; " + rebuild + "'seq 100'");
  EXPECT_TRUE(poll());
  shell.run(rebuild + "'seq 100'");
  EXPECT_FALSE(poll());
  shell.run(rebuild + "'seq 2 101'");
  EXPECT_TRUE(poll());
  EXPECT_EQ(shell.run("bloomery check --file file 1 101"), "absent\t1\npresent\t101\n");
}

TEST_F(IfChanged, FetchesARollingFilterWhoseFileHasAged) {
  shell.run("bloomery add f a --create --type rolling --window 7d; bloomery export f file");
  write_file(shell.folder() / "file", filter::with_time(held(), filter::FileTime{1h}, 1h));
  const auto file_has_key = [&] { return filter::FilterFile{shell.folder() / "file"}.check("a"); };
  EXPECT_FALSE(file_has_key());
  EXPECT_TRUE(poll());
  EXPECT_TRUE(file_has_key());
}

TEST_F(IfChanged, MendsADamagedFileAndKeepsItsModeAndItsReaders) {
  shell.run("seq 1000 | bloomery load f - --create; bloomery export f file; chmod 640 file");
  const std::string whole = held();
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, whole.substr(0, 900), whole + "x", std::string{}}) {
    write_file(shell.folder() / "file", damaged);
    shell.run("ln -f file opened");
    EXPECT_TRUE(poll());
    EXPECT_TRUE(held() == whole);
    EXPECT_TRUE(read_file(shell.folder() / "opened") == damaged);
  }
  EXPECT_EQ(shell.run("stat -c %a file"), "640\n");
}

TEST_F(IfChanged, LeavesTheFileWhenItFails) {
  shell.run(
      "seq 50000 | bloomery load f - --create --capacity 1e6; bloomery export f file; bloomery add f new");
  const std::string old = held();
  std::size_t passed = 0;
  const Relay cutting{
      serve.port(), {.reply = [&](std::string_view bytes) { return (passed += bytes.size()) < old.size(); }}};
  shell.expect_failure("bloomery export f file --if-changed --url " + cutting.url(), 1, "broke off");
  shell.expect_failure("bloomery export missing file --if-changed", 4, "missing");
  EXPECT_TRUE(held() == old);
  EXPECT_EQ(shell.run("ls"), "file\n");
}

TEST_F(IfChanged, ReplacesOnlyAnExportUnlessToldTo) {
  shell.run("bloomery create f; echo notes > file");
  shell.expect_failure("bloomery export f file --if-changed", 1, "--overwrite replaces it");
  shell.expect_failure("bloomery export f . --if-changed", 1, "needs a regular file");
  shell.expect_failure("bloomery export f - --if-changed", 2, "name one");
  EXPECT_EQ(held(), "notes\n");
  shell.run("bloomery export f file --if-changed --overwrite");
  EXPECT_FALSE(poll());
}

TEST_F(IfChanged, OverHttpAVersionIsAnotherTagForIfNoneMatch) {
  shell.run("bloomery add f a --create; bloomery export f file");
  const std::string tag = "xxh3:" + info("file").at("version").get<std::string>();
  const auto status = [&](const Headers& headers, const char* target = "/v1/filters/f/export") {
    return serve.client().request("GET", target, "", headers).status;
  };
  EXPECT_EQ(status({{"If-None-Match", tag}}), 304);
  EXPECT_EQ(status({{"If-None-Match", R"("xxh3:0000000000000001", W/")" + tag + '"'}}), 304);
  EXPECT_EQ(status({{"If-None-Match", "xxh3:0000000000000001"}}), 200);
  EXPECT_EQ(status({{"If-None-Match", tag}}, "/v1/filters/f"), 200);
  EXPECT_EQ(status({{"If-None-Match", tag}, {"If-Match", "0000000000000001"}}), 412);
}

TEST_F(IfChanged, InfoDescribesAFileAsTheServerDoesItsFilter) {
  shell.run("seq 1000 | bloomery load f - --create --capacity 300; bloomery export f file");
  const Json served = Json::parse(shell.run("bloomery info f --json"));
  const Json file = info("file");
  for (const auto* field : {"type", "layout", "capacity", "error_rate", "seed", "count", "bytes"})
    EXPECT_EQ(file.at(field), served.at(field)) << field;
  EXPECT_EQ(file.at("file_bytes"), held().size());
  EXPECT_EQ(info("- < file").at("version"), file.at("version"));
  EXPECT_EQ(info(KEPT_EXPORTS "/v1-bloom").at("layout"), "scattered");

  shell.expect_failure("head -c 200 file > cut; bloomery info --file cut", 1, "cut short");
  shell.expect_failure("bloomery info --file missing", 1, "No such file");
  for (const auto* wrong : {"bloomery info", "bloomery info f --file file"})
    shell.expect_failure(wrong, 2, "needs NAME or --file");
}

}  // namespace
}  // namespace bloomery::test
