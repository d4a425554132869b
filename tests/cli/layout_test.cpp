// Sets, and the layouts of a counting filter, as a user of the command line meets them.

#include <fmt/format.h>

#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class Layouts : public testing::Test {
 protected:
  // As "TYPE LAYOUT".
  [[nodiscard]] std::string kind_of(const std::string& name) const {
    return shell_.run(fmt::format("bloomery info {} | awk '/^(type|layout) / {{print $2}}' | xargs", name));
  }

  Serve serve_;
  Shell shell_{serve_.url()};
};

TEST_F(Layouts, EachTypeHasADefaultAndNamesItsOthers) {
  shell_.run(R"(bloomery create s --type set; bloomery create c --type counting; bloomery create b
                bloomery create f --layout Fingerprints --type counting; bloomery create copy --like f)");
  EXPECT_EQ(kind_of("s") + kind_of("c") + kind_of("b") + kind_of("copy"),
            "set hashes\ncounting hashes\nbloom ordered\ncounting fingerprints\n");
  EXPECT_THAT(shell_.run("bloomery list --prefix f --json"), HasSubstr(R"("layout":"fingerprints")"));
  EXPECT_THAT(shell_.run("bloomery plan --type counting --json"), HasSubstr(R"("layout":"hashes")"));

  shell_.expect_failure("bloomery create x --type counting --layout guava", 1,
                        "use hashes, fingerprints or counters for a counting filter");
  shell_.expect_failure("bloomery plan --type set --layout counters", 1, "use hashes for a set filter");
  shell_.expect_failure("bloomery create x --like f --layout fingerprints", 1, "leave layout out");
  shell_.expect_failure("bloomery merge c --from f", 1,
                        "layout differs: hashes in the target and fingerprints");
  shell_.expect_failure("bloomery add y a b c --create --type set --no-grow --capacity 2", 5,
                        "grow is false; remove keys");
  shell_.expect_failure(
      "bloomery add x a b c --create --type counting --layout fingerprints --capacity 2 --seed 1", 5,
      "a counting filter with the layout fingerprints cannot grow");
}

TEST(Partitions, AreListedAsTheySplitAndEachSplitIsCounted) {
  const Serve serve{{"--split-at=256KiB"}};
  const Shell shell{serve.url()};
  shell.run(R"(seq 100000 | bloomery load s - --create --type set
               seq 10 | bloomery load old - --create --layout scattered --capacity 1e6)");
  // It has 700 KiB, so four partitions, or more where a half has set room aside for the adds during its
  // split.
  const std::string rows = "bloomery partitions s | tail -n +2";
  ASSERT_TRUE(wait_until([&] {
    const std::string splits = shell.run(rows + " | awk '$2 <= 262144 {n++} END {if (n == NR) print n - 1}'");
    return !splits.empty() && testing::Value(serve.client().get("/metrics").body,
                                             HasSubstr("bloomery_splits_total{outcome=\"done\"} " + splits));
  }));
  EXPECT_EQ(shell.run(R"(bloomery partitions s | awk 'NR == 1 {print $1, $2, $3, $4}
                                                      NR > 1 {keys += $3} END {print (NR > 4), keys, $4}')"),
            "SHARD BYTES COUNT LEADER\n1 100000 local\n");
  EXPECT_THAT(shell.run("bloomery info s --json"), HasSubstr(R"("partitions":1,)"));
  EXPECT_THAT(shell.run("bloomery partitions old --json"),
              testing::MatchesRegex(
                  R"(."partitions":.."shard":[0-9]+,"leader":"local","bytes":[0-9]+,"count":10...\s)"));
  shell.expect_failure("bloomery partitions missing", 4, "there is no filter");
}

TEST_F(Layouts, SettingsThatNameNoLayoutMatchAFilterOfAny) {
  for (const std::string layout : {"hashes", "fingerprints", "counters"}) {
    shell_.run(fmt::format(R"(bloomery create {0} --type counting --layout {0}
                              bloomery create {0} --type counting
                              bloomery add {0} k --create --type counting --capacity 10)",
                           layout));
  }
  shell_.expect_failure("bloomery create counters --type counting --capacity 10", 3, "capacity is 100000");
  shell_.expect_failure("bloomery create counters --type counting --partitions 2", 3, "partitions is 1");
  shell_.expect_failure("bloomery create hashes --type counting --no-grow", 3, "grow is true");
  for (const char* command :
       {"create counters --type counting --layout hashes", "create counters --like hashes",
        "add counters k --create --type counting --layout hashes", "add counters k --create --like hashes"}) {
    shell_.expect_failure(fmt::format("bloomery {}", command), 3, "its layout is counters, not hashes");
  }
}

