// `bloomery migrate`, from a scripted source that serves dumps which RedisBloom made.

#include <nlohmann/json.hpp>
#include <set>

#include "router/http/json/timestamps.hpp"
#include "tests/cli/migrate/scripted_source.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/certificates.hpp"

namespace bloomery::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using State = ScriptedSource::State;
using Words = ScriptedSource::Words;

constexpr std::int64_t hour_ms = 3'600'000;

class Migrate : public testing::Test {
 protected:
  // All that it prints.
  std::string said(const std::string& script, int code) const {
    const Process process = shell.start(script);
    EXPECT_EQ(process.wait(), code) << script;
    return process.out() + process.err();
  }

  json migrate(int code, const std::string& flags = "") const {
    const Process process = shell.start("bloomery migrate --json redis://" + source.address() + flags);
    EXPECT_EQ(process.wait(), code) << flags;
    return json::parse(process.out());
  }

  // Those of key`first` to key`last` that get this answer.
  std::string keys_that_are(const char* answer, const std::string& name, int first, int last) const {
    return shell.run(
        fmt::format("seq -f key%.0f {} {} | bloomery check {} --only {}", first, last, name, answer));
  }

  json info(const std::string& name) const { return json::parse(shell.run("bloomery info --json " + name)); }

  std::chrono::milliseconds time_left(const std::string& name) const {
    return api::parse_timestamp(info(name).at("expires_at")).value() - boot_clock().unix_time();
  }

  // Puts `next` in the place of the filter "f" when the chunk after its first layer is asked for. Chunks are
  // short, so that the filter is streamed.
  void change_while_streamed(const StoredKey& first, const std::optional<StoredKey>& next) {
    source.change([&](State& state) {
      state.keys["f"] = first;
      state.chunk_bytes = 100;
      state.script = [next, asked = 0](State& now, const Words& words) mutable {
        if (words != Words{"BF.SCANDUMP", "f", "145"} || ++asked != 2) return "";
        now.keys.erase("f");
        if (next) now.keys["f"] = *next;
        return "";
      };
    });
  }

  Serve serve;
  Shell shell{serve.url()};
  ScriptedSource source;
};

TEST_F(Migrate, ACopyAnswersAsItsSourceDidAndExpiresNoSooner) {
  source.set("small", dump("900-keys", hour_ms));
  source.set("large", dump("large", 2 * hour_ms));
  source.set("lasting", dump("150-keys"));
  source.set("text", {.type = "string"});
  const Instant began = boot_clock().now();
  EXPECT_EQ(shell.run("bloomery migrate REDIS://" + source.address()),
            "Filters copied: 3. Merged: 0. Up to date already: 0. Keys of other types, passed over: 1.\n");
  for (const auto& [name, life] : {std::pair{"small", 1h}, {"large", 2h}}) {
    const auto left = time_left(name);
    EXPECT_GE(left, life - (boot_clock().now() - began));
    EXPECT_LT(left, life + 1min);
  }
  EXPECT_EQ(info("lasting").at("expires_at"), nullptr);
  EXPECT_EQ(keys_that_are("absent", "small", 1, 900), "");
  EXPECT_EQ(keys_that_are("present", "small", 901, 3000), read_file(DUMPS "900-keys.mistaken"));
  EXPECT_EQ(keys_that_are("absent", "large", 1, 150), "");
  EXPECT_EQ(info("small").at("count"), 893);
  EXPECT_EQ(shell.run("bloomery list"), "large\nlasting\nsmall\n");
}

TEST_F(Migrate, TakesEveryMatchOfManyPages) {
  source.change([one = dump("150-keys")](State& state) {
    for (int number = 0; number < 700; ++number) state.keys[fmt::format("seen:{}", number)] = one;
    state.keys["other"] = one;
    state.keys["cuckoo"] = {.type = "MBbloomCF"};
  });
  EXPECT_EQ(migrate(0, " --match 'seen:*'").at("copied"), 700);
  EXPECT_EQ(migrate(0, " --match 'seen:*' --merge").at("unchanged"), 700);
  EXPECT_EQ(shell.run("bloomery list | wc -l"), "700\n");

  // So many are compared through a bulk export, which must find what a look at each would.
  source.set("seen:10", dump("900-keys"));
  shell.run("bloomery expire seen:20 1h; bloomery drop seen:30 seen:40; bloomery add seen:50 mine");
  shell.run(
      "for name in seen:30 seen:31x; do bloomery add $name a --create --type rolling --window 1h; done");
  const json plain = migrate(1, " --match 'seen:*'");
  EXPECT_EQ(plain.at("behind").get<std::set<std::string>>(), (std::set<std::string>{"seen:10", "seen:20"}));
  EXPECT_EQ(plain.at("failed").at(0).at("name"), "seen:30");
  EXPECT_EQ(plain.at("copied"), 1);
  EXPECT_EQ(plain.at("unchanged"), 696);
  EXPECT_EQ(migrate(1, " --match 'seen:*' --merge").at("merged"), 2);
  EXPECT_EQ(keys_that_are("absent", "seen:10", 1, 900), "");
}

