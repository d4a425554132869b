// The client commands, typed into a shell.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <fstream>

#include "cli/client/progress.hpp"
#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Client : public testing::Test {
 protected:
  Client() { shell_.run("bloomery create f --capacity 1e6 --error-rate 1e-9"); }

  Serve serve_;
  Shell shell_{serve_.url()};
};

TEST_F(Client, ManagesFilters) {
  shell_.run("bloomery create 'a/b c' --capacity 2,000 --error-rate 0.1% --no-grow --seed 7");
  EXPECT_THAT(shell_.run("bloomery info 'a/b c' --json"),
              HasSubstr(R"("capacity":2000,"error_rate":0.001,"grow":false)"));
  EXPECT_THAT(shell_.run("bloomery info 'a/b c'"), testing::ContainsRegex("seed +7\n"));
  EXPECT_THAT(shell_.run("bloomery plan --capacity 1e6 --error-rate 1% --partitions 3"),
              testing::ContainsRegex("partitions +3\n"));
  EXPECT_EQ(shell_.run("bloomery list; bloomery list --prefix a/"), "a/b c\nf\na/b c\n");
  shell_.expect_failure("bloomery create f", 3, "exists");
  shell_.expect_failure("bloomery create g --error-rate 1", 1, "error_rate is 1");
  EXPECT_EQ(shell_.run("bloomery drop f; bloomery drop f --if-exists --json"),
            "Dropped \"f\".\n{\"name\":\"f\",\"dropped\":false}\n");
  for (const char* command : {"info f", "drop f", "check f a", "dedup f", "load f /dev/null"})
    EXPECT_EQ(shell_.expect_failure(fmt::format("bloomery {}", command), 4, "bloomery: "), "");
  shell_.expect_failure("bloomery list >/dev/full", 1, "No space left");
}

TEST_F(Client, AnswersEachKey) {
  EXPECT_EQ(shell_.run("bloomery add f a '' a"), "added\ta\nadded\t\nseen\ta\n");
  EXPECT_EQ(shell_.run("printf 'a\\nb\\n' | bloomery check f"), "present\ta\nabsent\tb\n");
  EXPECT_EQ(shell_.run("bloomery check f a b --only absent"), "b\n");
  EXPECT_EQ(shell_.run("bloomery check f --encoding hex 61 62 --only present"), "61\n");
  EXPECT_EQ(shell_.run(R"(bloomery check f --json a $'"\n\\')"), R"({"key":"a","present":true})"
                                                                 "\n"
                                                                 R"({"key":"\"\u000a\\","present":false})"
                                                                 "\n");
}

TEST_F(Client, ReadsListsAsPeopleSaveThem) {
  const std::string keys = "{\"key\":\"a\"}\n zoë \n\"b\\\"\tc\n";
  std::ofstream{shell_.folder() / "saved"} << "\xef\xbb\xbf{\"key\":\"a\"}\r\n\r\n zoë \r\n\n\"b\\\"\tc";
  std::ofstream{shell_.folder() / "clean"} << keys;
  EXPECT_EQ(shell_.run("head -1 clean | bloomery dedup f; bloomery dedup f <saved"), keys);
  EXPECT_EQ(shell_.run("bloomery load f clean --json"), R"({"name":"f","keys":3,"added":0})"
                                                        "\n");
  EXPECT_EQ(shell_.run("BLOOMERY_FILE=clean bloomery check f --only present -- a zoë ' zoë '"), " zoë \n");
}

TEST_F(Client, NamesTheLineAndTheCauseOfABadListAndLoadsNothing) {
  const std::map<std::string, std::string> causes{
      {"seq 3 | iconv -t UTF-16", "line 1 is UTF-16"},
      {"seq 3 | iconv -t UTF-16LE", "line 1 has a zero byte"},
      {R"(printf '\xef\xbb\xbf%s\n' a b)", "line 2 starts with a byte-order mark"},
      {"seq 3 | gzip", "line 1 is gzip"},
      {R"(printf '1\r2\r')", "line 1 ends in CR alone"},
      {R"(printf '1\r2\r3\n')", "line 1 ends in CR alone"},
      {R"(printf '1\r2\n')", "line 1 ends in CR alone"},
      {R"(printf '1\n2\r3\r4\r\n')", "line 2 ends in CR alone"},
      {R"(printf '1\r\r\n2\r\r\n')", "--encoding hex"},
      {R"(printf '[ "1"\n, "2"\n]')", "is JSON"},
      {R"(printf '{ "keys":\n  [1, 2] }')", "is JSON"},
      {R"(echo '["1", "2"]'; echo)", "is JSON"},
      {R"(echo '{"keys":[1,2]}')", "is JSON"},
      {R"(printf '[\r\n  "1",\r\n  "2"\r\n]')", "is JSON"},
      {R"(printf '["1",\n "2"]')", "is JSON"},
      {R"(seq 100000; printf '\ncaf\xe9\n')", "line 100002 is not UTF-8"},
      {"seq 2; printf %0300000d 0", "line 3 has over 65536 bytes"}};
  for (const auto& [list, cause] : causes)
    shell_.expect_failure(fmt::format("({}) >list; bloomery load f list", list), 1, cause);
  shell_.expect_failure(R"(printf '31\n\n3g\n' >list; bloomery load f list --encoding hex)", 1,
                        "line 3: key is '3g'");
  EXPECT_EQ(shell_.expect_failure(R"(printf '1\n\xff\n2\n' | bloomery dedup f)", 1, "stdin, line 2"), "1\n");
}

