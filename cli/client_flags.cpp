#include <array>
#include <memory>

#include "cli/flag_table.hpp"
#include "cli/flag_values.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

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

std::vector<CommandSpec> client_commands() {
  std::vector<CommandSpec> table;
  for (const ClusterVerb& verb : cluster_verbs) table.push_back(cluster_command(verb));
  return table;
}

}  // namespace bloomery