TEST_F(Layouts, WholeHashesAreAsStrongAsAnyRateAndNoOtherLayoutIs) {
  shell_.run(R"(bloomery create h --type counting; bloomery create f --type counting --layout fingerprints
                bloomery create fixed --type set --no-grow --capacity 10
                bloomery add h k --create --type counting --error-rate 1e-9)");
  shell_.expect_failure("bloomery add f k --create --type counting --error-rate 1e-9", 3, "error_rate");
  shell_.expect_failure("bloomery add f k --create --type counting --capacity 1e6", 3, "fixed capacity");
  shell_.expect_failure("echo k | bloomery dedup fixed --create", 3, "fixed capacity");
  shell_.expect_failure("bloomery add h k --create --type set", 3, "its type is counting, not set");
}

TEST_F(Layouts, DedupMakesASetFromWhichALineCanBeRemoved) {
  EXPECT_EQ(shell_.run(R"(printf 'a\nb\na\n' | bloomery dedup d --create; bloomery remove d a a
                          printf 'a\nb\n' | bloomery dedup d --create)"),
            "a\nb\nremoved\ta\nabsent\ta\na\n");
  EXPECT_EQ(kind_of("d"), "set hashes\n");
  EXPECT_EQ(shell_.run("bloomery create s --type set >&2; echo a | bloomery dedup s --create"), "a\n");
  shell_.expect_failure("echo a | bloomery dedup x --create --layout counters", 1,
                        "use hashes for a set filter");
}

TEST_F(Layouts, DedupKeepsToABloomFilterThatExistsOrIsAskedFor) {
  shell_.run(
      R"(echo a | bloomery dedup old --create --type bloom; echo a | bloomery dedup small --create --error-rate 1%
                echo a | bloomery dedup copy --create --like old)");
  EXPECT_EQ(shell_.run(R"(printf 'a\nb\n' | bloomery dedup old --create)"), "b\n");
  for (const char* name : {"old", "small", "copy"}) EXPECT_EQ(kind_of(name), "bloom ordered\n") << name;
}

TEST_F(Layouts, EachTableIsLoadedMergedBackedUpAndReadWithNoServer) {
  for (const char* kind : {"set", "counting", "counting --layout fingerprints"}) {
    SCOPED_TRACE(kind);
    shell_.run(fmt::format(R"(
      seq 2000 | bloomery load a - --create --type {} --capacity 5000 --error-rate 1e-9 --partitions 3
      seq 2001 3000 | bloomery load b - --create --like a
      bloomery merge a --from b; bloomery drop b; seq 1000 | bloomery remove a
      bloomery info a --json | cut -d, -f3-10 >settings
      bloomery backup saved; bloomery drop a; bloomery restore saved
      bloomery info a --json | cut -d, -f3-10 | cmp - settings
      seq 4000 | bloomery check a --only present | cmp - <(seq 1001 3000)
      seq 4000 | bloomery check --file saved/*.bloomery --only present | cmp - <(seq 1001 3000)
      bloomery restore saved --merge
      seq 4000 | bloomery check a --only present | cmp - <(seq 1001 3000)
      bloomery drop a; rm -r saved)",
                           kind));
  }
}

}  // namespace
}  // namespace bloomery::test
