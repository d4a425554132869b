#include "node/state_machine/page_repair.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

bool another_current_replica_runs(const HostedShard& shard) {
  return std::ranges::any_of(shard.record().in_sync, [&context = shard.context](NodeId node) {
    return node != context.self && context.view->alive.contains(node);
  });
}

}  // namespace

void repair_pages(HostedShard& shard, std::uint64_t serial, const StoredDamage& damage) {
  if (!shard.machine.loaded() || !shard.replica.copy().owns_data_read_by(serial)) return;
  const auto report = [&](std::string_view remedy) {
    shard.replica.group().report(Severity::warning, "the scrub found that {}; {}", damage.cause, remedy);
  };
  ShardCache& cache = shard.machine.cache();
  RepairCounts& counts = shard.context.repairs;
  if (cache.shard.rewrite(damage)) {
    ++counts.from_memory;
    report("it is being written anew from memory");
    cache.checkpoints.hurry();
  } else if (another_current_replica_runs(shard)) {
    ++counts.from_peer;
    report("a peer will refill the shard");
    shard.replica.on_disk(serial, outcome::Damaged{damage.cause});
  } else {
    ++counts.impossible;
    report(
        shard.context.view->replicas > 1
            ? "no other current replica runs, so start the nodes that are down, and the next pass repairs it"
            : "there is no good copy to repair it from, so run `bloomery backup` before this process stops");
  }
}

}  // namespace bloomery::node
