#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

#include "tests/support/serve.hpp"
#include "tests/system/faults/workload.hpp"
#include "tests/system/serve/history.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;

// A file system of 64 MiB, mounted in the namespaces of a child and reached through /proc. It needs no root.
class SmallDisk {
 public:
  SmallDisk() {
    std::ignore = wait_until([this] { return mounted() || !holder_.running(); });
  }

  [[nodiscard]] bool mounted() const { return !holder_.out().empty(); }
  [[nodiscard]] std::string refusal() const { return "cannot mount in a user namespace: " + holder_.err(); }

  // Restarts the server on this disk, without its data.
  void take(Daemon& daemon) const {
    daemon.wipe();
    fs::create_directory(root() / "data");
    fs::create_directory_symlink(root() / "data", daemon.data());
    daemon.start();
  }

  void fill() const {
    const std::string block(4096, 'x');
    for (std::ofstream file{root() / "ballast", std::ios::app}; file;) file << block;
  }

  void free() const { fs::remove(root() / "ballast"); }

 private:
  [[nodiscard]] fs::path root() const {
    return fmt::format("/proc/{}/root{}", holder_.pid(), mount_point_.path().string());
  }

  TempDir mount_point_;
  Process holder_{{"unshare", "--map-root-user", "--mount", "sh", "-c",
                   R"(mount -t tmpfs -o size=64m none "$0" && echo mounted && exec sleep 600)",
                   mount_point_.path().string()}};
};

// Empty if no file in the folder has that extension.
fs::path largest(const fs::path& folder, std::string_view extension) {
  fs::path found;
  std::uintmax_t most = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    std::error_code vanished;
    const std::uintmax_t size = entry.file_size(vanished);
    if (vanished || entry.path().extension() != extension || size <= most) continue;
    found = entry.path();
    most = size;
  }
  return found;
}

void flip_a_byte(const fs::path& path) {
  const auto middle = static_cast<std::streamoff>(fs::file_size(path) / 2);
  std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
  const int byte = file.seekg(middle).get();
  file.seekp(middle).put(static_cast<char>(~byte));
}

// Enough keys on one shard for a checkpoint.
constexpr std::size_t bulk_keys = 600'000;

void add_until_checkpointed(const Daemon& front, const Daemon& store, std::string_view type = "bloom") {
  HttpClient http = front.client();
  const std::string settings = fmt::format(R"({{"type":"{}","capacity":1e6,"partitions":1}})", type);
  ASSERT_EQ(http.put("/v1/filters/bulk", settings).status, 201);
  ASSERT_EQ(http.post("/v1/filters/bulk/add", keys("b", 0, bulk_keys)).status, 200);
  ASSERT_TRUE(wait_until([&] { return !largest(store.data() / "pages", ".blob").empty(); }));
}

HttpReply check_bulk(const Daemon& front) {
  return front.client().post("/v1/filters/bulk/check", keys("b", 0, bulk_keys));
}

// Returns how many keys were acknowledged first.
std::size_t add_until_refused(HttpClient& http) {
  std::size_t acknowledged = 0;
  HttpReply reply;
  const auto refused = [&] {
    reply = http.post(add_path, keys("more", acknowledged, 100));
    if (reply.status == 200) acknowledged += 100;
    return reply.status == 507 || reply.status == 0;
  };
  EXPECT_TRUE(wait_until(refused)) << reply.body;
  EXPECT_THAT(reply.body, ContainsRegex("out_of_disk.*need [0-9]+ bytes.* [0-9]+ are free"));
  return acknowledged;
}

