// `bloomery load` sends hashes where it can, and its user cannot tell.

#include <fmt/format.h>

#include <atomic>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

class HashedLoads : public testing::Test {
 protected:
  HashedLoads() { shell_.run("seq 100000 >list; bloomery create f --type counting --partitions 3"); }

  // The list is three batches. Runs `script` just before the second reaches the server.
  Relay::Hooks before_second_batch(const std::string& script) {
    return {.request = [this, script](std::string_view bytes) {
      if (bytes.find("vnd.bloomery.hashes") != bytes.npos && ++hashed_ == 2) shell_.run(script);
      return true;
    }};
  }
  static std::string load_through(const Relay& relay) {
    return "bloomery load f list --connections 1 --url " + relay.url();
  }
  void expect_each_key_once() const {
    EXPECT_EQ(shell_.run("sed -n '1~97p' list | bloomery count f | cut -f1 | sort -u"), "1\n");
  }

  static constexpr const char* all_new = "Loaded \"f\". Keys: 100000. New: 100000.\n";
  Serve serve_{{"--threads", "2"}};
  Shell shell_{serve_.url()};
  std::atomic<int> hashed_ = 0;
};

TEST_F(HashedLoads, SendNoKeyAndHashWhatEncodedKeysStandFor) {
  const Relay relay{serve_.port(), {.request = [](std::string_view bytes) {
                      EXPECT_EQ(bytes.find("keys"), bytes.npos);
                      return true;
                    }}};
  for (const char* type : {"bloom", "classic"}) {
    EXPECT_EQ(shell_.run(fmt::format(R"(printf '6869\n6869\n' | bloomery load {0} - --create --type {0} \
                                          --encoding hex --connections 1 --url {1}; bloomery check {0} hi)",
                                     type, relay.url())),
              fmt::format("Loaded \"{}\". Keys: 2. New: 1.\npresent\thi\n", type));
  }
}

TEST_F(HashedLoads, GoOnWithKeysWhenARebuildBegins) {
  const Relay relay{serve_.port(), before_second_batch(R"(
      mkfifo source; (bloomery rebuild f --settle 0 --exec 'touch begun; cat source'; touch over) >log 2>&1 &
      until [ -e begun ]; do sleep 0.01; done)")};
  EXPECT_EQ(shell_.run(load_through(relay)), all_new);
  expect_each_key_once();
  shell_.run("echo 1 >source; until [ -e over ]; do sleep 0.01; done; grep Rebuilt log");
  EXPECT_EQ(shell_.run("bloomery count f 1 2 50000 100000 | cut -f1 | xargs"), "1 0 1 1\n");
}

TEST_F(HashedLoads, GoOnWithTheSuccessorAfterACommit) {
  const Relay relay{serve_.port(), before_second_batch("bloomery rebuild f --settle 0 --exec "
                                                       "'bloomery check f --only present <list'")};
  EXPECT_EQ(shell_.run(load_through(relay)), all_new);
  expect_each_key_once();
}

TEST_F(HashedLoads, StopAtAReplace) {
  const Relay relay{serve_.port(),
                    before_second_batch("bloomery create g; bloomery replace f --from g --allow-shrink")};
  const Process load = shell_.start(load_through(relay));
  EXPECT_NE(load.wait(), 0);
  EXPECT_THAT(load.err(), testing::HasSubstr("dropped or replaced"));
  EXPECT_THAT(shell_.run("bloomery info f"), testing::ContainsRegex("count +0\n"));
}

}  // namespace
}  // namespace bloomery::test
