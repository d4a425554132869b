// `bloomery rebuild`, and what the other commands make of a rebuild.

#include <fmt/format.h>

#include <csignal>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class RebuildCommands : public testing::Test {
 protected:
  RebuildCommands() { shell_.run("seq 100 >list; bloomery rebuild f list --type set"); }

  [[nodiscard]] std::string field(const std::string& name, const std::string& filter = "f") const {
    return shell_.run(fmt::format("bloomery info {} | awk '$1 == \"{}\" {{printf $2}}'", filter, name));
  }

  void expect_refused(const std::string& script, int code, const std::string& cause) const {
    const std::string before = shell_.run("bloomery list --json");
    shell_.expect_failure(script, code, cause);
    EXPECT_EQ(shell_.run("bloomery list --json"), before) << script;
  }

  [[nodiscard]] bool appears(const std::string& file) const {
    return wait_until([&] { return std::filesystem::exists(shell_.folder() / file); });
  }

  Serve serve_;
  Shell shell_{serve_.url()};
};

TEST_F(RebuildCommands, SwapInWhatTheSourceHasAndWhatWasAddedMeanwhile) {
  EXPECT_EQ(shell_.run(R"(bloomery rebuild f --settle 0 --keep-as old --type bloom --error-rate 1e-9 \
                            --exec 'bloomery add f late >&2; seq 2 101')"),
            "Rebuilt \"f\". Keys loaded: 100. It had about 100. The old filter is \"old\".\n");
  EXPECT_EQ(shell_.run("bloomery check f 1 101 late --only present; bloomery check old 1 101 --only present"),
            "101\nlate\n1\n");
  EXPECT_EQ(field("type"), "bloom");
  expect_refused("bloomery rebuild f --keep-as old --exec 'touch ran'", 3, "--keep-as");
  EXPECT_FALSE(std::filesystem::exists(shell_.folder() / "ran"));
}

TEST_F(RebuildCommands, SizeTheFilterFromFilesAndKeepTheSeedOnlyWhenTold) {
  const std::string seed = field("seed");
  shell_.run(
      R"(printf '\xef\xbb\xbfa\r\n\r\nb' >saved; seq 4998 >long; bloomery rebuild f saved - --keep-seed <long)");
  EXPECT_EQ(shell_.run("bloomery check f a b 4998 4999 --only absent"), "4999\n");
  EXPECT_EQ(field("capacity"), "5500");
  EXPECT_EQ(field("seed"), seed);
  shell_.run("seq 5200 >long; bloomery rebuild f long");
  EXPECT_EQ(field("capacity"), "5500");
  EXPECT_NE(field("seed"), seed);
  shell_.run("bloomery rebuild f long --capacity 1e6; cat long | bloomery rebuild f -");
  EXPECT_EQ(field("capacity"), "1000000");
  shell_.run("bloomery rebuild f long");
  EXPECT_EQ(field("capacity"), "5720");
}

TEST_F(RebuildCommands, SwapInNoSourceThatFailedOrIsEmptyOrCut) {
  const std::string rebuild = "bloomery rebuild f --settle 0 --exec ";
  expect_refused(rebuild + "'cat list; exit 3'", 1, "exited with 3. Nothing was swapped in");
  expect_refused(rebuild + "'(cat list; false) | sort'", 1, "exited with 1");
  expect_refused(rebuild + "'cat missing; cat list'", 1, "exited with 1");
  expect_refused(rebuild + "'cat list; exec >&-; sleep 0.1; kill -9 $$'", 1, "signal 9");
  expect_refused(rebuild + "'cat list; gzip <list; echo; sleep 600'", 1,
                 "the command's output, line 101 is gzip");
  expect_refused(rebuild + "'seq 49'", 6, "--allow-shrink");
  expect_refused(rebuild + "'head -c 200 list'", 6, "looks cut");
  expect_refused("BLOOMERY_ALLOW_SHRINK=1 bloomery rebuild f /dev/null", 6, "no keys");
  expect_refused("bloomery rebuild new /dev/null", 6, "no keys");
  expect_refused("bloomery rebuild f list missing", 1, "cannot read");
  expect_refused("cp list b; (seq 200000; seq 5 >b) | bloomery rebuild f - b", 1,
                 "changed while it was read");
  for (const char* flags :
       {"", "list --exec true", "- -", "list --keep-as f", "list --ttl 1h", "list --seed 1 --keep-seed"})
    expect_refused(fmt::format("bloomery rebuild f {}", flags), 2, "bloomery: ");

  shell_.run("head -c -1 list | bloomery rebuild f -; bloomery rebuild f /dev/null --allow-shrink");
  EXPECT_EQ(field("count"), "0");
}

