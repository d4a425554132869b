#include "tests/node/replication/cluster.hpp"

#include <array>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node::script {
namespace {

// An Append shows the letters of its entries, and an Appended how far it matches.
std::string describe(const Envelope& envelope) {
  static constexpr std::array names{"Append",   "Appended", "PreVote", "PreVoteReply", "Prepare", "Promise",
                                    "TakeOver", "Outdated", "Chunk",   "ChunkStored",  "Reserve", "Reserved"};
  std::string text = names.at(envelope.message.index());
  if (!envelope.entries().empty()) text += ' ';
  for (const EntryPtr& entry : envelope.entries()) text += ToyMachine::letter_of(*entry);
  if (const auto* ack = std::get_if<message::Appended>(&envelope.message)) {
    text += fmt::format(" {}{}", ack->match, ack->resume_after ? " rejected" : "");
  }
  return text;
}

RecoveredLog recover(const MemoryDisk& disk, ToyMachine& machine) {
  RecoveredLog found{disk.meta};
  const LogMeta meta = disk.meta.value_or(LogMeta{});
  if (meta.incomplete) return found;
  machine.load(disk.checkpoint);
  found.checkpoint = machine.applied();
  for (const auto& [index, entry] : disk.entries) {
    if (found.epoch_starts.empty() || found.epoch_starts.back().epoch != entry->position.epoch) {
      found.epoch_starts.push_back(entry->position);
    }
    if (index <= found.checkpoint.index) continue;
    if (index > meta.commit) {
      found.unapplied.push_back(entry);
    } else if (machine.apply(*entry) == StateMachine::Applied::done) {
      found.replayed_bytes += weight(*entry);
    }
  }
  return found;
}

}  // namespace

class Cluster::Process final : private ReplicaOutput {
 public:
  Process(Cluster& cluster, NodeId id, bool stopped_cleanly)
      : cluster_(cluster),
        disk_(cluster.disk(id)),
        context{id,
                cluster.options_,
                TickClock{cluster},
                std::make_shared<const ClusterView>(cluster.view_),
                std::mt19937_64{++cluster.starts_},
                *this},
        machine([this](auto change) { return write_checkpoint(std::move(change)); }),
        replica(context, 0, machine, recover(disk_, machine), stopped_cleanly) {}

  void step() {
    replica.apply();
    replica.flush();
  }

 private:
  void send(NodeId to, Envelope envelope) override {
    cluster_.in_flight_[{context.self, to}].push_back(std::move(envelope));
  }
  void swap(Swap swap) override { swaps.push_back(std::move(swap)); }
  void report(ShardId /*shard*/, Severity /*severity*/, std::string text) override {
    cluster_.reports_ += fmt::format("{}: {}\n", context.self, text);
  }
  void submit(ShardId /*shard*/, std::uint64_t serial, LogJob job) override {
    disk_jobs.emplace_back([this, serial, job = std::move(job)] {
      std::visit([&](const auto& work) { this->run(serial, work); }, job);
    });
  }

  std::uint64_t write_checkpoint(std::function<void(std::vector<Record>&)> change) {
    disk_jobs.emplace_back([this, serial = context.next_serial(), change = std::move(change)] {
      change(disk_.checkpoint);
      if (!replica.awaits_salvage(serial)) return replica.on_disk(serial, outcome::PagesWritten{});
      machine.load(disk_.checkpoint);
      replica.on_salvaged();
    });
    return context.last_serial;
  }

  void run(std::uint64_t serial, const job::WriteLog& write) {
    disk_.meta = write.meta;
    for (const EntryPtr& entry : write.entries) disk_.entries[entry->position.index] = entry;
    std::erase_if(disk_.entries, [&](const auto& stored) {
      return stored.first <= write.meta.base.index || stored.first > write.meta.last;
    });
    replica.on_disk(serial, outcome::LogWritten{});
  }

  void run(std::uint64_t serial, const job::ReadLog& read) {
    outcome::LogRead found;
    for (LogIndex index = read.first; index <= read.last && disk_.entries.contains(index); ++index) {
      found.entries.push_back(disk_.entries.at(index));
    }
    replica.on_disk(serial, std::move(found));
  }

  // One record to a chunk.
  void run(std::uint64_t serial, const job::ReadSnapshot& /*read*/) {
    auto& left = snapshots_.try_emplace(serial, disk_.checkpoint).first->second;
    outcome::SnapshotRead read{.last = left.size() <= 1};
    if (!left.empty()) {
      read.records.push_back(left.front());
      left.erase(left.begin());
    }
    replica.on_disk(serial, std::move(read));
  }

  void run(std::uint64_t serial, job::CloseSnapshot /*close*/) { snapshots_.erase(serial); }

  Cluster& cluster_;
  MemoryDisk& disk_;
  std::map<std::uint64_t, std::vector<Record>> snapshots_;

 public:
  std::vector<std::function<void()>> disk_jobs;
  std::vector<Swap> swaps;
  ReplicaContext context;
  ToyMachine machine;
  Replica replica;
};

