#include <strings.h>

#include <array>
#include <memory>

#include "cli/flag_table.hpp"
#include "cli/flag_values.hpp"
#include "common/base/limits.hpp"
#include "common/net/secret.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

Result<void> store_router_url(ClientOptions& options, std::string_view text) {
  constexpr std::string_view https = "https://";
  options.https = text.size() > https.size() && strncasecmp(text.data(), https.data(), https.size()) == 0;
  std::string_view rest = text.substr(options.https ? https.size() : 0);
  const Result<Address> address = parse_http_url(options.https ? fmt::format("http://{}", rest) : rest);
  if (!address) {
    return fail(ErrorCode::invalid_request, "{:?} is not of the form http://HOST:PORT or https://HOST:PORT",
                text.find('@') == std::string_view::npos ? text : "a URL with credentials");
  }
  options.router = *address;
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (options.https && address->port == 80 && !rest.ends_with(":80")) options.router.port = 443;
  return {};
}

Result<std::filesystem::path> parse_client_path(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_request, "it is empty; give a path");
  return std::filesystem::path{text};
}

std::vector<Flag> flags_of_every_client(ClientOptions& options) {
  const auto from_file = [](std::string_view path) { return read_secret_file(path); };
  return {{"url", "URL", "A router, by http or https", fmt::format("http://{}", default_http_address),
           Kind::optional, [&options](std::string_view text) { return store_router_url(options, text); }},
          {"token", "TOKEN", "The token that the router asks for", "", Kind::optional,
           into(options.token, parse_secret)},
          {"token-file", "FILE", "The same, from a file", "", Kind::optional, into(options.token, from_file)},
          {"ca-file", "FILE", "Certificates to trust for https, in place of the system's", "", Kind::optional,
           into(options.ca_file, parse_client_path)},
          {"json", "", "Print the outcome as JSON", "", Kind::toggle, into(options.json, parse_switch)}};
}

struct TransferVerb {
  TransferAction action;
  const char* name;
  const char* help;
  const char* path_help;
  bool one_filter;
  bool writes_filters;
};

constexpr auto transfer_verbs = std::to_array<TransferVerb>({
    {TransferAction::export_filter, "export", "Write a filter to a file", "The file, or - for stdout", true,
     false},
    {TransferAction::import_filter, "import", "Make a filter from an export", "The file, or - for stdin",
     true, true},
    {TransferAction::backup, "backup", "Export every filter into a folder", "A new or empty folder", false,
     false},
    {TransferAction::restore, "restore", "Import every filter of a backup", "The backup's folder", false,
     true},
});

CommandSpec transfer_command(const TransferVerb& verb) {
  const auto command = std::make_shared<TransferCommand>();
  command->action = verb.action;
  CommandSpec spec{
      .name = verb.name, .help = verb.help, .flags = flags_of_every_client(*command), .finish = [command] {
        return Command{*command};
      }};
  if (verb.one_filter) {
    spec.flags.push_back(
        {"NAME", "", "The filter's name", "", Kind::operand, into(command->name, parse_label)});
  }
  spec.flags.push_back({verb.one_filter ? "FILE" : "DIR", "", verb.path_help, "", Kind::operand,
                        into(command->path, parse_client_path)});
  if (verb.writes_filters) {
    spec.flags.push_back({"overwrite", "", "Replace a filter that has the same name", "", Kind::toggle,
                          into(command->overwrite, parse_switch)});
  }
  return spec;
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
  const auto command = std::make_shared<ClusterCommand>();
  command->action = verb.action;
  const auto parse_opposite = [](std::string_view text) {
    return parse_switch(text).map(std::logical_not{});
  };
  CommandSpec spec{.group = "cluster",
                   .name = verb.name,
                   .help = verb.help,
                   .flags = flags_of_every_client(*command),
                   .finish = [command] { return Command{*command}; }};
  spec.flags.push_back({"no-wait", "", "Return without waiting for shards to move", "", Kind::toggle,
                        into(command->wait, parse_opposite)});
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

std::vector<CommandSpec> client_commands() {
  std::vector<CommandSpec> table;
  for (const TransferVerb& verb : transfer_verbs) table.push_back(transfer_command(verb));
  for (const ClusterVerb& verb : cluster_verbs) table.push_back(cluster_command(verb));
  return table;
}

}  // namespace bloomery
