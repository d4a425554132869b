#include "cli/flags/flags.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "cli/flags/flag_values.hpp"
#include "cli/process/machine.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery {
namespace {

using Texts = std::map<std::string, std::string>;

// The line is split at spaces.
Invocation parse(const std::string& line, const Texts& variables = {}) {
  std::vector<std::string> words;
  std::istringstream stream{line};
  for (std::string word; std::getline(stream, word, ' ');) words.push_back(word);
  std::vector<const char*> argv{"bloomery"};
  for (const std::string& word : words) argv.push_back(word.c_str());

  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  Invocation command = parse_flags(static_cast<int>(argv.size()), argv.data());
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return command;
}

template <class Options>
Options parse_as(const std::string& line, const Texts& variables = {}) {
  const Invocation command = parse(line, variables);
  if (const auto* exit = std::get_if<Exit>(&command); exit != nullptr && !std::is_same_v<Options, Exit>) {
    ADD_FAILURE() << exit->text;
  }
  return std::get<Options>(command);
}

void lay_out(const test::TempDir& root, const Texts& files) {
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream{root.path() / name} << text;
  }
}

const std::string node_line = "node --etcd http://e:2379 --data d ";

TEST(Flags, ServeNeedsNone) {
  const auto serve = parse_as<ServeOptions>("serve");
  EXPECT_EQ(to_string(serve.listen), "127.0.0.1:7600");
  EXPECT_EQ(serve.data, "./bloomery-data");
  EXPECT_EQ(serve.request_timeout, 10s);
  EXPECT_EQ(serve.split_bytes, 64U << 20U);
  EXPECT_EQ(serve.scrub_period, 24h);
  EXPECT_EQ(parse_as<ServeOptions>("serve --scrub-every 7D").scrub_period, 168h);
  EXPECT_EQ(parse_as<ServeOptions>("serve --scrub-every Never").scrub_period, std::nullopt);
  EXPECT_EQ(serve.threads, usable_cpus());
  EXPECT_TRUE(serve.try_io_uring);
  EXPECT_EQ(serve.log_level, spdlog::level::info);
  EXPECT_GT(serve.max_memory_bytes, usable_memory_bytes() / 2);
  EXPECT_LT(serve.max_memory_bytes, usable_memory_bytes());
}

TEST(Flags, AMemberIsReplacedAfterTenMinutesOrAsItIsSaid) {
  const std::string node = "node --etcd a --listen 127.0.0.1:1 --data d";
  EXPECT_EQ(parse_as<NodeOptions>(node).replace_after, 10min);
  EXPECT_EQ(parse_as<NodeOptions>(node + " --replace-after 2H").replace_after, 2h);
  EXPECT_EQ(parse_as<NodeOptions>(node + " --replace-after Never").replace_after, std::nullopt);
}

TEST(Flags, ANodeTakesAllOfItsFlags) {
  const auto node = parse_as<NodeOptions>(
      "node --etcd a,b --etcd=c --listen [::]:7601 --advertise n1:1 --data node --name é --zone z --replicas "
      "5 "
      "--shards 8 --http-listen localhost:2 --cluster c --max-memory 1gib --THREADS 3 --log-level WARN "
      "--log-format JSON --cluster-secret s --split-at 256kib --io-uring off");
  EXPECT_FALSE(node.try_io_uring);
  EXPECT_EQ(node.split_bytes, 256U << 10U);
  EXPECT_EQ(node.etcd, (std::vector<std::string>{"a,b", "c"}));
  EXPECT_EQ(node.listen, (Address{"::", 7601}));
  EXPECT_EQ(node.advertise, (Address{"n1", 1}));
  EXPECT_EQ(node.http_listen, (Address{"localhost", 2}));
  EXPECT_EQ(node.data.string() + node.name + node.zone + node.cluster, "nodeézc");
  EXPECT_EQ(node.replicas, 5U);
  EXPECT_EQ(node.shards, 8U);
  EXPECT_EQ(node.max_memory_bytes, 1U << 30);
  EXPECT_EQ(node.threads, 3U);
  EXPECT_EQ(node.log_level, spdlog::level::warn);
  EXPECT_EQ(node.log_format, LogFormat::json);
  EXPECT_EQ(node.security.peers.secret.values(), std::vector<std::string>{"s"});
}

