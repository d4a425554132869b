// Ordinary slips and mishaps at the command line must lose no key, no line and no file.

#include <atomic>
#include <csignal>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class ClientSafety : public testing::Test {
 protected:
  Serve serve_;
  Shell shell_{serve_.url()};
};

TEST_F(ClientSafety, ACapitalMIsRefusedAsAmbiguous) {
  for (const char* command : {"create f --ttl 6M", "create f --type rolling --window 6M", "expire f 6M"})
    shell_.expect_failure(std::string{"bloomery "} + command, 2, "ambiguous");
  shell_.run("bloomery create f --ttl 6m; bloomery expire f 6MIN");
}

TEST_F(ClientSafety, AWordOrPathThatEndsWithinACharacterIsQuotedInTheError) {
  const std::pair<const char*, int> cases[]{{"serve ", 2},
                                            {"serve --threads ", 2},
                                            {"create ", 2},
                                            {"list --url ", 2},
                                            {"list --token-file ", 2},
                                            {"repair --data ", 1},
                                            {"import f ", 1},
                                            {"load f ", 1},
                                            {"restore ", 1},
                                            {"check k --file ", 1}};
  for (const auto& [command, code] : cases)
    shell_.expect_failure(fmt::format("bloomery {}'a\xe2\x82'", command), code, R"("a\xe2\x82")");
  shell_.expect_failure("bloomery import f 'é\"'", 1, R"("é\"")");
}

TEST_F(ClientSafety, AForgottenVariableNeitherShapesNorMakesNorReplacesAFilter) {
  const std::string made =
      shell_.run("BLOOMERY_TTL=1h BLOOMERY_ERROR_RATE=0.5 bloomery create f --json 2>&1");
  EXPECT_THAT(made, HasSubstr(R"("error_rate":0.01,)"));
  EXPECT_THAT(made, HasSubstr(R"("expires_at":null)"));
  EXPECT_THAT(made, HasSubstr("BLOOMERY_TTL is ignored"));
  shell_.expect_failure("BLOOMERY_CREATE=1 bloomery add typo a", 4, "typo");
  shell_.expect_failure("BLOOMERY_FROM=f bloomery replace g", 2, "needs --from");
}

TEST_F(ClientSafety, AnExportIsPrivateAndReplacesAFileOnlyWhenTold) {
  shell_.run("bloomery create f; echo precious >file");
  shell_.expect_failure("BLOOMERY_OVERWRITE=1 bloomery export f file", 1, "--overwrite replaces it");
  EXPECT_EQ(shell_.run("cat *"), "precious\n");
  EXPECT_EQ(
      shell_.run(
          "umask 0; bloomery export f file --overwrite >&2; stat -c %a *; bloomery check --file file a"),
      "600\nabsent\ta\n");
}

TEST_F(ClientSafety, WhatAKilledExportLeftBlocksNoneWithTheSameProcessId) {
  shell_.run("bloomery create f; touch file.$$.partial; exec bloomery export f file");
}

TEST_F(ClientSafety, ADashAfterTwoDashesIsAKeyAndLinesOfJsonAreKeys) {
  EXPECT_EQ(shell_.run("echo a | bloomery add f --create -- -; echo a | bloomery check f -- -; "
                       "echo a | bloomery check f -"),
            "added\t-\npresent\t-\nabsent\ta\n");
  EXPECT_EQ(shell_.run(R"(printf '[1,2]\n[3]\n' | bloomery add f; echo '[4]' | bloomery dedup f)"),
            "added\t[1,2]\nadded\t[3]\n[4]\n");
  shell_.expect_failure("echo '[5]' | bloomery load f -", 1, "is JSON");
  EXPECT_EQ(shell_.run("bloomery check f '[5]'"), "absent\t[5]\n");
}

TEST_F(ClientSafety, ACrWithinOneOfSeveralLinesIsPartOfItsKey) {
  EXPECT_EQ(shell_.run(R"(printf 'a\rb\nc\n' | bloomery add f --create; bloomery check f $'a\rb' a)"),
            "added\ta\rb\nadded\tc\npresent\ta\rb\nabsent\ta\n");
  EXPECT_EQ(shell_.run(R"(printf 'get\n1\r2\r3\n' | bloomery dedup f)"), "get\n1\r2\r3\n");
  shell_.expect_failure(R"(printf '4\r5\r6\n' | bloomery dedup f)", 1, "CR alone");
}

TEST_F(ClientSafety, NoConnectionTakesThePlaceOfAClosedStream) {
  shell_.expect_failure("seq 3 | TMPDIR=. bloomery dedup f --create >&-", 1, "cannot write the output");
  EXPECT_EQ(shell_.run("cat *"), "1\n2\n3\n");
  shell_.expect_failure("bloomery load f - <&-", 1, "cannot read");
}

