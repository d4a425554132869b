// Real processes with credentials, and what they tell of themselves.

#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "tests/support/certificates.hpp"
#include "tests/support/cluster.hpp"
#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const ClusterShape empty_cluster{.nodes = 0, .routers = 0, .replicas = 1, .shards = 2};

Args operator+(Args first, const Args& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string trusted() { return authority().file(); }

Args peer_tls() { return authority().server_args() + Args{"--tls-ca=" + trusted()}; }

Args etcd_with_tls() {
  const TlsIdentity own = authority().issue();
  return {"--cert-file=" + own.cert.string(), "--key-file=" + own.key.string(), "--client-cert-auth",
          "--trusted-ca-file=" + trusted(), "--bcrypt-cost=4"};
}

Args tls_towards_etcd() {
  const TlsIdentity own = authority().issue();
  return {"--etcd-ca=" + trusted(), "--etcd-cert=" + own.cert.string(), "--etcd-key=" + own.key.string()};
}

HttpReply call_etcd(Etcd& etcd, const std::string& path, const std::string& body,
                    const Headers& headers = {}) {
  HttpReply reply = etcd.client().post("/v3/auth/" + path, body, headers);
  EXPECT_EQ(reply.status, 200) << path << reply.body;
  return reply;
}

// The user may touch only keys from /bloomery/ up to /bloomery0.
void require_login(Etcd& etcd) {
  call_etcd(etcd, "user/add", R"({"name":"root","password":"root"})");
  call_etcd(etcd, "user/grant", R"({"user":"root","role":"root"})");
  call_etcd(etcd, "user/add", R"({"name":"bloomery","password":"hush-etcd"})");
  call_etcd(etcd, "role/add", R"({"name":"r"})");
  call_etcd(
      etcd, "role/grant",
      R"({"name":"r","perm":{"permType":"READWRITE","key":"L2Jsb29tZXJ5Lw==","range_end":"L2Jsb29tZXJ5MA=="}})");
  call_etcd(etcd, "user/grant", R"({"user":"bloomery","role":"r"})");
  call_etcd(etcd, "enable", "{}");
}

// Setting a password ends the user's tokens, as their time running out does.
void set_password(Etcd& etcd, const std::string& password) {
  const HttpReply login = call_etcd(etcd, "authenticate", R"({"name":"root","password":"root"})");
  call_etcd(etcd, "user/changepw", nlohmann::json{{"name", "bloomery"}, {"password", password}}.dump(),
            {{"Authorization", nlohmann::json::parse(login.body).at("token")}});
}

testing::AssertionResult logs(const Daemon& daemon, const std::string& part) {
  if (wait_until([&] { return daemon.process().err().find(part) != std::string::npos; })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the log lacks " << part;
}

int lines_with(const std::string& text, const std::string& part) {
  int count = 0;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) count += line.find(part) != std::string::npos ? 1 : 0;
  return count;
}

// -1 if it is not shown.
double metric(HttpClient& http, const std::string& series) {
  const std::string page = http.get("/metrics").body;
  const std::size_t at = page.find("\nbloomery_" + series + " ");
  return at == std::string::npos ? -1 : std::stod(page.substr(page.find(' ', at)));
}

TEST(Security, ALockedDownClusterFailsOverAfterItsEtcdTokensExpireAndLogsNoSecret) {
  const TempDir folder;
  std::ofstream{folder.path() / "secret"} << "\xEF\xBB\xBFhush-cluster\r\n";
  const Args shared = peer_tls() + tls_towards_etcd() +
                      Args{"--etcd-user=bloomery",   "--etcd-password=hush-etcd", "--token=hush-full",
                           "--read-token=hush-read", "--log-level=debug",         "--log-format=json"};
  Cluster cluster{{.shards = 4,
                   .node_args = shared + Args{"--cluster-secret-file", folder.path() / "secret"},
                   .router_args = shared + Args{"--cluster-secret=hush-cluster"},
                   .etcd_args = etcd_with_tls(),
                   .token = "hush-read"}};
  require_login(cluster.etcd());
  cluster.add_node();
  cluster.wait_until_healthy();

  HttpClient http = cluster.router().client();
  EXPECT_EQ(http.put("/v1/filters/f", "{}").status, 401);
  http.use_token("hush-read");
  EXPECT_EQ(http.put("/v1/filters/f", "{}").status, 403);
  http.use_token("hush-full");
  ASSERT_EQ(http.put("/v1/filters/f", R"({"partitions":4})").status, 201);
  ASSERT_EQ(http.post("/v1/filters/f/add", R"({"key":"hush-key"})").status, 200);

  set_password(cluster.etcd(), "hush-etcd");
  ClusterNode& killed = cluster.leader_of(0);
  killed.kill();
  EXPECT_TRUE(wait_until([&] { return &cluster.leader_of(0) != &killed; }));
  EXPECT_TRUE(
      wait_until([&] { return http.get("/v1/filters/f/check?key=hush-key").body == R"({"present":true})"; }));

  HttpClient node = cluster.leader_of(0).client();
  EXPECT_EQ(node.get("/readyz").status, 200);
  EXPECT_EQ(node.get("/metrics").status, 401);
  node.use_token("hush-read");
  EXPECT_EQ(node.get("/metrics").status, 200);

  std::string log = cluster.router().process().err();
  for (const ClusterNode& one : cluster.nodes()) log += one.process().err();
  EXPECT_THAT(log, AllOf(HasSubstr("routing on https://"), Not(HasSubstr("hush"))));
  std::istringstream lines{log};
  for (std::string line; std::getline(lines, line);) EXPECT_TRUE(nlohmann::json::accept(line)) << line;
}

TEST(Security, AWrongSecretIsNamedOnBothSidesWithoutFloodingTheLog) {
  Cluster cluster{empty_cluster};
  ClusterNode& node = cluster.add_node({"--cluster-secret=right", "--log-level=debug"});
  node.wait_until_ready();
  const ClusterRouter& router =
      cluster.add_router({"--cluster-secret=wrong", "--threads=1", "--request-timeout=200ms"});
  EXPECT_TRUE(logs(router, "--cluster-secret differs"));
  EXPECT_TRUE(logs(node, "refused a connection from 127.0.0.1: the caller's --cluster-secret differs"));
  ASSERT_TRUE(wait_until([&] {
    EXPECT_EQ(router.client().put("/v1/filters/f", "{}").status, 503);
    return lines_with(node.process().err(), "ended: the caller's") >= 8;
  }));
  EXPECT_LT(lines_with(node.process().err(), "refused a connection"), 4);
  EXPECT_LT(lines_with(router.process().err(), "differs"), 4);
}

TEST(Security, ARouterSaysWhyItCannotSpeakTlsWithANode) {
  Cluster cluster{empty_cluster};
  ClusterNode& node = cluster.add_node(peer_tls());
  node.wait_until_ready();
  EXPECT_TRUE(logs(cluster.add_router(), "TLS must be on for all"));
  EXPECT_TRUE(logs(node, "does not speak TLS"));
  const Authority other;
  EXPECT_TRUE(logs(cluster.add_router({"--tls-ca", other.file()}), "its certificate is refused"));
}

TEST(Security, AProcessSaysWhyEtcdTurnsItAway) {
  Cluster cluster{{.nodes = 0, .routers = 0, .etcd_args = etcd_with_tls()}};
  require_login(cluster.etcd());
  const Authority other;
  const std::vector<std::pair<Args, std::string>> cases{
      {tls_towards_etcd() + Args{"--etcd-ca", other.file()}, "its certificate is refused"},
      {{"--etcd-ca", trusted()}, "certificate"},
      {tls_towards_etcd(), "give --etcd-user"},
      {tls_towards_etcd() + Args{"--etcd-user=bloomery", "--etcd-password=hush"}, "refuses the login"}};
  for (const auto& [args, cause] : cases) {
    ClusterRouter& router = cluster.add_router(args);
    EXPECT_TRUE(logs(router, cause));
    EXPECT_EQ(router.terminate(), 0);
    EXPECT_THAT(router.process().err(), Not(HasSubstr("hush")));
  }
}

// In one step, as Kubernetes does it.
void replace_file(const std::filesystem::path& file, const std::string& text) {
  write_file(file.string() + ".new", text);
  std::filesystem::rename(file.string() + ".new", file);
}

TEST(Rotation, ServeFollowsItsTokenAndCertificateAndOutlivesSighup) {
  const TempDir folder;
  const std::filesystem::path token = folder.path() / "token";
  write_file(token, "hush-old\n");
  const TlsIdentity own = authority().issue();
  Serve serve{{"--token-file", token, "--tls-cert", own.cert, "--tls-key", own.key}};
  HttpClient connected = serve.client();
  const auto status_with = [&connected](const char* offered) {
    connected.use_token(offered);
    return connected.get("/v1/filters").status;
  };
  EXPECT_EQ(status_with("hush-new"), 401);
  serve.process().signal(SIGHUP);
  EXPECT_TRUE(logs(serve, "no credential's file has changed"));

  replace_file(token, "\xEF\xBB\xBFhush-new\r\n\r\nhush-old\r\n");
  serve.process().signal(SIGHUP);
  EXPECT_TRUE(logs(serve, "reloaded --token-file"));
  EXPECT_EQ(status_with("hush-old"), 200);
  EXPECT_EQ(status_with("hush-new"), 200);

  // From here on there is no signal.
  Authority next;
  const TlsIdentity renewed = next.issue();
  replace_file(own.cert, read_file(renewed.cert));
  replace_file(token, "hush-new");
  EXPECT_TRUE(wait_until([&] { return metric(connected, "unusable_credentials") == 1; }));
  EXPECT_EQ(serve.client().get("/healthz").status, 200);
  EXPECT_TRUE(wait_until([&] { return status_with("hush-old") == 401; }));

  replace_file(own.key, read_file(renewed.key));
  EXPECT_TRUE(logs(serve, "reloaded --tls-cert"));
  EXPECT_EQ((HttpClient{serve.port(), patience, next.client()}.get("/healthz").status), 200);
  EXPECT_EQ(serve.client().get("/healthz").status, 0);
  EXPECT_EQ(status_with("hush-new"), 200);
  EXPECT_EQ(lines_with(serve.process().err(), "keeping the old --tls-cert"), 1);
  EXPECT_THAT(serve.process().err(), AllOf(HasSubstr("is not the key of"), Not(HasSubstr("hush"))));
  EXPECT_EQ(serve.terminate(), 0);
}

// A process with files of its own, so that it changes when the test says.
struct Credentials {
  Credentials(const std::string& secret, const std::string& password) {
    write_file(file("secret"), secret);
    write_file(file("password"), password);
    write_file(file("token"), "hush-old");
  }

  [[nodiscard]] std::filesystem::path file(const std::string& name) const { return folder.path() / name; }
  [[nodiscard]] Args args() const {
    return {"--threads=1",          "--cluster-secret-file", file("secret"),
            "--etcd-user=bloomery", "--etcd-password-file",  file("password")};
  }

  void change(const Daemon& daemon, const std::string& name, const std::string& text) const {
    const auto reloads = [&] { return lines_with(daemon.process().err(), "reloaded"); };
    const int before = reloads();
    replace_file(file(name), text);
    daemon.process().signal(SIGHUP);
    EXPECT_TRUE(wait_until([&] { return reloads() > before; }));
  }

  TempDir folder;
};

TEST(Rotation, AClusterChangesItsSecretAndEtcdPasswordOneProcessAtATimeAndNoRequestFails) {
  Cluster cluster{{.nodes = 0, .routers = 0, .shards = 4, .etcd_args = {"--bcrypt-cost=4"}}};
  require_login(cluster.etcd());
  std::deque<Credentials> files;
  std::vector<Daemon*> daemons;
  for (int index = 0; index < 4; ++index) {
    const Args args = files.emplace_back("hush-old", "hush-etcd").args();
    if (index < 3) {
      daemons.push_back(&cluster.add_node(args + Args{"--token-file", files.back().file("token")}));
    } else {
      daemons.push_back(&cluster.add_router(args + Args{"--request-timeout=50s"}));
    }
  }
  cluster.wait_until_healthy();
  ASSERT_EQ(cluster.router().client().put("/v1/filters/f", R"({"partitions":4})").status, 201);

  std::atomic<int> rounds = 0;
  const std::jthread load{[&](const std::stop_token& stop) {
    for (HttpClient http = cluster.router().client(); !stop.stop_requested(); ++rounds) {
      const std::string body = nlohmann::json{{"key", std::to_string(rounds)}}.dump();
      const HttpReply added = http.post("/v1/filters/f/add", body);
      ASSERT_EQ(added.status, 200) << added.body;
      ASSERT_EQ(http.post("/v1/filters/f/check", body).body, R"({"present":true})");
    }
  }};
  const auto change_all = [&](const std::string& name, const std::string& text) {
    for (std::size_t index = 0; index < daemons.size(); ++index) {
      files[index].change(*daemons[index], name, text);
      EXPECT_TRUE(wait_until([&, enough = rounds + 8] { return rounds >= enough || HasFailure(); }));
    }
  };
  change_all("password", "hush-etcd\nhush-etcd-new");
  set_password(cluster.etcd(), "hush-etcd-new");
  change_all("secret", "hush-old\nhush-new");
  cluster.node(0).restart();
  // It has none of the values that the others began with.
  const Credentials newcomer{"hush-new", "hush-etcd-new"};
  cluster.add_node(newcomer.args() + Args{"--join"}).wait_until_ready();
  change_all("secret", "hush-new");
  cluster.wait_until_healthy();

  const Credentials stale{"hush-old", "hush-etcd-new"};
  EXPECT_TRUE(logs(cluster.add_router(stale.args()), "--cluster-secret differs"));

  HttpClient node = cluster.node(1).client();
  node.use_token("hush-new");
  EXPECT_EQ(node.get("/metrics").status, 401);
  files[1].change(cluster.node(1), "token", "hush-new");
  EXPECT_EQ(node.get("/metrics").status, 200);
}

TEST(NodeMetrics, ServeShowsItsFiltersMemoryAndDisk) {
  const Serve serve{{"--max-memory=128MiB", "--threads=2"}};
  HttpClient http = serve.client();
  std::string keys;
  for (int key = 0; key < 2000; ++key) keys += std::to_string(key) + "\n";
  for (const auto& [name, settings] : Headers{{"roomy", "{}"},
                                              {"grown", R"({"capacity":300,"partitions":3})"},
                                              {"full", R"({"capacity":100,"grow":false})"}}) {
    ASSERT_EQ(http.put("/v1/filters/" + name, settings).status, 201);
    http.post("/v1/filters/" + name + "/add", keys, {{"Content-Type", "text/plain"}});
  }
  EXPECT_TRUE(
      wait_until([&] { return metric(http, "filters_past_capacity") == 2 && metric(http, "filters") == 3; }));
  EXPECT_EQ(metric(http, R"(node_shards{role="leader"})"), 64);
  EXPECT_NEAR(metric(http, "filter_memory_limit_bytes"), 46 << 20, 1 << 20);
  EXPECT_GT(metric(http, "filter_memory_bytes"), 100'000);
  EXPECT_GE(metric(http, R"(node_keys_total{operation="add"})"), 6000);
  EXPECT_GT(metric(http, "sync_duration_seconds_count"), 0);
  EXPECT_GT(metric(http, "disk_free_bytes"), 0);
  ASSERT_EQ(http.del("/v1/filters/grown").status, 204);
  EXPECT_TRUE(wait_until([&] { return metric(http, "filters_past_capacity") == 1; }));
}

TEST(NodeMetrics, ANodeShowsAFailoverAndTheLagBehindAFrozenFollower) {
  Cluster cluster{{.shards = 1, .router_args = {"--request-timeout=300ms"}}};
  cluster.leader_of(0).kill();
  ASSERT_TRUE(wait_until([&] { return cluster.leader_of(0).is_up(); }));
  ClusterNode& leader = cluster.leader_of(0);
  HttpClient node = leader.client();
  HttpClient http = cluster.router().client();
  ASSERT_TRUE(wait_until([&] { return http.put("/v1/filters/f", "{}").status < 300; }));
  EXPECT_TRUE(wait_until([&] { return metric(node, "node_under_replicated_shards") == 1; }));
  EXPECT_GE(metric(node, "elections_total"), 1);
  EXPECT_EQ(node.request("GET", "/metrics", "", {{"Origin", "http://elsewhere.invalid"}}).status, 403);

  for (ClusterNode& other : cluster.nodes()) {
    if (other.is_up() && &other != &leader) other.freeze();
  }
  EXPECT_TRUE(wait_until([&] {
    http.post("/v1/filters/f/add", R"({"key":"k"})");
    return metric(node, "replication_lag_entries") > 0;
  }));
}

}  // namespace
}  // namespace bloomery::test