TEST(FullDisk, ServeRefusesWritesGoesOnCheckingAndRecovers) {
  const SmallDisk disk;
  if (!disk.mounted()) GTEST_SKIP() << disk.refusal();
  Serve serve{{"--request-timeout=5s"}};
  disk.take(serve);
  serve.wait_until_ready();
  create_keys(serve);
  HttpClient http = serve.client();
  ASSERT_EQ(trues(http.post(add_path, keys("kept", 0, 1000))), 1000);

  disk.fill();
  const std::size_t more = add_until_refused(http);
  ASSERT_TRUE(serve.process().running());
  int name = 0;
  EXPECT_TRUE(
      wait_until([&] { return http.put(fmt::format("/v1/filters/f{}", ++name), "{}").status == 507; }));
  EXPECT_EQ(trues(http.post(check_path, keys("kept", 0, 1000))), 1000);

  disk.free();
  ASSERT_TRUE(wait_until([&] { return http.post(add_path, keys("after", 0, 100)).status == 200; }));
  serve.restart();
  EXPECT_EQ(trues(http.post(check_path, keys("kept", 0, 1000))), 1000);
  EXPECT_EQ(trues(http.post(check_path, keys("more", 0, more))), more);
  EXPECT_EQ(trues(http.post(check_path, keys("after", 0, 100))), 100);
}

TEST(FullDisk, ServeStartsOnItAgainAndAgainAndServesChecks) {
  const SmallDisk disk;
  if (!disk.mounted()) GTEST_SKIP() << disk.refusal();
  Serve serve;
  disk.take(serve);
  serve.wait_until_ready();
  ASSERT_NO_FATAL_FAILURE(add_until_checkpointed(serve, serve));
  create_keys(serve);
  HttpClient http = serve.client();
  ASSERT_EQ(trues(http.post(add_path, keys("kept", 0, 1000))), 1000);

  for (const bool cleanly : {false, true, false}) {
    if (cleanly) ASSERT_EQ(serve.terminate(), 0);
    serve.kill();
    disk.fill();
    serve.restart();
    EXPECT_EQ(trues(http.post(check_path, keys("kept", 0, 1000))), 1000);
    EXPECT_EQ(trues(check_bulk(serve)), bulk_keys);
    EXPECT_EQ(http.post(add_path, keys("refused", 0, 1)).status, 507);
  }
  disk.free();
  ASSERT_TRUE(wait_until([&] { return http.post(add_path, keys("after", 0, 100)).status == 200; }));
  ASSERT_EQ(serve.terminate(), 0);
  serve.restart();
  EXPECT_EQ(trues(http.post(check_path, keys("kept", 0, 1000))), 1000);
  EXPECT_EQ(trues(http.post(check_path, keys("after", 0, 100))), 100);
}

TEST(FullDisk, ServeSurvivesWhenItsLogCannotBeFlushed) {
  const SmallDisk disk;
  if (!disk.mounted()) GTEST_SKIP() << disk.refusal();
  Serve serve;
  disk.take(serve);
  serve.wait_until_ready();
  HttpClient http = serve.client();
  ASSERT_EQ(http.put("/v1/filters/keys", R"({"capacity":2e6,"partitions":1})").status, 201);

  // A batch larger than a file of the journal makes the next write begin the other, and so starts a flush.
  const std::string batch = keys("big", 0, 200'000);
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(wait_until([&] { return http.post(add_path, batch).status != 507; }));
    disk.fill();
    const std::jthread relief{[&] {
      std::this_thread::sleep_for(300ms);
      disk.free();
    }};
    ASSERT_THAT(http.post(add_path, keys("small", 0, 1000)).status, testing::AnyOf(200, 507));
  }
  EXPECT_EQ(trues(http.post(check_path, batch)), 200'000);
}

TEST(FullDisk, AClusterRidesOutOneAndRefusesWritesWithTwo) {
  const SmallDisk first;
  const SmallDisk second;
  const SmallDisk third;  // beside two in memory, a busy disk would count as slow
  if (!first.mounted()) GTEST_SKIP() << first.refusal();
  Cluster cluster{patient(0)};
  for (const SmallDisk* disk : {&first, &second, &third}) disk->take(cluster.add_node());
  cluster.wait_until_healthy();
  {
    const Workload load{cluster};
    first.fill();
    wait_for_status(cluster, "\nn0 [^\n]* 0 +0\n");
    EXPECT_TRUE(wait_until(
        [&] { return testing::Value(cluster.node(0).process().err(), HasSubstr("disk is full")); }));
    load.wait_for_progress();
  }
  HttpClient http = cluster.router().client();
  ASSERT_EQ(trues(http.post(add_path, keys("kept", 0, 1000))), 1000);

  second.fill();
  const std::size_t more = add_until_refused(http);
  EXPECT_EQ(trues(http.post(check_path, keys("kept", 0, 1000))), 1000);

  first.free();
  second.free();
  expect_whole(cluster);
  EXPECT_EQ(trues(http.post(check_path, keys("more", 0, more))), more);
  EXPECT_EQ(trues(http.post(add_path, keys("after", 0, 100))), 100);
}

TEST(Corruption, ANodeWithABadPageOrABadLogIsRefilledFromItsPeers) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  ClusterNode& node = cluster.node(0);
  ASSERT_NO_FATAL_FAILURE(add_until_checkpointed(cluster.router(), node));
  for (const bool in_pages : {true, false}) {
    SCOPED_TRACE(in_pages);
    load.wait_for_progress();
    node.kill();
    if (in_pages) {
      flip_a_byte(largest(node.data() / "pages", ".blob"));
    } else {
      fs::remove(node.data() / "log" / "journal-0");
    }
    node.restart();
    ASSERT_TRUE(
        wait_until([&] { return testing::Value(node.process().err(), HasSubstr("installed a snap")); }));
    EXPECT_THAT(node.process().err(), ContainsRegex(in_pages ? "damaged.*Corruption" : "damaged.*journal-0"));
    expect_whole(cluster);
  }
  EXPECT_EQ(trues(check_bulk(cluster.router())), bulk_keys);
}