Cluster::Cluster(ReplicationOptions options, NodeId nodes)
    : options_(options),
      view_{.id = 1, .shards = 1, .replicas = 3, .founders = {1, 2, 3}, .records = {{0, 0, 1, {1, 2, 3}}}} {
  view_.target = {view_.founders};
  for (NodeId id = 1; id <= nodes; ++id) {
    view_.members.push_back({.id = id, .name = std::to_string(id)});
    view_.alive.insert(id);
  }
  for (NodeId id = 1; id <= nodes; ++id) start(id, true);
  INVARIANT(run_until([this] { return serves(1) && replica(3).log().commit() == 1; }));
}

Cluster::~Cluster() = default;

Replica& Cluster::replica(NodeId id) { return running_.at(id)->replica; }
ToyMachine& Cluster::machine(NodeId id) { return running_.at(id)->machine; }
bool Cluster::serves(NodeId id) { return replica(id).leader() != nullptr && replica(id).leader()->serves(); }

void Cluster::propose(NodeId leader, std::string_view letters, Reservation memory) {
  INVARIANT(replica(leader).leader() != nullptr);
  for (const char letter : letters) replica(leader).leader()->propose(ToyMachine::letter(letter), memory);
  running_.at(leader)->step();
}

Lines Cluster::deliver(NodeId from, NodeId to) {
  Lines lines;
  for (const Envelope& envelope : std::exchange(in_flight_[{from, to}], {})) {
    lines.push_back(describe(envelope));
    replica(to).on_message(envelope);
  }
  running_.at(to)->step();
  return lines;
}

Lines Cluster::drop(NodeId from, NodeId to) {
  Lines lines;
  for (const Envelope& envelope : std::exchange(in_flight_[{from, to}], {}))
    lines.push_back(describe(envelope));
  return lines;
}

void Cluster::sync(NodeId id) {
  Process& process = *running_.at(id);
  for (const auto& job : std::exchange(process.disk_jobs, {})) job();
  process.step();
}

void Cluster::tick(NodeId id) {
  Process& process = *running_.at(id);
  process.context.time.tick();
  process.replica.on_tick();
  process.step();
}

void Cluster::swap(Process& process, const Swap& swap) {
  SwapResult result{SwapOutcome::unknown};
  if (linked(process.context.self, store)) {
    result.outcome = swap.expected == record() ? SwapOutcome::swapped : SwapOutcome::refused;
    if (result.outcome == SwapOutcome::swapped) view_.records[0] = swap.next;
    result.current = record();
  }
  process.replica.on_swap(swap, result);
  process.step();
}

void Cluster::publish_view() {
  for (const auto& [id, process] : running_) {
    if (linked(id, store)) raise_marks(view_.marks, {{0, process->replica.group().mark()}});
  }
  for (const auto& [id, process] : running_) {
    if (!linked(id, store) || *process->context.view == view_) continue;
    process->context.view = std::make_shared<const ClusterView>(view_);
    process->replica.on_view();
    process->step();
  }
}

void Cluster::settle() {
  for (bool moved = true; std::exchange(moved, false);) {
    publish_view();
    for (const auto& [id, process] : running_) {
      moved = moved || !process->disk_jobs.empty() || !process->swaps.empty();
      sync(id);
      for (const Swap& asked : std::exchange(process->swaps, {})) swap(*process, asked);
    }
    for (const auto& [link, envelopes] : in_flight_) {
      if (envelopes.empty()) continue;
      moved = true;
      const auto [from, to] = link;
      static_cast<void>(linked(from, to) && running_.contains(to) ? deliver(from, to) : drop(from, to));
    }
    for (const auto& [id, process] : running_) moved = moved || !process->disk_jobs.empty();
  }
}

void Cluster::run_for(Duration time) {
  for (const Instant end = now_ + time; now_ < end;) {
    now_ += timing::tick;
    for (const auto& [id, process] : running_) tick(id);
    settle();
  }
}

bool Cluster::run_until(const std::function<bool()>& done) {
  for (const Instant end = now_ + 1min; !done(); run_for(timing::tick)) {
    if (now_ >= end) return false;
  }
  return true;
}

void Cluster::isolate(NodeId id) {
  cut(id, store);
  for (const Member& member : view_.members) cut(id, member.id);
}

void Cluster::crash(NodeId id) {
  running_.erase(id);
  for (const Member& member : view_.members) drop(id, member.id);
}

void Cluster::start(NodeId id, bool stopped_cleanly) {
  running_[id] = std::make_unique<Process>(*this, id, stopped_cleanly);
}

void Cluster::set_target(Nodes target) { view_.target = {std::move(target)}; }

void Cluster::take_checkpoint(NodeId id) {
  disk(id).checkpoint = machine(id).take_checkpoint(replica(id).log().offset_at(machine(id).applied().index));
}

}  // namespace bloomery::node::script