TEST_F(ClientSafety, DedupWithNoSettingsDropsNoLine) {
  EXPECT_EQ(shell_.run("seq 200000 | bloomery dedup f --create --seed 1 | wc -l"), "200000\n");
}

TEST_F(ClientSafety, CreateTakesAStrongerFilterAndRefusesAWeakerOne) {
  shell_.run(
      "bloomery create loose; bloomery create brief --ttl 1h; bloomery create tight --error-rate 1e-6");
  EXPECT_EQ(shell_.expect_failure("echo a | bloomery dedup loose --create", 3, "error_rate"), "");
  shell_.expect_failure("bloomery add loose a --create --type counting", 3, "type");
  shell_.expect_failure("bloomery add brief a --create", 3, "expiry");
  EXPECT_EQ(shell_.run("bloomery check loose a; bloomery add tight a --create"), "absent\ta\nadded\ta\n");
}

TEST_F(ClientSafety, DedupKeepsTheLinesThatItsOutputDoesNotTake) {
  shell_.expect_failure("seq 3 | TMPDIR=$PWD bloomery dedup f --create >/dev/full", 1,
                        shell_.folder().filename().string() + "/bloomery-unwritten-");
  EXPECT_EQ(shell_.run("stat -c %a *; cat *; rm *"), "600\n1\n2\n3\n");

  // The output ends within the line 103, at 1024 bytes.
  shell_.expect_failure("seq -f %09g 150 >list; ulimit -f 1; TMPDIR=. bloomery dedup f <list >out", 1,
                        "ends in a part of the first");
  shell_.run("(head -102 out; cat bloomery-*) | cmp - list; rm *");

  shell_.expect_failure("exec 3> >(true); wait $!; echo a | TMPDIR=. bloomery dedup f >&3", 1, "Broken pipe");
  EXPECT_EQ(shell_.run("cat *"), "a\n");
}

TEST_F(ClientSafety, DedupKeepsTheLinesWhoseAnswersNeverCame) {
  const Relay deaf{serve_.port(),
                   {.reply = [](std::string_view bytes) { return bytes.find("added") == bytes.npos; }}};
  const Shell shell{deaf.url()};
  shell.expect_failure("seq 2 | TMPDIR=. bloomery dedup f --create --retry-for 1ms", 1,
                       "may have been added");
  EXPECT_EQ(shell.run("cat *"), "1\n2\n");
}

TEST_F(ClientSafety, ADedupThatIsToldToStopFirstPrintsWhatItAdded) {
  std::atomic<const Process*> victim = nullptr;
  const auto stop_it = [&](std::string_view bytes) {
    if (bytes.find("added") != bytes.npos && wait_until([&] { return victim != nullptr; }))
      victim.load()->signal(SIGTERM);
    return true;
  };
  const Relay relay{serve_.port(), {.reply = stop_it}};
  const Shell shell{relay.url()};
  const Process dedup = shell.start("echo a >list; exec bloomery dedup f --create <list");
  victim = &dedup;
  EXPECT_EQ(dedup.wait(), 128 + SIGTERM);
  EXPECT_EQ(dedup.out(), "a\n");
}

TEST_F(ClientSafety, ACommandFailsWhenItsFilterIsMadeAgainUnderIt) {
  // Runs `command` on two lines, between which the filter is made again.
  const auto script = [](const std::string& command) {
    return R"(bloomery drop f --if-exists >&2; bloomery create f --type counting >&2; rm -f in out; mkfifo in out
              bloomery )" +
           command + R"( <in >out & exec 3>in 4<out
              echo a >&3; read -r <&4; bloomery drop f >&2; bloomery add f b --create --type counting >&2
              echo b >&3; exec 3>&-; cat <&4; wait $!)";
  };
  for (const char* command : {"add f", "check f", "remove f", "dedup f"}) {
    EXPECT_EQ(shell_.expect_failure(script(command), 1, "dropped or replaced while"), "");
    EXPECT_EQ(shell_.run("bloomery check f b"), "present\tb\n");
  }
  EXPECT_EQ(shell_.run(script("check f --follow")), "present\tb\n");

  EXPECT_EQ(shell_.expect_failure(R"(bloomery load g - --create <in & exec 3>in; echo a >&3
                                     until bloomery check g a | grep present >&2; do :; done
                                     bloomery drop g >&2; bloomery create g >&2; echo b >&3; exec 3>&-; wait $!)",
                                  1, "dropped or replaced while"),
            "");
}

}  // namespace
}  // namespace bloomery::test