TEST_F(Migrate, NamesEachKeyThatItCannotTakeAndTakesTheRest) {
  StoredKey cut = dump("150-keys");
  cut.header.pop_back();
  source.set("cut", cut);
  source.set("cuckoo", {.type = "MBbloomCF"});
  source.set("valkey", {.type = "bloomfltr"});
  source.set("\x1b[2J\xff", dump("150-keys"));
  source.set("ordered", dump("150-keys"));
  source.set("good/\"é\"", dump("150-keys"));
  shell.run("bloomery add ordered mine --create");
  EXPECT_THAT(
      said("bloomery migrate --merge redis://" + source.address(), 1),
      AllOf(HasSubstr("Filters copied: 1."), HasSubstr("Not taken: 5."), HasSubstr("\"cut\": the header has"),
            HasSubstr("\"cuckoo\": it is a cuckoo filter"),
            HasSubstr("\"valkey\": it is a filter of valkey-bloom"), HasSubstr("the name is not UTF-8"),
            Not(HasSubstr("\x1b")),
            HasSubstr("\"ordered\": Bloomery has a filter of this name with the layout \"ordered\"")));
  EXPECT_EQ(migrate(1).at("failed").at(0).at("name_hex"), "1b5b324aff");
  EXPECT_EQ(shell.run("bloomery check ordered mine; bloomery list"), "present\tmine\ngood/\"é\"\nordered\n");
}

TEST_F(Migrate, ASecondRunOverwritesNothingAndSaysWhichFiltersAreBehind) {
  for (const char* name : {"grown", "same", "replaced"}) source.set(name, dump("150-keys"));
  source.set("renewed", dump("150-keys", hour_ms));
  source.set("large", dump("large"));
  migrate(0);
  shell.run("for name in grown same large; do bloomery add $name mine; done");
  EXPECT_EQ(migrate(0).at("unchanged"), 5);

  StoredKey large = dump("large");
  large.bits.back() |= '\x80';
  source.set("large", large);
  source.set("grown", dump("900-keys"));
  source.set("replaced", dump("200-other-keys"));
  source.set("renewed", dump("150-keys", 2 * hour_ms));
  const json outcome = migrate(3);
  EXPECT_EQ(outcome.at("behind").get<std::set<std::string>>(),
            (std::set<std::string>{"grown", "large", "renewed", "replaced"}));
  EXPECT_EQ(outcome.at("unchanged"), 1);
  EXPECT_EQ(shell.run("bloomery check grown mine"), "present\tmine\n");
  EXPECT_LT(time_left("renewed"), 90min);
}

TEST_F(Migrate, AMergeKeepsTheKeysOfBothSidesAndTheLaterExpiry) {
  source.set("grown", dump("150-keys", hour_ms));
  source.set("shortened", dump("150-keys", 3 * hour_ms));
  source.set("persisted", dump("150-keys", hour_ms));
  migrate(0);
  shell.run("bloomery template set new --layout redisbloom --capacity 200");
  shell.run("for name in grown new new-large; do seq -f key%.0f 7001 7300 | bloomery add $name; done");
  source.set("grown", dump("900-keys", 2 * hour_ms));
  source.set("shortened", dump("150-keys", hour_ms));
  source.set("persisted", dump("150-keys"));
  source.set("new", dump("900-keys"));
  source.set("new-large", dump("large"));
  source.set("late", dump("150-keys"));

  const json outcome = migrate(0, " --merge");
  EXPECT_EQ(outcome.at("merged"), 4);
  EXPECT_EQ(outcome.at("copied"), 1);
  for (const auto& [name, last] : {std::pair{"grown", 900}, {"new", 900}, {"new-large", 150}})
    EXPECT_EQ(keys_that_are("absent", name, 1, last) + keys_that_are("absent", name, 7001, 7300), "") << name;
  EXPECT_GT(time_left("grown"), 90min);
  EXPECT_GT(time_left("shortened"), 150min);
  EXPECT_EQ(info("persisted").at("expires_at"), nullptr);
  EXPECT_EQ(shell.run("bloomery list"), "grown\nlate\nnew\nnew-large\npersisted\nshortened\n");
  source.set("grown", dump("900-keys", hour_ms));
  EXPECT_EQ(migrate(0).at("unchanged"), 6);
}