TEST_F(Client, LoadsManyBatchesAndKeepsTheirOrder) {
  EXPECT_EQ(shell_.run("seq -f %0100g 20000 >list; bloomery load f list"),
            "Loaded \"f\". Keys: 20000. New: 20000.\n");
  shell_.run("seq -f %0100g 30000 >more; bloomery check f --only present <more | cmp - list");
  shell_.run("cat more more | bloomery dedup f | cmp - <(tail -10000 more)");
}

TEST_F(Client, DedupDoesNotSitOnASlowPipe) {
  EXPECT_EQ(shell_.run(R"(mkfifo in out; bloomery dedup f <in >out & exec 3>in 4<out
                          printf 'a\nb' >&3; read -r first <&4
                          printf 'c\na\n' >&3; read -r second <&4
                          exec 3>&-; wait $!; echo "$first $second"; cat <&4)"),
            "a bc\n");
}

TEST_F(Client, DedupLosesNoLineWithAReplyThatWasLost) {
  std::atomic<bool> has_cut = false;
  const Relay cutter{serve_.port(), {.reply = [&](std::string_view bytes) {
                       return bytes.find("added") == bytes.npos || has_cut.exchange(true);
                     }}};
  EXPECT_EQ(Shell{cutter.url()}.run(R"(printf 'a\nb\na\n' | bloomery dedup f)"), "a\nb\n");
  EXPECT_TRUE(has_cut);
}

TEST_F(Client, DedupWaitsOutARestart) {
  shell_.run("mkfifo in");
  const Process dedup = shell_.start("exec bloomery dedup f <in");
  std::fstream in{shell_.folder() / "in"};
  in << "a\n" << std::flush;
  ASSERT_TRUE(wait_until([&] { return dedup.out() == "a\n"; }));
  serve_.kill();
  in << "a\nb\n" << std::flush;
  ASSERT_TRUE(wait_until([&] { return dedup.err().starts_with("trying again"); }));
  serve_.restart();
  EXPECT_TRUE(wait_until([&] { return dedup.out() == "a\nb\n"; }));
}

TEST_F(Client, DedupPrintsWhatAFullFilterStillTook) {
  EXPECT_EQ(shell_.expect_failure(
                "seq 5 | bloomery dedup g --create --capacity 3 --error-rate 1e-9 --no-grow", 5, "full"),
            "1\n2\n3\n");
}

TEST_F(Client, ChecksAnExportWithNoServer) {
  shell_.run(R"(seq 1000 | bloomery load g - --create --capacity 200 --error-rate 20% --partitions 3
                bloomery export g g.bloomery; seq 5000 | bloomery check g >served)");
  serve_.kill();
  shell_.run("seq 5000 | bloomery check --file g.bloomery | cmp - served");
  EXPECT_EQ(shell_.run("bloomery check --file g.bloomery --encoding base64 MQ=="), "present\tMQ==\n");
  EXPECT_EQ(
      shell_.expect_failure("truncate -s -1 g.bloomery; bloomery check --file g.bloomery 1", 1, "g.bloomery"),
      "");
  shell_.expect_failure("bloomery check g 1", 1, "cannot reach a router");
}

TEST_F(Client, CountsKeysInARouterAndInAnExport) {
  shell_.run(
      "bloomery add c a b a --create --type counting; bloomery export c c.bin; bloomery export f f.bin");
  EXPECT_EQ(shell_.run(R"(printf 'a\r\nz\nb\n' | bloomery count c)"), "2\ta\n0\tz\n1\tb\n");
  EXPECT_EQ(shell_.run("bloomery count --file c.bin --json a"), "{\"key\":\"a\",\"count\":2}\n");
  shell_.expect_failure("bloomery count f a", 1, "counting");
  shell_.expect_failure("bloomery count --file f.bin a", 1, "counting");
}

