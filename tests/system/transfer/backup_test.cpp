// Each filter is in a backup and comes back from it, or the command fails and names it.

#include <fmt/format.h>

#include <array>
#include <vector>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class Backups : public testing::Test {
 protected:
  // Each holds its name as a key.
  Backups() { shell_.run("for f in a m z; do bloomery add $f $f --create --capacity 100 --seed 1; done"); }

  // Backs up into `b`, and runs `script` just before the first request that starts so.
  void back_up_around(const std::string& request, const std::string& script) {
    const auto meddle = [&, done = false](std::string_view bytes) mutable {
      if (bytes.starts_with(request) && !std::exchange(done, true)) shell_.run(script);
      return true;
    };
    const Relay relay{serve_.port(), {.request = meddle}};
    shell_.run("bloomery backup b --url " + relay.url());
  }

  // Which of the keys a, m and z each filter holds.
  std::string contents() const {
    return shell_.run(
        "for f in $(bloomery list); do echo $f: $(bloomery check $f a m z --only present); done");
  }

  void drop_all() const { shell_.run("for f in $(bloomery list); do bloomery drop $f; done"); }

  std::string restored() const {
    drop_all();
    shell_.run("bloomery restore b");
    return contents();
  }

  Serve serve_;
  Shell shell_{serve_.url()};
};

TEST_F(Backups, HoldAFilterThatIsRenamedBeforeItsTurn) {
  back_up_around("GET /v1/filters/m/export", "bloomery replace b --from z");
  EXPECT_EQ(restored(), "a: a\nb: z\nm: m\n");
}

TEST_F(Backups, HoldAFilterThatTakesTheNameOfOneThatIsSaved) {
  back_up_around("GET /v1/filters/m/export", "bloomery replace a --from z");
  EXPECT_EQ(restored(), "a: z\nm: m\n");
  EXPECT_EQ(shell_.run("ls b | wc -l"), "3\n");
}

TEST_F(Backups, HoldAFilterThatReplacesOneThatIsNotYetSaved) {
  back_up_around("GET /v1/filters/z/export", "bloomery replace z --from a; bloomery drop m");
  EXPECT_EQ(restored(), "m: m\nz: a\n");
}

TEST_F(Backups, NameAFilterThatNeverKeepsItsName) {
  const auto rename = [&, name = std::string{"z"}](std::string_view bytes) mutable {
    if (bytes.starts_with(fmt::format("GET /v1/filters/{}/export", name))) {
      shell_.run(fmt::format("bloomery replace {0}z --from {0}", name));
      name += 'z';
    }
    return true;
  };
  const Relay relay{serve_.port(), {.request = rename}};
  EXPECT_THAT(shell_.expect_failure("bloomery backup b --url " + relay.url(), 1, "renamed or replaced"),
              HasSubstr("Not saved: \"zz"));
}

TEST_F(Backups, GoOnPastAFilterThatCannotBeReadAndNameItAlsoInARestore) {
  const Relay relay{serve_.port(), {.request = [](std::string_view bytes) {
                      return !bytes.starts_with("GET /v1/filters/m/");
                    }}};
  EXPECT_THAT(shell_.expect_failure("bloomery backup b --url " + relay.url(), 1, "\"m\" is not saved"),
              HasSubstr("Not saved: \"m\"."));
  drop_all();
  shell_.expect_failure("bloomery restore b", 1, "\"m\" failed: the backup lacks it");
  EXPECT_EQ(contents(), "a: a\nz: z\n");
  EXPECT_EQ(shell_.run("head -1 b/manifest.jsonl"), "{\"bloomery_backup\":2}\n");
}

TEST_F(Backups, ThatLackNothingHaveTheVersionThatEveryReleaseRestores) {
  EXPECT_EQ(shell_.run("bloomery backup b >&2; head -1 b/manifest.jsonl"), "{\"bloomery_backup\":1}\n");
}

TEST_F(Backups, AreForTheirOwnerAlone) {
  EXPECT_EQ(shell_.run("umask 0; mkdir old; bloomery backup new/b/ >&2; bloomery backup old >&2; "
                       "stat -c %a new/b old; stat -c %a new/b/* | uniq"),
            "700\n700\n600\n");
}

