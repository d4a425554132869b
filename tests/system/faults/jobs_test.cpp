// The jobs of docs/recipes.md that could lose keys, with a router and a leader killed midway. Files stand for
// the passing of time: a command waits at a gate until the test opens it. BLOOMERY_FULL_SIZE=1 runs them at
// twenty times the size.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/cli/shell.hpp"
#include "tests/support/files.hpp"
#include "tests/system/faults/workload.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

std::size_t scaled(std::size_t full) {
  return std::getenv("BLOOMERY_FULL_SIZE") != nullptr ? full : full / 20;
}

std::string gate(std::string_view name) {
  return fmt::format("touch at-{0}; until [ -e {0} ]; do sleep 0.02; done", name);
}

// Calls `step` with 0, 1, 2 and so on until it is destroyed. A step that gives false is tried again, through
// the other router.
class Traffic {
 public:
  Traffic(Cluster& cluster, const std::function<bool(HttpClient&, std::size_t)>& step)
      : routers_{cluster.router(0).client(), cluster.router(1).client()},
        thread_([this, step](const std::stop_token& stop) {
          for (std::size_t turn = 0; !stop.stop_requested(); ++turn, std::this_thread::sleep_for(5ms)) {
            if (step(routers_.at(turn % 2), done_)) ++done_;
          }
        }) {}

  [[nodiscard]] std::size_t done() const { return done_; }

  // Until a step has been made that began after this call.
  void wait_for_progress() const {
    const std::size_t before = done_;
    EXPECT_TRUE(wait_until([&] { return done_ >= before + 2; }));
  }

 private:
  std::array<HttpClient, 2> routers_;
  std::atomic<std::size_t> done_ = 0;
  std::jthread thread_;
};

class Jobs : public testing::Test {
 protected:
  [[nodiscard]] bool reaches(const std::string& name) const {
    return wait_until([&] { return std::filesystem::exists(shell_.folder() / ("at-" + name)); });
  }

  void open(const std::string& name) const { write_file(shell_.folder() / name, ""); }

  void kill_leader_of(const std::string& filter) {
    const HttpReply reply = cluster_.router(1).client().get("/v1/filters/" + filter + "/partitions");
    const std::string leader = nlohmann::json::parse(reply.body).at("partitions").at(0).at("leader");
    std::ranges::find(cluster_.nodes(), leader, &ClusterNode::name)->kill();
  }

  // The command's router is back only when the command has missed it.
  void open_with_no_router(const std::string& name, const Process& command) {
    cluster_.router(0).kill();
    open(name);
    EXPECT_TRUE(wait_until([&] { return command.err().find("trying again") != std::string::npos; }));
    cluster_.router(0).restart();
  }

  [[nodiscard]] std::string count_absent(const std::string& filter, const std::string& list) const {
    return shell_.run(fmt::format("{} | bloomery check {} --only absent | wc -l", list, filter));
  }

  Cluster cluster_{patient()};
  Shell shell_{cluster_.router(0).url()};
};

TEST_F(Jobs, ARebuildKeepsEveryNameThatSignsUpMeanwhile) {
  const std::size_t rows = scaled(356'000);
  shell_.run(fmt::format(
      R"(seq -f user-%.0f {} >table; bloomery add usernames deleted --create --type set --partitions 8
                            bloomery load usernames table)",
      rows));
  std::deque<Traffic> writers;
  for (int writer = 0; writer < 8; ++writer) {
    writers.emplace_back(cluster_, [prefix = fmt::format("w{}", writer)](HttpClient& http, std::size_t next) {
      if (next > 0) {
        const HttpReply former = http.post("/v1/filters/usernames/check", keys(prefix, next - 1, 1));
        EXPECT_TRUE(former.status != 200 || trues(former) == 1) << prefix << '-' << next - 1;
      }
      return http.post("/v1/filters/usernames/add", keys(prefix, next, 1)).status == 200;
    });
  }
  // Every name whose add has been acknowledged, once each writer has finished the one in hand.
  const auto save_signups = [&](const std::string& file) {
    std::string names;
    for (std::size_t writer = 0; writer < writers.size(); ++writer) {
      writers[writer].wait_for_progress();
      for (std::size_t name = writers[writer].done(); name-- > 0;)
        names += fmt::format("w{}-{}\n", writer, name);
    }
    write_file(shell_.folder() / file, names);
    return std::ranges::count(names, '\n');
  };

  const Process rebuild = shell_.start(
      fmt::format("exec bloomery rebuild usernames --settle 0 --exec '{}; cat table; {}; cat snapshot'",
                  gate("settled"), gate("half")));
  ASSERT_TRUE(reaches("settled"));
  const auto in_snapshot = save_signups("snapshot");
  open("settled");
  ASSERT_TRUE(reaches("half"));
  kill_leader_of("usernames");
  save_signups("signups");
  open_with_no_router("half", rebuild);
  ASSERT_EQ(rebuild.wait(), 0);
  const auto in_all = save_signups("signups");
  writers.clear();

  EXPECT_EQ(count_absent("usernames", "cat table signups"), "0\n");
  EXPECT_EQ(count_absent("usernames", "echo deleted"), "1\n");
  fmt::print("rows: {}, signups: {}, of which after the snapshot: {}\n", rows, in_all, in_all - in_snapshot);
}