double scrub_finished_at(const Daemon& daemon) {
  const std::string name = "\nbloomery_scrub_finished_time_seconds ";
  const std::string text = daemon.client().get("/metrics").body;
  return text.find(name) == text.npos ? 0 : std::stod(text.substr(text.find(name) + name.size()));
}

// The first to end may have begun earlier.
void wait_for_a_whole_scrub(const Daemon& daemon) {
  for (int passes = 0; passes < 2; ++passes) {
    const double before = scrub_finished_at(daemon);
    ASSERT_TRUE(wait_until([&] { return scrub_finished_at(daemon) > before; }));
  }
}

// The filter is in memory, so nothing but the scrub reads its pages.
void expect_repair_while_it_runs(const Daemon& front, Daemon& store) {
  ASSERT_NO_FATAL_FAILURE(add_until_checkpointed(front, store));
  // RocksDB may move the pages to another file first.
  std::set<fs::path> spoilt;
  ASSERT_TRUE(wait_until([&] {
    const fs::path blob = largest(store.data() / "pages", ".blob");
    if (testing::Value(store.process().err(), HasSubstr("the scrub found"))) return true;
    std::fstream file{blob, std::ios::in | std::ios::out | std::ios::binary};
    constexpr std::streamoff in_a_page = 500'000;
    const int byte = file.seekg(in_a_page).get();
    if (file && spoilt.insert(blob).second) file.seekp(in_a_page).put(static_cast<char>(~byte));
    return false;
  }));
  EXPECT_THAT(store.process().err(), HasSubstr("written anew from memory"));
  ASSERT_NO_FATAL_FAILURE(wait_for_a_whole_scrub(store));
  EXPECT_THAT(store.client().get("/metrics").body,
              ContainsRegex("damage_total\\{repair=\"memory\"\\} [1-9]"));
  EXPECT_EQ(trues(check_bulk(front)), bulk_keys);

  ASSERT_EQ(store.terminate(), 0);
  store.restart();
  EXPECT_EQ(trues(check_bulk(front)), bulk_keys);
  EXPECT_THAT(store.process().err(), testing::Not(HasSubstr("damaged")));
}

TEST(Corruption, TheScrubRepairsARunningNode) {
  ClusterShape shape = patient(3, 1);
  shape.node_args.emplace_back("--scrub-every=1s");
  Cluster cluster{shape};
  expect_repair_while_it_runs(cluster.router(), cluster.node(0));
  expect_whole(cluster);
}