TEST_F(RebuildCommands, LetAFileDiscardAddsOnlyWhenTold) {
  // The add comes after the command's first look at the filter.
  const Relay relay{serve_.port(), {.request = [&](std::string_view bytes) {
                      if (bytes.starts_with("POST /v1/filters/f/rebuilds "))
                        shell_.run("bloomery add f late");
                      return true;
                    }}};
  shell_.expect_failure("bloomery rebuild f list --url " + relay.url(), 6, "--discard-adds");
  expect_refused("BLOOMERY_DISCARD_ADDS=1 bloomery rebuild f list", 6, "--discard-adds");
  EXPECT_EQ(shell_.run("bloomery rebuild f list --discard-adds >&2; bloomery check f late"),
            "absent\tlate\n");
}

TEST_F(RebuildCommands, AbandonAtASignalAndStopTheSource) {
  const std::string id = field("id");
  const Process settling = shell_.start("exec bloomery rebuild f --settle 3600 --exec 'touch ran'");
  ASSERT_TRUE(wait_until([&] { return settling.err().starts_with("waiting 3600 s"); }));
  EXPECT_NE(field("rebuild"), "-");
  EXPECT_EQ(shell_.run("bloomery list 2>&1"), "f\n\"f\" is being rebuilt\n");
  shell_.expect_failure("bloomery rebuild f list", 8, "--abandon");
  settling.signal(SIGTERM);
  EXPECT_EQ(settling.wait(), 128 + SIGTERM);
  EXPECT_FALSE(std::filesystem::exists(shell_.folder() / "ran"));

  const Process loading = shell_.start(
      R"(exec bloomery rebuild f --settle 0 --exec 'cat list; flock lock sh -c "touch ran; sleep 600" | cat')");
  ASSERT_TRUE(appears("ran"));
  loading.signal(SIGTERM);
  EXPECT_EQ(loading.wait(), 128 + SIGTERM);
  shell_.run("flock lock true");
  EXPECT_EQ(field("rebuild") + field("id"), "-" + id);
}

TEST_F(RebuildCommands, NoticeByTheirRenewalsThatTheRebuildWasAbandoned) {
  expect_refused(
      "bloomery rebuild f --settle 0 --exec 'cat list; bloomery rebuild f --abandon >&2; sleep 600'", 1,
      "abandoned");
  EXPECT_EQ(shell_.run("bloomery rebuild f --abandon"), "\"f\" is not being rebuilt.\n");
}

TEST_F(RebuildCommands, RefuseChecksAndDedupAndLeaveItOutOfABackupDuringAFirstBuild) {
  const Process build = shell_.start(
      "mkfifo more; exec bloomery rebuild new --settle 0 --exec 'cat list; touch ran; cat more'");
  ASSERT_TRUE(appears("ran"));
  EXPECT_EQ(field("filling", "new"), "true");
  for (const char* command :
       {"check new 1", "add new 1 --only added", "dedup new", "dedup new --exec cat", "export new file"})
    EXPECT_EQ(shell_.expect_failure(fmt::format("bloomery {} <list", command), 7, "new"), "");
  EXPECT_THAT(shell_.run("bloomery backup saved"), HasSubstr("first build is not committed: \"new\"."));
  shell_.run("echo last >more");
  EXPECT_EQ(build.wait(), 0);
  EXPECT_EQ(build.out(), "Built \"new\". Keys loaded: 101.\n");
  EXPECT_EQ(shell_.run("bloomery restore saved --overwrite"), "Filters restored: 1 of 1.\n");
}

TEST_F(RebuildCommands, LeaveThePipesOfWritersAndReadersRunning) {
  // Two rebuilds pass between the command's two lines.
  const auto script = [](const std::string& command) {
    return R"(bloomery rebuild f list --discard-adds >&2; rm -f in out; mkfifo in out
              bloomery )" +
           command + R"( <in >out & exec 3>in 4<out
              echo a >&3; read -r <&4
              for n in 1 2; do bloomery rebuild f --settle 0 --exec 'cat list' >&2; done
              echo b >&3; exec 3>&-; cat <&4; wait $!; bloomery check f b)";
  };
  EXPECT_EQ(shell_.run(script("add f")), "added\tb\npresent\tb\n");
  EXPECT_EQ(shell_.run(script("check f")), "absent\tb\nabsent\tb\n");
  EXPECT_EQ(shell_.run(script("dedup f")), "b\npresent\tb\n");
  EXPECT_EQ(shell_.run(R"(echo c | bloomery dedup f --exec 'cat; bloomery rebuild f list --discard-adds >&2'
                          bloomery check f c)"),
            "c\npresent\tc\n");
}

TEST_F(RebuildCommands, ShrinkInAReplaceOnlyWhenToldAndInARestoreAsBefore) {
  shell_.run("bloomery backup saved; seq 1000 | bloomery load f -; bloomery restore saved --overwrite");
  EXPECT_EQ(field("count"), "100");
  shell_.run("bloomery add small a --create");
  expect_refused("bloomery replace f --from small", 6, "--allow-shrink");
  EXPECT_THAT(shell_.run("bloomery replace f --from small --allow-shrink"), HasSubstr("Keys: about 1."));
}

}  // namespace
}  // namespace bloomery::test