TEST(Flags, ANodeIsNamedAfterWhereOthersReachIt) {
  const auto node = parse_as<NodeOptions>(node_line + "--listen 127.0.0.1:7601");
  EXPECT_EQ(node.name, "127.0.0.1:7601");
  EXPECT_EQ(node.advertise, node.listen);
  EXPECT_FALSE(node.replicas || node.shards || node.http_listen);
  EXPECT_EQ(parse_as<NodeOptions>(node_line + "--listen 0.0.0.0:7601 --allow-anonymous").name,
            host_name() + ":7601");
}

TEST(Flags, TheLastFlagBeatsAnEarlierOneAndTheVariableAndTheDefault) {
  const Texts variables{{"BLOOMERY_ETCD", "e\r"},
                        {"BLOOMERY_REQUEST_TIMEOUT", "500ms\r"},
                        {"BLOOMERY_THREADS", "x"},
                        {"BLOOMERY_LISTEN", ""},
                        {"BLOOMERY_SHARDS", "not a flag of the router"}};
  const auto router = parse_as<RouterOptions>("router --threads 5 --threads 7", variables);
  EXPECT_EQ(router.etcd, std::vector<std::string>{"e"});
  EXPECT_EQ(router.request_timeout, 500ms);
  EXPECT_EQ(router.threads, 7U);
  EXPECT_EQ(router.listen.port, 7600);
  EXPECT_EQ(parse_as<Exit>("router", variables).text,
            "bloomery: BLOOMERY_THREADS: \"x\" is not a whole number from 1 to 1024\n");
}

TEST(Flags, APortBeyondLoopbackNeedsTheCredentialThatGuardsIt) {
  const Texts needs{{"serve --listen 0.0.0.0:1", "--token"},
                    {"serve --listen localhost.example:1", "--token"},
                    {"router --etcd e --listen [::]:1 --cluster-secret s", "--token"},
                    {node_line + "--listen 10.0.0.1:1 --token t", "--cluster-secret"},
                    {node_line + "--listen [::1]:1 --http-listen 0.0.0.0:2", "--read-token"}};
  const Texts unset{
      {"BLOOMERY_TOKEN", ""}, {"BLOOMERY_TOKEN_FILE", ""}, {"BLOOMERY_ALLOW_ANONYMOUS", "false"}};
  for (const auto& [line, flag] : needs) {
    EXPECT_NE(parse_as<Exit>(line, unset).text.find("give " + flag), std::string::npos) << line;
    EXPECT_FALSE(std::holds_alternative<Exit>(parse(line + " " + flag + " x", unset))) << line;
    EXPECT_FALSE(std::holds_alternative<Exit>(parse(line + " --allow-anonymous"))) << line;
    EXPECT_EQ(std::holds_alternative<Exit>(parse(line + " --trusted-network")), line.starts_with("serve"))
        << line;
  }
  EXPECT_EQ(parse_as<ServeOptions>("serve --listen LocalHost:1 --allow-host a,b:2").security.allowed_hosts,
            (std::vector<std::string>{"a", "b"}));
}

TEST(Log, AnEventIsOneLineWhateverItHolds) {
  const std::chrono::system_clock::time_point time{86'400'042ms};
  EXPECT_EQ(log_line(LogFormat::text, time, spdlog::level::warn, "é\n\x1b\"a\""),
            "1970-01-02T00:00:00.042Z warning é\\x0a\\x1b\"a\"\n");
  EXPECT_EQ(log_line(LogFormat::json, time, spdlog::level::info, "\xff\n\"\\"),
            R"({"time":"1970-01-02T00:00:00.042Z","level":"info","message":"\u00ff\u000a\"\\"})"
            "\n");
}

TEST(Flags, ClusterCommandsNameANodeAndARouter) {
  const auto drain = parse_as<ClusterCommand>("cluster drain --no-wait status --url HTTP://[::1]:9/");
  EXPECT_EQ(drain.action, ClusterAction::drain);
  EXPECT_EQ(drain.node, "status");
  EXPECT_EQ(drain.router, (Address{"::1", 9}));
  EXPECT_FALSE(drain.wait || drain.json);

  const auto status = parse_as<ClusterCommand>("cluster status", {{"BLOOMERY_JSON", "True"}});
  EXPECT_EQ(status.router, (Address{"127.0.0.1", 7600}));
  EXPECT_TRUE(status.wait && status.json);
  EXPECT_EQ(parse_as<ClusterCommand>("cluster verify --url r:1").router, (Address{"r", 1}));
}