TEST_F(Client, AnInterruptedExportLeavesNoFile) {
  static_cast<void>(std::signal(SIGINT, SIG_DFL));  // a background job inherits that it is ignored
  serve_.freeze();
  const Process process = shell_.start("exec bloomery export f f.bloomery");
  ASSERT_TRUE(wait_until([&] { return !fs::is_empty(shell_.folder()); }));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait(), 128 + SIGINT);
  EXPECT_TRUE(fs::is_empty(shell_.folder()));
}

TEST_F(Client, RemovesMergesAndSpeaksGuava) {
  EXPECT_EQ(shell_.run("bloomery add c a b --create --type counting >/dev/null; bloomery remove c a z; "
                       "bloomery check c a b"),
            "removed\ta\nabsent\tz\nabsent\ta\npresent\tb\n");
  shell_.expect_failure("bloomery remove f a", 1, "counting");
  // Of one piece, since the count that a merge gains is estimated and rounded for each.
  shell_.run("bloomery create m --capacity 1000");
  EXPECT_EQ(shell_.run("bloomery add g a --create --like m; bloomery merge m --from g; bloomery check m a"),
            "added\ta\nMerged \"m\" with \"g\". Keys: about 1.\npresent\ta\n");
  shell_.run(
      "bloomery add j a --create --type classic; bloomery export j j.bin --format guava; bloomery import k "
      "j.bin --format GUAVA");
  EXPECT_EQ(shell_.run("bloomery check k a; bloomery check --file j.bin --format guava a b"),
            "present\ta\npresent\ta\nabsent\tb\n");
}

TEST_F(Client, AnExpiryIsSetClearedAndBackedUp) {
  const std::string show = "bloomery info f | grep expires_at";
  const std::string expiry = shell_.run("bloomery expire f 1h >/dev/null; " + show);
  EXPECT_THAT(expiry, testing::EndsWith("Z\n"));
  EXPECT_THAT(shell_.run("bloomery backup b; bloomery expire f never; " + show), testing::EndsWith(" -\n"));
  EXPECT_EQ(shell_.run("bloomery restore b --overwrite >/dev/null; " + show), expiry);
}

TEST_F(Client, AServerThatCannotStartSaysSoInItsLogFormat) {
  shell_.expect_failure("bloomery serve --log-format json --listen " + serve_.address(), 1,
                        R"("level":"critical")");
}

TEST(ClusterStatus, TellsUnavailableShardsFromUnderReplicatedOnes) {
  Cluster cluster{{.nodes = 3, .shards = 4}};
  const Shell shell{cluster.router().url()};
  const auto comes_to_say = [&](const char* verdict) {
    return wait_until([&] { return shell.run("bloomery cluster status").starts_with(verdict); });
  };
  cluster.node(0).kill();
  EXPECT_TRUE(
      comes_to_say("Not healthy. Unavailable shards: 0 of 4. Serving with fewer than 3 replicas: 4."));
  cluster.node(1).kill();
  EXPECT_TRUE(
      comes_to_say("Not healthy. Unavailable shards: 4 of 4. Serving with fewer than 3 replicas: 0."));
}

TEST(ProgressText, HasABarARateAndTheTimeLeft) {
  EXPECT_EQ(progress_text(100, 400, 60'000, 30s), "[#####---------------] 25%, 2000 keys/s, 1:30 left");
  EXPECT_EQ(progress_text(4096, std::nullopt, 0, 2s), "4.0 KiB, 2.0 KiB/s");
}

// Each `sh` block runs as it stands, and must print its lines that start with "#> ". No writer is about, so
// a rebuild need not settle.
TEST(Recipes, RunAsTheyStand) {
  const Serve serve;
  const Shell shell{serve.url()};
  std::ifstream page{RECIPES};
  int blocks = 0;
  for (std::string line; std::getline(page, line);) {
    if (line != "```sh") continue;
    std::string script = "export BLOOMERY_SETTLE=0\n";
    std::string output;
    while (std::getline(page, line) && line != "```") {
      script += line + '\n';
      if (line.starts_with("#> ")) output += line.substr(3) + '\n';
    }
    EXPECT_EQ(shell.run(script), output);
    ++blocks;
  }
  EXPECT_GE(blocks, 5);
}

}  // namespace
}  // namespace bloomery::test
