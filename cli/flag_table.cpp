#include "cli/flag_table.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "cli/flag_values.hpp"
#include "cli/machine.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

constexpr std::uint32_t most_threads = 1024;
constexpr const char* default_http_address = "127.0.0.1:7600";

template <class Field, class Parse>
auto into(Field& field, Parse parse) {
  return [&field, parse](std::string_view text) -> Result<void> {
    auto value = parse(text);
    if (!value) return fail(value.error());
    field = std::move(*value);
    return {};
  };
}

auto count_up_to(std::uint32_t most) {
  return [most](std::string_view text) { return parse_count(text, most); };
}

Result<std::string> parse_folder(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_request, "the folder's name is empty");
  return std::string{text};
}

Flag http_listen_flag(Address& field) {
  return {"listen",
          "HOST:PORT",
          "Where clients reach the HTTP API",
          default_http_address,
          Kind::optional,
          into(field, parse_address)};
}

Flag etcd_flag(std::vector<std::string>& field) {
  return {"etcd",
          "URL[,URL]",
          "The client URLs of etcd",
          "",
          Kind::required_list,
          [&field](std::string_view text) -> Result<void> {
            field.emplace_back(text);
            return {};
          }};
}

Flag cluster_flag(std::string& field) {
  return {"cluster", "NAME",         "Clusters of different names can share one etcd",
          "default", Kind::optional, into(field, parse_label)};
}

// The rest is for requests, RocksDB and the kernel.
Flag max_memory_flag(std::uint64_t& field) {
  return {"max-memory",
          "SIZE",
          "Memory for filters; by default 3/4 of the cgroup's or the machine's",
          fmt::format("{}MiB", usable_memory_bytes() / 4 * 3 / limits::mib),
          Kind::optional,
          into(field, parse_bytes)};
}

Flag request_timeout_flag(Duration& field) {
  return {"request-timeout",
          "TIME",
          "How long to keep trying a shard before answering 503",
          "10s",
          Kind::optional,
          into(field, parse_duration)};
}

Flag threads_flag(std::uint32_t& field) {
  return {"threads",
          "N",
          "Event loops; by default one for each CPU that it may use",
          std::to_string(std::min(usable_cpus(), most_threads)),
          Kind::optional,
          into(field, count_up_to(most_threads))};
}

Flag log_level_flag(spdlog::level::level_enum& field) {
  return {"log-level", "LEVEL",        "debug, info, warn, error or off",
          "info",      Kind::optional, into(field, parse_log_level)};
}

CommandSpec serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  return {.name = "serve",
          .help = "Run everything in one process, with no etcd",
          .flags = {http_listen_flag(options->listen),
                    {"data", "DIR", "Where filters are stored", "./bloomery-data", Kind::optional,
                     into(options->data, parse_folder)},
                    max_memory_flag(options->max_memory_bytes),
                    request_timeout_flag(options->request_timeout),
                    threads_flag(options->threads),
                    log_level_flag(options->log_level)},
          .finish = [options] { return Command{*options}; }};
}

Result<Command> finish_node(NodeOptions node) {
  if (node.listen.port == 0) return fail(ErrorCode::invalid_request, "--listen: peers cannot dial port 0");
  if (node.advertise.host.empty()) {
    node.advertise = {is_wildcard(node.listen) ? host_name() : node.listen.host, node.listen.port};
  }
  const std::string advertised = to_string(node.advertise);
  if (is_wildcard(node.advertise) || node.advertise.port == 0 || !parse_address(advertised)) {
    return fail(ErrorCode::invalid_request,
                "peers cannot dial {:?}; give --advertise an address that they can", advertised);
  }
  if (node.name.empty()) node.name = advertised;
  return Command{std::move(node)};
}