TEST(Flags, KeysStayAsTheyWereTyped) {
  const auto check = parse_as<KeyCommand>("check [f] [a,b] ++  {} %% list -5 --json é -- --json -- -x");
  EXPECT_EQ(check.name, "[f]");
  EXPECT_TRUE(check.json);
  EXPECT_EQ(check.keys, (std::vector<std::string>{"[a,b]", "++", "", "{}", "%%", "list", "-5", "é", "--json",
                                                  "--", "-x"}));
  EXPECT_EQ(parse_as<KeyCommand>("check a --file e b").keys, (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(parse_as<KeyCommand>("add f -").keys.empty());
}

TEST(Flags, SettingsGoUnderTheNamesOfTheApi) {
  const auto create = parse_as<FilterCommand>(
      "create f --capacity 1e6 --error-rate 0.07% --no-grow --window 7d --ttl-seconds 90");
  EXPECT_EQ(create.settings, (TypedSettings{{"capacity", std::uint64_t{1'000'000}},
                                            {"error_rate", 0.0007},
                                            {"grow", false},
                                            {"window_seconds", std::uint64_t{604'800}},
                                            {"ttl_seconds", std::uint64_t{90}}}));
}

TEST(FlagValues, NumbersAreReadAsPeopleSpellThem) {
  for (const char* text : {"1500000", "1.5e6", "15E5", "1.5e+06", "1,500,000", "1_500_000"})
    EXPECT_EQ(parse_whole(text), 1'500'000U) << text;
  for (const char* text :
       {"", "1.000", "1,5", "0,001", ",100", "15,00,000", "-1", "1e-1", "1e16", "nan", "1k"})
    EXPECT_FALSE(parse_whole(text)) << text;
  for (const char* text : {"0.001", ".001", "1e-3", "0.1%", "0.1 %"})
    EXPECT_EQ(parse_rate(text), 0.001) << text;
  for (const char* text : {"3960", "3960s", "66min", "1.1H"}) EXPECT_EQ(parse_seconds(text), 3960U) << text;
  for (const char* text : {"0", "0.5", "500ms", "-1d", "d"}) EXPECT_FALSE(parse_seconds(text)) << text;
}

TEST(Flags, HelpAndTheVersionAreNoErrors) {
  const Texts cases{{"--help", "router"},
                    {"node -h", "--advertise"},
                    {"cluster drain --help", "bloomery cluster drain"},
                    {"--version", "bloomery 0."}};
  for (const auto& [line, part] : cases) {
    const auto exit = parse_as<Exit>(line);
    EXPECT_EQ(exit.code, 0);
    EXPECT_NE(exit.text.find(part), std::string::npos) << exit.text;
  }
}

TEST(Flags, AMistakeGetsOneLineThatNamesIt) {
  const Texts cases{{"", "serve, node, router, repair, create"},
                    {"cluster", "status, drain"},
                    {"srve", "srve"},
                    {"serve router", "router"},
                    {"serve --lisen x", "--lisen"},
                    {"serve --a\nb", "--a"},
                    {"serve --data", "--data"},
                    {"serve --data a b", "\"b\""},
                    {"serve --data --threads 2", "--data"},
                    {"serve --data= --threads 2", "--data"},
                    {"serve --listen 7600", "--listen: \"7600\" is not HOST:PORT"},
                    {"serve --threads 0", "from 1 to 1024"},
                    {"serve --max-memory 256", "add a unit"},
                    {"node --etcd a --listen 127.0.0.1:1 --data d --replace-after 0", "never"},
                    {"serve --split-at 255KiB", "256KiB or more"},
                    {"serve --scrub-every 0", "or never"},
                    {"serve --request-timeout 10", "500ms or 10s"},
                    {"serve --log-level loud", "debug, info"},
                    {"serve --io-uring on", "auto or off"},
                    {"serve --log-format xml", "text or json"},
                    {"serve --token a --read-token a", "could write"},
                    {"serve --token \xc3\xa9", "ASCII"},
                    {"serve --token \t", "--token: it is empty"},
                    {"serve --token a --token-file b", "only one"},
                    {"serve --token-file /nonexistent", "No such file"},
                    {"serve --tls-cert a", "--tls-cert needs --tls-key"},
                    {"serve --allow-host http://a", "host name"},
                    {"router --etcd e --etcd-password p", "--etcd-password needs --etcd-user"},
                    {node_line + "--listen a:1 --tls-ca a", "all of --tls-cert"},
                    {"router", "router needs --etcd"},
                    {node_line, "node needs --listen"},
                    {node_line + "--listen a:0", "port 0"},
                    {node_line + "--listen a:1 --advertise 0.0.0.0:1", "--advertise"},
                    {node_line + "--listen a:1 --replicas 8", "from 1 to 7"},
                    {node_line + "--listen a:1 --name \xff", "UTF-8"},
                    {"cluster drain", "drain needs NODE"},
                    {"cluster drain a b", "\"b\""},
                    {"create", "create needs NAME"},
                    {"create f --capacity 1.5", "whole number"},
                    {"create f --error-rate 0,1%", "0.01 or 1%"},
                    {"create f --window 7days", "12h or 7d"},
                    {"add f --capacity 5", "need --create"},
                    {"add f -x", "\"-x\""},
                    {"add f \xff", "UTF-8"},
                    {"add f --only present", "added or seen"},
                    {"check", "NAME, or --file"},
                    {"check f --encoding rot13", "hex or base64"},
                    {"load f", "load needs FILE"},
                    {"merge f", "merge needs --from"},
                    {"export f - --format java", "guava or bloomery"},
                    {"serve --log-format json --listen 0.0.0.0:1", R"("level":"critical","message":")"},
                    {"cluster status --url ftp://a", "https://HOST:PORT"},
                    {"cluster status --url http://a:99999", "http://HOST:PORT"}};
  for (const auto& [line, part] : cases) {
    SCOPED_TRACE(line);
    ASSERT_TRUE(std::holds_alternative<Exit>(parse(line)));
    const auto exit = parse_as<Exit>(line);
    EXPECT_EQ(exit.code, 2);
    EXPECT_NE(exit.text.find(part), std::string::npos) << exit.text;
    EXPECT_EQ(exit.text.find('\n'), exit.text.size() - 1) << exit.text;
  }
}

TEST(FlagValues, SizesAndTimesAreReadAsPeopleSpellThem) {
  for (const char* text : {"256MiB", "256mib", "256 MIB", "256Mi", "256m", "0.25GiB", "268435456"}) {
    EXPECT_EQ(parse_bytes(text).value_or(0), 256U << 20) << text;
  }
  EXPECT_EQ(parse_bytes("1.5GB").value_or(0), 1'500'000'000U);
  for (const char* text : {"", "MiB", "0MiB", "-1GiB", "nanb", "infb", "1e30TiB", "1,5GiB", "1MiBs"}) {
    EXPECT_FALSE(parse_bytes(text)) << text;
  }
  for (const char* text : {"90s", "90000MS", "1.5m", "1.5 min"}) EXPECT_EQ(parse_duration(text), 90s) << text;
  for (const char* text : {"", "s", "0s", "-1s", "11min", "1h"}) EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Machine, TheTightestCgroupAboveTheProcessSetsTheLimit) {
  const test::TempDir root;
  lay_out(root, {{"proc/self/cgroup", "0::/pods/one\n"},
                 {"sys/fs/cgroup/pods/memory.max", "1048576\n"},
                 {"sys/fs/cgroup/pods/cpu.max", "max 100000\n"},
                 {"sys/fs/cgroup/pods/one/memory.max", "max\n"},
                 {"sys/fs/cgroup/pods/one/cpu.max", "50000 100000\n"}});
  EXPECT_EQ(usable_memory_bytes(root.path()), 1048576U);
  EXPECT_EQ(usable_cpus(root.path()), 1U);
  lay_out(root, {{"sys/fs/cgroup/pods/one/memory.high", "524288\n"}});
  EXPECT_EQ(usable_memory_bytes(root.path()), 524288U);
}

TEST(Machine, AVersion1ContainerFindsItsLimitsAtTheTopOfTheMount) {
  const test::TempDir root;
  EXPECT_GT(usable_memory_bytes(root.path()), 2097152U);
  lay_out(root, {{"proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n"},
                 {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2097152\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(usable_memory_bytes(root.path()), 2097152U);
  EXPECT_EQ(usable_cpus(root.path()), 1U);
}

}  // namespace
}  // namespace bloomery