TEST(Corruption, TheScrubRepairsARunningServe) {
  Serve serve{{"--scrub-every=1s"}};
  expect_repair_while_it_runs(serve, serve);
}

TEST(Corruption, ServeNamesADamagedFilterAndServesTheOthers) {
  Serve serve;
  ASSERT_NO_FATAL_FAILURE(add_until_checkpointed(serve, serve));
  ASSERT_EQ(serve.client().put("/v1/filters/other", "{}").status, 201);
  ASSERT_EQ(serve.client().post("/v1/filters/other/add", R"({"key":"a"})").status, 200);
  ASSERT_EQ(serve.terminate(), 0);
  flip_a_byte(largest(serve.data() / "pages", ".blob"));
  serve.start();
  ASSERT_TRUE(wait_until([&] { return serve.client().get("/healthz").status == 200; }));

  const HttpReply reply = check_bulk(serve);
  EXPECT_EQ(reply.status, 503);
  EXPECT_THAT(reply.body, ContainsRegex("checkpoint of shard [0-9]+ is damaged: .*Corruption"));
  EXPECT_THAT(serve.process().err(), ContainsRegex("checkpoint of shard [0-9]+ is damaged"));
  EXPECT_EQ(trues(serve.client().get("/v1/filters/other/check?key=a")), 1);
}

TEST(Corruption, ARepairedSetLacksOnlyTheKeysOfItsDamagedPageAndTakesThemAgain) {
  Serve serve;
  ASSERT_NO_FATAL_FAILURE(add_until_checkpointed(serve, serve, "set"));
  // The first checkpoint may come before the set has grown. Stray removes fill the log for another.
  ASSERT_TRUE(wait_until([&] {
    std::error_code vanished;
    if (fs::file_size(largest(serve.data() / "pages", ".blob"), vanished) > 4 * bulk_keys) return !vanished;
    EXPECT_EQ(serve.client().post("/v1/filters/bulk/remove", keys("stray", 0, 100'000)).status, 200);
    return false;
  }));
  ASSERT_EQ(serve.terminate(), 0);
  flip_a_byte(largest(serve.data() / "pages", ".blob"));
  serve.start();
  ASSERT_TRUE(wait_until([&] { return serve.client().get("/healthz").status == 200; }));
  EXPECT_EQ(check_bulk(serve).status, 503);
  serve.kill();

  const Process look{{bloomery_binary, "repair", "--data", serve.data()}};
  EXPECT_EQ(look.wait(), 1);
  EXPECT_THAT(look.out(), ContainsRegex("may have lost keys \\(1\\):\n +\"bulk\""));
  const Process repair{{bloomery_binary, "repair", "--data", serve.data(), "--accept-loss"}};
  ASSERT_EQ(repair.wait(), 0) << repair.err();

  serve.restart();
  HttpClient http = serve.client();
  EXPECT_THAT(http.get("/v1/filters/bulk").body, HasSubstr(R"("lost_keys_at":")"));
  const std::size_t lost = bulk_keys - trues(check_bulk(serve));
  EXPECT_GT(lost, 0);
  EXPECT_LT(lost, 5000);
  EXPECT_EQ(described(http, "bulk", "count"), bulk_keys - lost);
  EXPECT_EQ(trues(http.post("/v1/filters/bulk/add", keys("b", 0, bulk_keys))), lost);
  serve.restart();
  EXPECT_EQ(trues(check_bulk(serve)), bulk_keys);
}

TEST(Corruption, ServeDoesNotStartOnADamagedLog) {
  Serve serve;
  create_keys(serve);
  ASSERT_EQ(serve.client().post(add_path, keys("kept", 0, 1000)).status, 200);
  serve.kill();
  fs::remove(serve.data() / "log" / "journal-0");
  serve.start();
  EXPECT_EQ(serve.process().wait(), 1);
  EXPECT_THAT(serve.process().err(), HasSubstr(serve.data().string() + "\" is damaged in log/: "));
}

}  // namespace
}  // namespace bloomery::test
