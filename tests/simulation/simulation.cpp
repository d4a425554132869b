#include "tests/simulation/simulation.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tests/simulation/checkup.hpp"
#include "tests/simulation/describe.hpp"

namespace bloomery::sim {
namespace {

std::string member_name(NodeId id) { return fmt::format("n{}", id); }

std::vector<Member> founders(std::uint32_t count, ProtocolVersion version) {
  std::vector<Member> members;
  for (NodeId id = 1; id <= count; ++id)
    members.push_back({.id = id, .name = member_name(id), .version = version});
  return members;
}

}  // namespace

Simulation::Simulation(const Options& options)
    : world(options.seed, options.tracing),
      network(world),
      etcd(world, network, founders(options.nodes, options.version), options.shards, options.replicas),
      options_(options),
      auditor_(world, options.shards) {
  for (NodeId id = 1; id <= options.nodes; ++id) add_node(member_name(id));
  for (const char* name : {"left", "right"}) {
    RouterProcess& router = routers_.emplace_back(world, network, name, options.request_timeout);
    set_clock(router);
    router.start(etcd);
  }
}

void Simulation::set_clock(Process& process) {
  if (options_.skewed_clocks) process.set_clock_rate(world.random.one_of({900, 900, 970, 1040, 1100, 1100}));
}

NodeId Simulation::add_node(const std::string& name) {
  const NodeId id = nodes_.size() + 1;
  NodeProcess& added = nodes_.emplace_back(
      NodeProcess::Surroundings{world, network, etcd, auditor_, options_.tuning, options_.memory_bytes,
                                options_.loops, options_.journal_bytes, options_.purge_period,
                                options_.long_lease_percent, options_.replace_after},
      id);
  set_clock(added);
  if (view().member(id) == nullptr) etcd.put({.id = id, .name = name});
  added.start();
  return id;
}

std::vector<NodeId> Simulation::members() const {
  std::vector<NodeId> ids;
  for (const Member& member : view().members) ids.push_back(member.id);
  return ids;
}

std::vector<Process*> Simulation::processes() {
  std::vector<Process*> all;
  for (const NodeId id : members()) all.push_back(&node(id));
  for (RouterProcess& router : routers_) all.push_back(&router);
  return all;
}

NodeId Simulation::join() { return add_node(member_name(nodes_.size() + 1)); }

void Simulation::drain(NodeId id) {
  Member member = *view().member(id);
  member.draining = true;
  etcd.put(member);
}

void Simulation::upgrade() {
  for (Member member : std::vector{view().members}) {
    if (std::exchange(member.version, newest_version) != newest_version) etcd.put(member);
  }
}

void Simulation::remove(NodeId id) {
  node(id).crash();
  etcd.remove(id);
}

NodeId Simulation::replace(NodeId id) {
  node(id).crash();
  return add_node(std::string{view().member(id)->name});
}

void Simulation::isolate(NodeId id, Duration length) {
  std::vector<Process*> others = processes();
  others.push_back(nullptr);
  for (const Process* other : others) {
    network.cut(&node(id), other, length);
    network.cut(other, &node(id), length);
  }
}

filter::KindId Simulation::some_growing_kind() {
  if (view().version == oldest_version || world.random.percent(65)) return filter::KindId::bloom;
  return world.random.one_of({filter::KindId::set, filter::KindId::counted_hashes});
}

bool Simulation::splits_bloom_filters() const {
  return split_bytes() < 2 * filter::page_bytes && options_.memory_bytes > limits::mib;
}

filter::Goal Simulation::perhaps_splitting(filter::Goal goal, std::uint64_t percent) {
  using filter::KindId;
  if (view().version == oldest_version || !world.random.percent(percent)) return goal;
  if (goal.kind().can(filter::Capability::resize)) {
    // One that cannot grow splits only if its keys are so many that they fall evenly.
    if (!goal.grow) goal.capacity = std::uint64_t{goal.partitions} << 26U;
    return goal;
  }
  if (goal.kind_id == KindId::bloom) goal.kind_id = KindId::ordered_bloom;
  if (goal.kind_id == KindId::rolling) goal.kind_id = KindId::ordered_rolling;
  if (!goal.kind().can(filter::Capability::split) || !splits_bloom_filters()) return goal;
  goal.grow = true;
  goal.partitions = std::min(goal.partitions, 2U);
  const auto keys = world.random.one_of<std::uint64_t>({10'000, 10'000, 20'000});
  if (world.random.percent(50)) {
    // Only its second layer is large.
    goal.capacity = std::min<std::uint64_t>(goal.capacity, 30);
    goal.expansion = static_cast<std::uint32_t>(keys / goal.first_capacity());
  } else {
    goal.capacity = keys * goal.partitions * (goal.window_seconds > 0 ? filter::rotations_per_window - 1 : 1);
  }
  return goal;
}

void Simulation::mend() {
  world.trace("faults", "end");
  network.mend();
  etcd.freeze(0s);
  etcd.longest_lag = 5ms;
  etcd.doubtful_swaps = 0;
  for (Process* process : processes()) process->resume();
  for (const NodeId id : members()) {
    node(id).disk().mend();
    node(id).relieve_memory();
    node(id).pause_in_next_call(std::nullopt);
    node(id).start();
  }
}

void Simulation::check_at(NodeId id, const Descriptor& filter, const std::string& key,
                          std::function<void(filter::Answer)> done) {
  std::array<std::uint32_t, 1> partition{};
  std::vector<filter::KeyHash> hashes(1);
  filter.goal.kind().hashing().hash_keys(std::array{std::string_view{key}}, filter.seed,
                                         filter.goal.partitions, partition, hashes);
  const PartitionMap map{filter, view().shards};
  partition[0] = map.tree().partition_of(partition[0], hashes[0]);
  KeyBatch keys{{filter.id, filter.generation}, {{partition[0], 1}}, std::move(hashes)};
  node(id).call({.shard = map.shard_of(partition[0]),
                 .request = std::make_shared<const Request>(request::Check{std::move(keys)})},
                [done = std::move(done)](const Reply& reply) {
                  if (const auto* given = std::get_if<response::Answers>(&reply.response)) {
                    done(given->answers.at(0));
                  }
                });
}

std::optional<std::string> Simulation::ailment() {
  std::vector<const NodeProcess*> nodes;
  for (const NodeId id : members()) nodes.push_back(&node(id));
  return find_ailment(view(), nodes);
}

void Simulation::heal(Duration limit) {
  const auto healed = [this] {
    // One that was stopping when the faults ended is down by now.
    for (const NodeId id : members()) node(id).start();
    return !ailment();
  };
  if (world.run_until(healed, limit, 100ms)) return;
  for (const NodeId id : members()) {
    for (ShardId shard = 0; shard < view().shards && node(id).host(shard) != nullptr; ++shard) {
      world.trace(node(id).name(), "shard {}: {}", shard,
                  describe(node(id).host(shard)->shard(shard).report()));
    }
  }
  throw Violation{"the cluster does not heal: " + ailment().value_or("")};
}

void Simulation::read_at_rest(const std::function<void()>& reads) {
  do {
    heal();
    damage_before_reads_ = damage_found();
    reads();
  } while (std::exchange(must_read_again_, false));
}

void Simulation::on_failed_at_rest(const Error& error) {
  require(error.code == ErrorCode::unavailable && damage_found() > damage_before_reads_,
          "a cluster at rest failed a check: {}", error.message);
  world.count("client: read again after damage");
  must_read_again_ = true;
}

std::uint64_t Simulation::damage_found() const {
  const auto found = world.tally.find("replica: found damaged");
  return found == world.tally.end() ? 0 : found->second;
}

}  // namespace bloomery::sim