TEST_F(Migrate, AFilterThatGrowsWhileItIsReadKeepsItsKeysItsNewLayersAndItsCount) {
  change_while_streamed(dump("150-keys"), dump("900-keys"));
  EXPECT_EQ(migrate(3).at("grew"), json{"f"});
  EXPECT_EQ(keys_that_are("absent", "f", 1, 900), "");
  EXPECT_EQ(info("f").at("count"), 893);
}

TEST_F(Migrate, ACopyCountsTheKeysThatCameWhileItsLastLayerWasRead) {
  constexpr std::size_t second_layers_count = 20 + 53 + 16;
  StoredKey earlier = dump("150-keys");
  for (const std::size_t count : {std::size_t{0}, second_layers_count})
    earlier.header[count] = static_cast<char>(earlier.header[count] - 30);
  source.set("control", dump("150-keys"));
  change_while_streamed(earlier, dump("150-keys"));
  EXPECT_EQ(migrate(3).at("grew"), json{"f"});
  EXPECT_EQ(info("f").at("count"), info("control").at("count"));
}

TEST_F(Migrate, ASmallFilterThatGrowsWithinAPipelineIsReadAgain) {
  source.change([](State& state) {
    state.keys["f"] = dump("150-keys");
    state.script = [](State& now, const Words& words) {
      if (words == Words{"BF.SCANDUMP", "f", "145"}) now.keys["f"] = dump("900-keys");
      return "";
    };
  });
  migrate(0);
  EXPECT_EQ(keys_that_are("absent", "f", 1, 900), "");
}

TEST_F(Migrate, AFilterThatIsReplacedByOneOfItsSizeWhileItIsReadIsReadAgain) {
  change_while_streamed(dump("150-keys"), dump("200-other-keys"));
  EXPECT_EQ(migrate(0).at("copied"), 1);
  EXPECT_EQ(keys_that_are("absent", "f", 5001, 5200), "");
}

TEST_F(Migrate, AFilterThatIsDeletedWhileItIsReadLeavesNothing) {
  change_while_streamed(dump("150-keys"), std::nullopt);
  EXPECT_EQ(migrate(0).at("gone"), 1);
  EXPECT_EQ(shell.run("bloomery list"), "");
}

TEST_F(Migrate, LogsInAndNeverPrintsThePassword) {
  source.set("f", dump("150-keys"));
  source.change([](State& state) { state.login = {"ann", "s3cret@/%"}; });
  const std::string at = source.address();
  shell.run("bloomery migrate redis://ann:s3cret@/%25@" + at);
  shell.run("BLOOMERY_SOURCE_USER=ann BLOOMERY_SOURCE_PASSWORD=s3cret@/% bloomery migrate redis://" + at);
  shell.run("BLOOMERY_SOURCE_PASSWORD=s3cret@/% bloomery migrate redis://ann@" + at);
  EXPECT_THAT(said("bloomery migrate redis://" + at, 1), HasSubstr("asks for a password"));
  EXPECT_THAT(said("bloomery migrate redis://:s3cret@" + at, 1),
              AllOf(HasSubstr("does not accept"), Not(HasSubstr("s3cret"))));
  for (const std::string& words :
       {"redis://:s3cret%@" + at, "http://:s3cret@" + at, "redis://:s3cret@" + at + "/x",
        "redis://ann:s3cret" + at, at + " redis://:s3cret@" + at})
    EXPECT_THAT(said("bloomery migrate " + words, 2), Not(HasSubstr("s3cret")));
}

