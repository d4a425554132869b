#include "tests/simulation/faults.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "tests/simulation/directory.hpp"

namespace bloomery::sim {
namespace {

constexpr std::size_t most_members = 7;

}  // namespace

Faults::Faults(Simulation& cluster)
    : cluster_(cluster),
      world_(cluster.world),
      random_(world_.random),
      longest_gap_(random_.one_of<Duration>({500ms, 1200ms, 2500ms})),
      ambush_percent_(random_.one_of<std::uint64_t>({0, 30, 70})) {
  cluster_.etcd.on_swapped = std::bind_front(&Faults::ambush, this);
  cluster_.watch_splits(std::bind_front(&Faults::ambush_split, this));
  static constexpr std::array all{
      Kind{"fault: frames lost, late or repeated", &Faults::storm},
      Kind{"fault: node cut off", &Faults::isolate},
      Kind{"fault: links cut one way", &Faults::cut_links},
      Kind{"fault: network split", &Faults::split},
      Kind{"fault: pause", &Faults::pause},
      Kind{"fault: pause set for mid-step", &Faults::pause_in_mid_step},
      Kind{"fault: crash", &Faults::crash},
      Kind{"fault: power cut", &Faults::cut_power},
      Kind{"fault: stop", &Faults::stop},
      Kind{"fault: disk stalled", &Faults::stall_disk},
      Kind{"fault: disk slow", &Faults::slow_disk},
      Kind{"fault: disk short of space", &Faults::fill_disk},
      Kind{"fault: memory tight", &Faults::squeeze_memory},
      Kind{"fault: etcd erratic", &Faults::upset_etcd},
      Kind{"fault: etcd frozen", &Faults::freeze_etcd},
      Kind{"fault: join", &Faults::join},
      Kind{"fault: drain", &Faults::drain},
      Kind{"fault: removal", &Faults::remove, true},
      Kind{"fault: node emptied", &Faults::replace, true},
      Kind{"fault: log tail lost", &Faults::lose_log_tail, true},
      Kind{"fault: directory rolled back", &Faults::roll_back, true},
      Kind{"fault: page corrupt", &Faults::corrupt_page, true},
      Kind{"fault: log corrupt", &Faults::corrupt_log, true},
      Kind{"fault: journal corrupt", &Faults::corrupt_journal, true},
      Kind{"fault: journal writes lost", &Faults::lose_journal_writes, true},
  };
  for (auto left = random_.between(2, 12); left > 0; --left)
    kinds_.push_back(all.at(random_.below(all.size())));
}

void Faults::run_for(Duration span) {
  end_ = world_.now() + span;
  data_lost_ = corrupted_;
  later(random_.between(0ms, longest_gap_), [this] { keep_striking(); });
}

void Faults::later(Duration delay, World::Action action) {
  if (world_.now() + delay < end_) world_.after(delay, std::move(action));
}

void Faults::keep_striking() {
  later(random_.between(0ms, random_.percent(25) ? 30ms : longest_gap_), [this] { keep_striking(); });
  strike(choose_victim());
}

// A change of leader or of set takes milliseconds, and would seldom meet a fault by chance.
void Faults::ambush(const ShardRecord& before, const ShardRecord& after) {
  if (!random_.percent(ambush_percent_)) return;
  if (before.leader != after.leader && cluster_.view().member(before.leader) != nullptr &&
      random_.percent(30)) {
    // If it was replaced early, it still has its lease (R10).
    return later(0s, [this, deposed = before.leader] {
      world_.count("fault: leader cut off as it is replaced");
      cluster_.isolate(deposed, node::timing::lease_wait(node::timing::longest_lease));
    });
  }
  strike_soon(random_.one_of({before.leader, after.leader, random_.one_of(after.in_sync)}));
}

// So does a split, in about ten steps.
void Faults::ambush_split(const SplitStep& step) {
  if (random_.percent(ambush_percent_ / 8))
    strike_soon(random_.percent(70) ? step.node : choose_victim().id());
}

void Faults::strike_soon(NodeId victim) {
  later(random_.between(0ms, random_.one_of<Duration>({200us, 10ms})), [this, victim] {
    if (cluster_.view().member(victim) != nullptr) strike(cluster_.node(victim));
  });
}

void Faults::strike(NodeProcess& victim) {
  if (victim.in_mid_step()) return;
  const Kind& kind = random_.one_of(kinds_);
  if (kind.loses_data && !can_lose_data()) return;
  data_lost_ = data_lost_ || kind.loses_data;
  world_.trace("faults", "{}, at {}", kind.name, victim.name());
  world_.count(kind.name);
  (this->*kind.strike)(victim);
}

NodeProcess& Faults::choose_victim() {
  const NodeId leader = random_.one_of(cluster_.view().records).leader;
  const bool hit_leader = cluster_.view().member(leader) != nullptr && random_.percent(40);
  return cluster_.node(hit_leader ? leader : random_.one_of(cluster_.members()));
}

Duration Faults::some_time() { return random_.between(0ms, random_.one_of<Duration>({300ms, 2s, 4s, 6s})); }

bool Faults::can_spare_a_node() const {
  return std::ranges::count(cluster_.view().members, false, &Member::draining) > cluster_.view().replicas;
}

// With two replicas or more, the in-sync set has another that holds all that is committed.
bool Faults::can_lose_data() const { return cluster_.view().replicas > 1 && !data_lost_; }

void Faults::storm(NodeProcess& /*victim*/) {
  const auto chance = [this] { return random_.one_of<std::uint64_t>({0, 2, 10, 30}); };
  cluster_.network.weather = {chance(), chance(), chance(), random_.one_of<Duration>({5ms, 200ms, 4s})};
  later(2 * some_time(), [this] { cluster_.network.weather = {}; });
}

void Faults::isolate(NodeProcess& victim) {
  const Duration length = some_time();
  const auto cut = [&](const Process* other) {
    cluster_.network.cut(&victim, other, length);
    cluster_.network.cut(other, &victim, length);
  };
  if (random_.percent(80)) {
    for (const NodeId peer : cluster_.members()) cut(&cluster_.node(peer));
  }
  if (random_.percent(70)) cut(Network::etcd);
  for (const std::size_t router : {0U, 1U}) {
    if (random_.percent(50)) cut(&cluster_.router(router));
  }
}

void Faults::cut_links(NodeProcess& victim) {
  const Duration length = some_time();
  const bool outward = random_.percent(50);
  std::vector<Process*> others = cluster_.processes();
  others.push_back(nullptr);
  for (const Process* other : others) {
    if (random_.percent(60))
      cluster_.network.cut(outward ? &victim : other, outward ? other : &victim, length);
  }
}

void Faults::split(NodeProcess& /*victim*/) {
  const Duration length = some_time();
  std::array<std::vector<const Process*>, 2> sides{{{Network::etcd}, {}}};
  for (const Process* process : cluster_.processes()) sides.at(random_.below(2)).push_back(process);
  for (const Process* one : sides[0]) {
    for (const Process* other : sides[1]) {
      cluster_.network.cut(one, other, length);
      cluster_.network.cut(other, one, length);
    }
  }
}

void Faults::pause(NodeProcess& victim) {
  Process& process = random_.percent(15) ? cluster_.router(random_.below(2)) : static_cast<Process&>(victim);
  process.pause(some_time());
}

void Faults::pause_in_mid_step(NodeProcess& victim) {
  const Duration length = some_time();
  if (random_.percent(50)) return victim.pause_in_next_call(length);
  victim.pause_at_reading(random_.between(1, 60), length);
}

void Faults::crash(NodeProcess& victim) {
  if (victim.in_mid_step()) return;
  random_.percent(30) ? victim.kill() : victim.crash();
  later(some_time(), [&victim] { victim.start(); });
}

// The disks stall first, so that there is something to lose.
void Faults::cut_power(NodeProcess& /*victim*/) {
  const Duration warning = random_.between(0ms, 600ms);
  for (const NodeId id : cluster_.members()) {
    NodeProcess& node = cluster_.node(id);
    if (random_.percent(60)) node.disk().stall(warning + 1ms, true, true);
    if (random_.percent(90)) later(warning, [this, &node] { crash(node); });
  }
}

void Faults::stop(NodeProcess& victim) {
  victim.stop();
  later(some_time(), [&victim] { victim.start(); });
}

void Faults::stall_disk(NodeProcess& victim) {
  const std::uint64_t workers = random_.between(1, 3);
  victim.disk().stall(some_time(), (workers & 1U) != 0, (workers & 2U) != 0);
}

void Faults::slow_disk(NodeProcess& victim) {
  victim.disk().longest_job = random_.one_of<Duration>({2ms, 30ms, 200ms, 900ms});
}

void Faults::fill_disk(NodeProcess& victim) {
  const bool full = random_.percent(40);
  victim.disk().run_short(some_time(), full);
}

void Faults::squeeze_memory(NodeProcess& victim) {
  const bool replies_too = random_.percent(20);
  victim.squeeze_memory(random_.below(4 * limits::kib), replies_too);
  later(2 * some_time(), [&victim] { victim.relieve_memory(); });
}

void Faults::upset_etcd(NodeProcess& /*victim*/) {
  cluster_.etcd.doubtful_swaps = random_.one_of<std::uint64_t>({0, 30, 80});
  cluster_.etcd.longest_lag = random_.one_of<Duration>({5ms, 300ms, 3s});
}

void Faults::freeze_etcd(NodeProcess& /*victim*/) { cluster_.etcd.freeze(some_time()); }

void Faults::join(NodeProcess& /*victim*/) {
  if (cluster_.view().members.size() < most_members) cluster_.join();
}

void Faults::drain(NodeProcess& victim) {
  Member member = *cluster_.view().member(victim.id());
  if (!member.draining && !can_spare_a_node()) cluster_.join();
  member.draining = !member.draining;
  cluster_.etcd.put(member);
}

// A swap that adds it may be on its way, so even a drained node counts as a loss.
void Faults::remove(NodeProcess& victim) {
  const Member member = *cluster_.view().member(victim.id());
  const bool needs_stand_in = !member.draining && !can_spare_a_node();
  cluster_.remove(victim.id());
  if (needs_stand_in) cluster_.join();
}

void Faults::replace(NodeProcess& victim) { cluster_.replace(victim.id()); }

void Faults::go_back(NodeProcess& victim, std::string_view prefix, Duration longest) {
  if (!victim.running() || victim.stopping()) return;
  later(random_.between(0ms, longest), [this, &victim, prefix, earlier = victim.disk().copy()] {
    if (!victim.running() || victim.in_mid_step()) return;
    crash(victim);
    victim.disk().restore(earlier, prefix);
  });
}

void Faults::lose_log_tail(NodeProcess& victim) { go_back(victim, Directory::log, 700ms); }

void Faults::roll_back(NodeProcess& victim) { go_back(victim, "", 4s); }

void Faults::corrupt_page(NodeProcess& victim) {
  data_lost_ = corrupted_ = victim.disk().flip_bit_in_database(Directory::pages) != nullptr;
  if (random_.percent(50)) crash(victim);
}

void Faults::corrupt_log(NodeProcess& victim) {
  data_lost_ = corrupted_ = victim.disk().flip_bit_in_database(Directory::log) != nullptr;
  if (random_.percent(50)) crash(victim);
}

void Faults::corrupt_journal(NodeProcess& victim) {
  corrupted_ = true;
  if (random_.percent(70)) crash(victim);
  victim.disk().flip_bit_in_file(Directory::journal);
}

void Faults::lose_journal_writes(NodeProcess& victim) {
  crash(victim);
  victim.disk().zero_sectors(Directory::journal);
}

}  // namespace bloomery::sim
