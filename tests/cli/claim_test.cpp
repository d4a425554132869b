// Claims, `dedup --exec`, and the pace of plain `dedup`.

#include <fmt/format.h>

#include <csignal>

#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

class ClaimCommands : public testing::Test {
 protected:
  ClaimCommands() { shell_.run("bloomery create f --type set; seq 5 >five"); }

  // A consumer of `five` whose command holds the file `lock`, ignores SIGTERM if it is `deaf`, and never
  // ends. If the machine is too slow for its lease, it is started again.
  const Process& start_stuck(const std::string& flags, bool deaf = false) {
    const std::string script = fmt::format(
        R"(exec bloomery dedup f {} --exec '{}cat; flock lock sh -c "touch ran; sleep 600" | cat' <five)",
        flags, deaf ? R"(trap "" TERM; )" : "");
    std::filesystem::remove(shell_.folder() / "ran");
    stuck_ = std::make_unique<Process>(shell_.line(script), shell_.environment());
    EXPECT_TRUE(wait_until([&] {
      if (std::filesystem::exists(shell_.folder() / "ran")) return true;
      if (!stuck_->running()) stuck_ = std::make_unique<Process>(shell_.line(script), shell_.environment());
      return false;
    }));
    return *stuck_;
  }

  void expect_all_handed_out_again() const {
    EXPECT_EQ(shell_.run("flock lock true; bloomery dedup f --exec cat <five | sort"), "1\n2\n3\n4\n5\n");
  }

  Serve serve_;
  Shell shell_{serve_.url()};
  std::unique_ptr<Process> stuck_;
};

TEST_F(ClaimCommands, ClaimRenewAndRelease) {
  EXPECT_EQ(shell_.run(R"(bloomery add f old >&2; bloomery claim f a b a old --lease-for 5min >first
                          lease=$(head -1 first | cut -f2); tail -n +2 first
                          bloomery claim f a --json | tail -1
                          echo 61 | bloomery claim f --encoding hex --lease $lease --lease-for 5min | tail -1
                          bloomery release f b --lease $lease >&2; bloomery claim f a b | tail -2)"),
            "granted\ta\ngranted\tb\nheld\ta\nseen\told\n{\"key\":\"a\",\"claim\":\"held\"}\ngranted\t61\n"
            "held\ta\ngranted\tb\n");
  shell_.expect_failure("bloomery release f a", 2, "needs --lease");
  shell_.expect_failure("bloomery claim missing a", 4, "missing");
}

TEST_F(ClaimCommands, ExecGetsEachNewLineOnceInBatches) {
  EXPECT_EQ(shell_.run(R"(printf 'a\r\nb\na\nc\nc\nb' | bloomery dedup g --create --batch 3 --exec xargs
                          printf 'a\nd\n' | bloomery dedup g --exec xargs; echo a | bloomery dedup g --exec false)"),
            "a b\nc\nd\n");
  shell_.run("seq -f %0200g 1000 >wide; bloomery dedup f --exec 'cat /dev/stdin' <wide | cmp - wide");
  EXPECT_EQ(shell_.expect_failure(R"(printf 'x\n\xff\ny\n' | bloomery dedup f --exec cat)", 1, "line 2"),
            "x\n");
}

TEST_F(ClaimCommands, ExecReleasesABatchThatFailedOrWasNotAllRead) {
  const std::string dedup = "bloomery dedup f --lease-for 5min <five --exec ";
  shell_.expect_failure(dedup + "'cat; exit 9'", 1, "exited with 9");
  shell_.expect_failure(dedup + "'(cat; false) | cat'", 1, "exited with 1");
  for (const char* handler : {"true", "'head -1'", "'head -4'", "'read -r line'"})
    shell_.expect_failure(dedup + handler, 1, "before it had read all its lines");
  expect_all_handed_out_again();
}

TEST_F(ClaimCommands, ExecSaysWhenItsFilterIsLooseOrFull) {
  EXPECT_THAT(shell_.run("bloomery create loose; bloomery dedup loose --exec cat <five 2>&1"),
              testing::HasSubstr("up to 1% of new lines"));
  EXPECT_EQ(shell_.run("echo a | bloomery dedup f --exec cat 2>&1"), "a\n");
  shell_.expect_failure("bloomery dedup g --create --capacity 3 --no-grow --exec cat <five", 5,
                        "Make room first");
}

TEST_F(ClaimCommands, ExecGoesOnPastAHeldLineAndThenWaitsForIt) {
  shell_.run("bloomery claim f 2 3 --lease-for 5min >claimed");
  const Process dedup = shell_.start("exec bloomery dedup f --exec cat <five");
  ASSERT_TRUE(wait_until([&] { return dedup.out() == "1\n4\n5\n"; }));
  shell_.run("bloomery add f 2; bloomery release f 3 --lease $(head -1 claimed | cut -f2)");
  EXPECT_EQ(dedup.wait(), 0);
  EXPECT_EQ(dedup.out(), "1\n4\n5\n3\n");
}

// A machine that is too slow for one lease gets a longer one.
TEST_F(ClaimCommands, ExecKeepsItsLinesForLongerThanALease) {
  EXPECT_EQ(shell_.run(R"(for lease in 1 3 9; do
      bloomery dedup f --lease-for $lease --exec "cat >&2; sleep $lease.1; bloomery claim f 1 --lease-for 1" <five >out && break
      done; tail -1 out)"),
            "held\t1\n");
}

TEST_F(ClaimCommands, ExecStopsItsCommandAndReleasesAtASignal) {
  const Process& dedup = start_stuck("--lease-for 5min");
  dedup.signal(SIGTERM);
  EXPECT_EQ(dedup.wait(), 128 + SIGTERM);
  expect_all_handed_out_again();
}

TEST_F(ClaimCommands, TheCommandIsStoppedWhenDedupIsKilled) {
  start_stuck("--lease-for 1s", true).signal(SIGKILL);
  expect_all_handed_out_again();
}

TEST_F(ClaimCommands, TheCommandIsStoppedWhileTheRouterDoesNotRenew) {
  const Process& dedup = start_stuck("--lease-for 1s");
  serve_.freeze();
  shell_.run("flock lock true");
  serve_.thaw();
  EXPECT_EQ(dedup.wait(), 1);
  expect_all_handed_out_again();
}

TEST_F(ClaimCommands, PlainDedupAddsFewMoreLinesThanItsReaderTook) {
  // Neither the lines that were seen before, nor repeats, make it bolder.
  shell_.expect_failure(R"(seq 5000 | bloomery load f -; seq 20000 | sed p >list
      TMPDIR=. bloomery dedup f <list | for n in {1..100}; do read -r line; echo $line; done >handled)",
                        1, "Broken pipe");
  const int lost = std::stoi(shell_.run("cat bloomery-unwritten-* | wc -l"));
  EXPECT_LE(lost, 200);
  shell_.run("bloomery dedup f <list | cat handled bloomery-unwritten-* - | cmp - <(seq 5001 20000)");
}

}  // namespace
}  // namespace bloomery::test