TEST_F(Backups, AFilterPastItsExpiryIsRestoredOrLeftOutOnlyWhenTold) {
  shell_.run(R"(bloomery expire m 1h; bloomery backup b
                sed -i 's/"expires_at":"..../"expires_at":"2000/' b/manifest.jsonl)");
  drop_all();
  EXPECT_THAT(shell_.expect_failure("bloomery restore b", 1, "\"m\" was to expire at 2000"),
              HasSubstr("--expired"));
  shell_.run("bloomery restore b m --expired skip");
  EXPECT_EQ(contents(), "a: a\nz: z\n");
  EXPECT_THAT(shell_.run("bloomery restore b m --expired 7d; bloomery info m --json"),
              HasSubstr(R"("expires_at":"2)"));
  EXPECT_THAT(shell_.run("bloomery restore b m --expired never --overwrite; bloomery info m --json"),
              HasSubstr(R"("expires_at":null)"));
  EXPECT_EQ(contents(), "a: a\nm: m\nz: z\n");
  shell_.expect_failure("bloomery restore b typo", 4, "no filter \"typo\"");
}

TEST_F(Backups, ARestoreOntoANameInUseHasAWayToBothSetsOfKeys) {
  shell_.run(R"(bloomery backup b; bloomery drop a; bloomery drop m
                bloomery add a z --create --like z; bloomery add m z --create)");
  EXPECT_THAT(shell_.expect_failure("bloomery restore b a m", 3, "exists"),
              HasSubstr(R"(without the backup's keys: "a", "m". --merge)"));
  EXPECT_THAT(shell_.expect_failure("bloomery restore b a m --merge", 3, "\"a\" merged"),
              HasSubstr(R"(which are in "m.restored")"));
  EXPECT_EQ(contents(), "a: a z\nm: z\nm.restored: m\nz: z\n");
}

TEST_F(Backups, AnImportAndARestoreSayHowMuchTheyAgedARollingFilter) {
  shell_.run("bloomery add r k --create --type rolling --window 1d --capacity 100; bloomery backup b");
  const std::string import = "bloomery import copy b/*-r.bloomery --overwrite";
  ASSERT_TRUE(wait_until([&] { return shell_.run(import).find("Aged by ") != std::string::npos; }));
  EXPECT_THAT(shell_.run(import + " --no-aging --json"), HasSubstr(R"("aged_seconds":0)"));
  EXPECT_THAT(shell_.run("bloomery restore b r --overwrite 2>&1"), HasSubstr("\"r\" restored; aged by "));
}

// Each filter of a fixture holds the keys 1 to 300.
TEST(BackupFixtures, EveryVersionIsRestoredWithEveryKey) {
  for (const auto& fixture : std::filesystem::directory_iterator{BACKUPS}) {
    SCOPED_TRACE(fixture.path());
    const Serve serve;
    const Shell shell{serve.url()};
    std::vector<std::array<const char*, 3>> filters{{"bloom", "bloom", "scattered"},
                                                    {"counting", "counting", "counters"},
                                                    {"rolling", "rolling", "scattered"},
                                                    {"classic", "classic", "guava"}};
    if (fixture.path().filename() != "backup-1") {
      filters.insert(filters.end(), {{"set", "set", "hashes"},
                                     {"hashes", "counting", "hashes"},
                                     {"fingerprints", "counting", "fingerprints"}});
    }
    EXPECT_EQ(shell.run(fmt::format("bloomery restore '{}'", fixture.path().string())),
              fmt::format("Filters restored: {0} of {0}.\n", filters.size()));
    for (const auto& [name, type, layout] : filters) {
      EXPECT_THAT(shell.run(fmt::format("bloomery info eu/{} --json", name)),
                  HasSubstr(fmt::format(R"("type":"{}","layout":"{}")", type, layout)));
      shell.run(fmt::format("seq 600 | bloomery check eu/{} --only present | cmp - <(seq 300)", name));
    }
    EXPECT_THAT(shell.run("bloomery info eu/bloom --json"),
                HasSubstr(R"("expires_at":"2120-01-01T00:00:00.000Z")"));
  }
}

}  // namespace
}  // namespace bloomery::test