TEST_F(Jobs, AFirstBuildCallsNoRowAbsent) {
  const std::size_t rows = scaled(356'000);
  std::atomic<std::size_t> refused = 0;
  const Traffic reader{cluster_, [&](HttpClient& http, std::size_t /*next*/) {
                         const HttpReply reply =
                             http.post("/v1/filters/usernames/check", keys("user", rows - 99, 100));
                         EXPECT_TRUE(reply.status != 200 || trues(reply) == 100) << reply.body;
                         if (reply.status == 409) ++refused;
                         return reply.status == 200 || reply.status == 409;
                       }};
  const Process build =
      shell_.start(fmt::format("exec bloomery rebuild usernames --partitions 8 --settle 0 --exec 'seq -f "
                               "user-%.0f {}; {}; seq -f user-%.0f {} {}'",
                               rows / 2, gate("half"), rows / 2 + 1, rows));
  ASSERT_TRUE(reaches("half"));
  shell_.run("bloomery add usernames early");
  kill_leader_of("usernames");
  reader.wait_for_progress();
  EXPECT_GT(refused, 0);
  open_with_no_router("half", build);
  ASSERT_EQ(build.wait(), 0);
  reader.wait_for_progress();
  EXPECT_EQ(count_absent("usernames", fmt::format("(echo early; seq -f user-%.0f {})", rows)), "0\n");
  fmt::print("rows: {}, checks of the last 100: {}, refused: {}\n", rows, reader.done(), refused.load());
}

TEST_F(Jobs, ADownloadThatIsEmptyOrCutLeavesTheBlocklistAsItWas) {
  const std::size_t urls = scaled(3'000'000);
  shell_.run(fmt::format(
      "seq -f u%.0f {} >list; gzip -1 -k list; bloomery rebuild blocklist list --partitions 8", urls));
  const std::string identity = "bloomery info blocklist | grep -E '^(id|count|rebuild) '";
  const std::string before = shell_.run(identity);

  const std::string rebuild = "exec bloomery rebuild blocklist --settle 0 --exec ";
  shell_.expect_failure(rebuild + "true", 6, "no keys");
  shell_.expect_failure(rebuild + "'head -c -1000 list.gz | gunzip | cat'", 1, "exited with 1");
  shell_.expect_failure(
      fmt::format("(head -n {} list; printf u) >cut; bloomery rebuild blocklist cut", urls * 3 / 4), 6,
      "looks cut");
  const Process cut =
      shell_.start(fmt::format("{}'head -n {} list; {}; tail -n 1 list'", rebuild, urls / 3, gate("half")));
  ASSERT_TRUE(reaches("half"));
  kill_leader_of("blocklist");
  open_with_no_router("half", cut);
  EXPECT_EQ(cut.wait(), 6);
  EXPECT_THAT(cut.err(), HasSubstr("Nothing was swapped in"));

  EXPECT_EQ(shell_.run(identity), before);
  EXPECT_EQ(count_absent("blocklist", "cat list"), "0\n");
}

TEST_F(Jobs, EachEventIsHandledThoughItsConsumerDiesAndByNoTwoAtOnce) {
  const std::size_t events = scaled(100'000);
  shell_.run(
      fmt::format("seq {} >events; bloomery create seen --type set --partitions 8; touch handled", events));
  const auto consumer = [&](const std::string& flags, const std::string& handler) {
    return fmt::format("exec bloomery dedup seen --batch 500 {} --exec '{}' <events", flags, handler);
  };
  shell_.expect_failure(consumer("", "head -100; exit 1"), 1, "exited with 1");

  // One is killed with its batch in hand. On a machine too slow for its lease it gives up, and starts again.
  std::optional<Process> killed;
  ASSERT_TRUE(wait_until([&] {
    if (std::filesystem::exists(shell_.folder() / "at-never")) return true;
    if (!killed || !killed->running())
      killed.emplace(shell_.line(consumer("--lease-for 2s", gate("never"))), shell_.environment());
    return false;
  }));
  killed->signal(SIGKILL);

  // Two hold a batch each through the failover, while a third asks for every event.
  const std::string handle = "flock handled cat >>handled";
  const std::string elsewhere = "--lease-for 5min --url " + cluster_.router(1).url();
  const Process first = shell_.start(consumer("--lease-for 5min", gate("first") + "; " + handle));
  const Process second = shell_.start(consumer(elsewhere, gate("second") + "; " + handle));
  ASSERT_TRUE(reaches("first") && reaches("second"));
  kill_leader_of("seen");
  const Process third = shell_.start(consumer(elsewhere, handle));
  ASSERT_TRUE(wait_until([&] {
    return static_cast<std::size_t>(std::ranges::count(read_file(shell_.folder() / "handled"), '\n')) >=
           events - 1000;
  }));
  open("second");
  open_with_no_router("first", first);
  for (const Process* one : {&first, &second, &third}) EXPECT_EQ(one->wait(), 0);

  shell_.run("sort -n handled | cmp - events");
  EXPECT_EQ(count_absent("seen", "cat events"), "0\n");
}

}  // namespace
}  // namespace bloomery::test