TEST_F(Migrate, TellsOfFiltersInOtherDatabasesUnlessOneIsNamed) {
  source.change([](State& state) {
    state.keys["zero"] = state.databases[3]["three"] = dump("150-keys");
    state.databases[1]["text"] = {.type = "string"};
  });
  EXPECT_THAT(migrate(1).at("gaps").dump(), HasSubstr("these have filters too: 3."));
  EXPECT_EQ(migrate(0, "/0").at("unchanged"), 1);
  EXPECT_EQ(migrate(0, "/3").at("copied"), 1);
  EXPECT_THAT(said("bloomery migrate redis://" + source.address() + "/9", 1), HasSubstr("out of range"));
  EXPECT_EQ(shell.run("bloomery list"), "three\nzero\n");
}

TEST_F(Migrate, ReadsEveryPrimaryOfAClusterAndTellsOfKeysThatMayHaveMoved) {
  ScriptedSource second;
  const std::string slots = fmt::format(
      "*2\r\n*3\r\n:0\r\n:99\r\n*2\r\n$0\r\n\r\n:{}\r\n*3\r\n:100\r\n:16383\r\n*2\r\n$9\r\n127.0.0.1\r\n:{}"
      "\r\n",
      source.port(), second.port());
  const auto join = [&slots](ScriptedSource& node, const std::string& own, const std::string& name) {
    node.change([&](State& state) {
      state.cluster_slots = slots;
      state.own_slots = own;
      state.keys[name] = dump("150-keys");
      state.script = {};
    });
  };
  join(source, "0-98 99", "a");
  join(second, "100-16383", "b");
  EXPECT_EQ(migrate(0).at("copied"), 2);

  join(second, "100-16383 [100->-a]", "b");
  EXPECT_THAT(migrate(1).at("gaps").dump(), HasSubstr("Slots were moving"));
  join(second, "101-16383", "b");
  EXPECT_THAT(migrate(1).at("gaps").dump(), HasSubstr("only 16383 of the 16384 slots"));

  join(second, "100-16383", "b");
  second.change([](State& state) {
    state.script = [](State& now, const Words& words) {
      if (words[0] == "SCAN") now.own_slots = "101-16383";
      return words[0] == "BF.SCANDUMP" ? "-MOVED 100 127.0.0.1:1\r\n" : "";
    };
  });
  const json outcome = migrate(1);
  EXPECT_THAT(outcome.at("gaps").dump(), HasSubstr("Slots were moving"));
  EXPECT_THAT(outcome.at("failed").dump(), HasSubstr("it has moved to another node"));
}

TEST_F(Migrate, AClusterThatHidesItsSlotsAndARunThatFindsNothingAreNoSuccess) {
  const std::string command = "bloomery migrate redis://" + source.address();
  source.set("f", dump("150-keys"));
  EXPECT_THAT(said(command + " --match 'g*'", 4), HasSubstr("No filter was found"));
  source.change([](State& state) {
    state.script = [](State&, const Words& words) {
      if (words[0] == "HELLO") return "*2\r\n$4\r\nmode\r\n$7\r\ncluster\r\n";
      return words[0] == "CLUSTER" ? "-ERR unknown command 'CLUSTER'\r\n" : "";
    };
  });
  EXPECT_THAT(said(command, 1), HasSubstr("CLUSTER SLOTS"));
}

TEST_F(Migrate, ASourceThatBreaksOffIsNoSuccess) {
  source.set("f", dump("large"));
  source.change([](State& state) {
    state.script = [](State&, const Words& words) {
      return words == Words{"BF.SCANDUMP", "f", "1"} ? "?\r\n" : "";
    };
  });
  EXPECT_THAT(migrate(1).at("failed").dump(), HasSubstr("does not answer as Redis does"));
  EXPECT_EQ(shell.run("bloomery list"), "");
}

TEST_F(Migrate, CopiesFromAnotherBloomeryWhoseCertificateItTrusts) {
  const FreePort port;
  Args args = authority().server_args();
  args.insert(args.end(), {"--resp-listen", port.address(), "--token", "s3cret"});
  const Serve other{args};
  shell.run(
      fmt::format("seq -f key%.0f 900 | bloomery add f --create --layout redisbloom --capacity 1e6 "
                  "--url {} --token s3cret --ca-file {}",
                  other.url(), authority().file().string()));
  const std::string command = "bloomery migrate rediss://:s3cret@" + port.address();
  EXPECT_THAT(said(command, 1), HasSubstr("cannot speak TLS"));
  EXPECT_THAT(said(command + " --source-ca-file " + authority().file().string(), 0),
              HasSubstr("Filters copied: 1."));
  EXPECT_EQ(keys_that_are("absent", "f", 1, 900), "");
}

}  // namespace
}  // namespace bloomery::test
