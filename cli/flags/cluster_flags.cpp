#include "cli/flags/client_flags.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

CommandSpec cluster_command(ClusterAction action, const char* name, const char* help) {
  using enum ClusterAction;
  const auto command = std::make_shared<ClusterCommand>();
  command->action = action;
  CommandSpec spec = client_command(command, name, help);
  spec.group = "cluster";
  spec.flags.push_back(
      toggle("no-wait", "Return without waiting for shards to move", command->wait, parse_opposite));
  if (action == drain || action == undrain || action == remove) {
    spec.flags.push_back(operand("NODE", "The node's name", into(command->node, parse_label)));
  }
  if (action == recover) {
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
  using enum ClusterAction;
  return {
      cluster_command(status, "status", "Show the nodes and the health of the shards"),
      cluster_command(drain, "drain", "Move every shard off a node"),
      cluster_command(undrain, "undrain", "Let a drained node hold shards again"),
      cluster_command(remove, "remove", "Forget a node that is gone for good"),
      cluster_command(verify, "verify", "Compare the replicas of every shard"),
      cluster_command(recover, "recover", "Rebuild etcd's records, and find shards with no current replica")};
}

}  // namespace bloomery