CommandSpec node_command() {
  const auto options = std::make_shared<NodeOptions>();
  return {.name = "node",
          .help = "Run a storage node of a cluster",
          .flags = {etcd_flag(options->etcd),
                    {"listen", "HOST:PORT", "Where routers and other nodes connect", "", Kind::required,
                     into(options->listen, parse_address)},
                    {"data", "DIR", "Where its shards are stored", "", Kind::required,
                     into(options->data, parse_folder)},
                    {"advertise", "HOST:PORT",
                     "What others dial; by default --listen, with the host name for 0.0.0.0", "",
                     Kind::optional, into(options->advertise, parse_address)},
                    {"name", "NAME", "Its name in the cluster; by default the advertised address", "",
                     Kind::optional, into(options->name, parse_label)},
                    {"zone", "NAME", "Replicas go to distinct zones where they can", "", Kind::optional,
                     into(options->zone, parse_label)},
                    {"replicas", "N", "Copies of each shard, fixed by the first node; 3 if it names none", "",
                     Kind::optional, into(options->replicas, count_up_to(limits::replicas))},
                    {"shards", "N", "Shards in the cluster, fixed by the first node; 64 if it names none", "",
                     Kind::optional, into(options->shards, count_up_to(limits::shards))},
                    {"http-listen", "HOST:PORT", "Where to serve /healthz and /readyz", "", Kind::optional,
                     into(options->http_listen, parse_address)},
                    cluster_flag(options->cluster),
                    max_memory_flag(options->max_memory_bytes),
                    threads_flag(options->threads),
                    log_level_flag(options->log_level)},
          .finish = [options] { return finish_node(*options); }};
}

CommandSpec router_command() {
  const auto options = std::make_shared<RouterOptions>();
  return {.name = "router",
          .help = "Run a stateless front of a cluster",
          .flags = {etcd_flag(options->etcd), http_listen_flag(options->listen),
                    cluster_flag(options->cluster), request_timeout_flag(options->request_timeout),
                    threads_flag(options->threads), log_level_flag(options->log_level)},
          .finish = [options] { return Command{*options}; }};
}

struct ClusterVerb {
  ClusterAction action;
  const char* name;
  bool takes_node;
  const char* help;
};

constexpr auto cluster_verbs = std::to_array<ClusterVerb>({
    {ClusterAction::status, "status", false, "Show the nodes and the health of the shards"},
    {ClusterAction::drain, "drain", true, "Move every shard off a node"},
    {ClusterAction::undrain, "undrain", true, "Let a drained node hold shards again"},
    {ClusterAction::remove, "remove", true, "Forget a node that is gone for good"},
    {ClusterAction::verify, "verify", false, "Compare the replicas of every shard"},
    {ClusterAction::recover, "recover", false, "Rebuild etcd's records from the nodes"},
});

CommandSpec cluster_command(const ClusterVerb& verb) {
  const auto command = std::make_shared<ClusterCommand>(ClusterCommand{.action = verb.action});
  const auto parse_opposite = [](std::string_view text) {
    return parse_switch(text).map(std::logical_not{});
  };
  CommandSpec spec{
      .group = "cluster",
      .name = verb.name,
      .help = verb.help,
      .flags = {{"url", "URL", "A router", fmt::format("http://{}", default_http_address), Kind::optional,
                 into(command->router, parse_http_url)},
                {"json", "", "Print the router's JSON", "", Kind::toggle, into(command->json, parse_switch)},
                {"no-wait", "", "Return without waiting for shards to move", "", Kind::toggle,
                 into(command->wait, parse_opposite)}},
      .finish = [command] { return Command{*command}; }};
  if (verb.takes_node) {
    spec.flags.push_back(
        {"NODE", "", "The node's name", "", Kind::operand, into(command->node, parse_label)});
  }
  if (verb.action == ClusterAction::recover) {
    spec.flags.push_back({"force", "", "Go on without a minority of nodes that are gone for good", "",
                          Kind::toggle, into(command->force, parse_switch)});
    spec.flags.push_back({"replicas", "N", "The cluster's --replicas, where the records leave it in doubt",
                          "", Kind::optional, into(command->replicas, count_up_to(limits::replicas))});
  }
  return spec;
}

}  // namespace

std::vector<CommandSpec> command_table() {
  std::vector<CommandSpec> table{serve_command(), node_command(), router_command()};
  for (const ClusterVerb& verb : cluster_verbs) table.push_back(cluster_command(verb));
  return table;
}

}  // namespace bloomery
