#include "cli/flags/client_flags.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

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
    {ClusterAction::recover, "recover", false,
     "Rebuild etcd's records, and find shards with no current replica"},
});

CommandSpec cluster_command(const ClusterVerb& verb) {
  const auto command = std::make_shared<ClusterCommand>();
  command->action = verb.action;
  CommandSpec spec = client_command(command, verb.name, verb.help);
  spec.group = "cluster";
  spec.flags.push_back(
      toggle("no-wait", "Return without waiting for shards to move", command->wait, parse_opposite));
  if (verb.takes_node) {
    spec.flags.push_back(operand("NODE", "The node's name", into(command->node, parse_label)));
  }
  if (verb.action == ClusterAction::recover) {
    spec.flags.push_back(
        toggle("force", "Go on without a minority of nodes that are gone for good", command->force));
    spec.flags.push_back(toggle("accept-loss",
                                "Let the best copy that is left lead a shard that has no current one",
                                command->accept_loss));
    spec.flags.push_back(option("replicas", "N",
                                "The cluster's --replicas, where the records leave it in doubt",
                                into(command->replicas, count_up_to(limits::replicas))));
  }
  return spec;
}

}  // namespace

std::vector<CommandSpec> cluster_commands() {
  std::vector<CommandSpec> table;
  for (const ClusterVerb& verb : cluster_verbs) table.push_back(cluster_command(verb));
  return table;
}

}  // namespace bloomery
