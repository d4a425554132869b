#include "tests/simulation/auditor.hpp"

#include <algorithm>
#include <array>

#include "common/wire/codec.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::sim {

using namespace node;

void Auditor::on_step(NodeId node, const Host& host, const Outbox& out) {
  std::vector<Watched>& watched = watched_[node];
  for (const DiskJob& job : out.disk_jobs) {
    if (const auto* write = std::get_if<job::WriteLog>(&job.work)) {
      on_write(node, host.shard(job.shard), *write, watched[job.shard]);
    } else if (const auto* pages = std::get_if<job::WritePages>(&job.work)) {
      if (pages->flush && !pages->wipe) world_.count("disk: checkpoint or snapshot written");
    } else if (std::holds_alternative<job::ReadLog>(job.work)) {
      world_.count("disk: log read for a follower");
    } else if (std::holds_alternative<job::FetchCold>(job.work)) {
      world_.count(host.shard(job.shard).replica.leader() != nullptr ? "cold: fetched by a leader"
                                                                     : "cold: fetched by a follower");
    } else if (std::holds_alternative<job::ReadCatalog>(job.work)) {
      world_.count("cold: listed");
    } else if (std::holds_alternative<job::ReadSchedule>(job.work)) {
      world_.count("cold: schedule read");
    }
  }
  for (const auto& [to, envelope] : out.messages) {
    const auto valid = [](const EntryPtr& entry) { return well_formed(entry->payload); };
    require(well_formed(envelope) && std::ranges::all_of(envelope.entries(), valid),
            "node {} sent a malformed message", node);
    count(envelope.message);
  }
  require(out.heartbeats.empty() || host.view().version > oldest_version,
          "node {} gathered heartbeats before the version rose", node);
  for (const auto& [to, replies] : out.heartbeat_replies) {
    for (const HeartbeatReply& reply : replies.shards)
      world_.count(reply.granted ? "idle: lease granted" : "idle: heartbeat refused");
  }
  for (const Diagnostic& line : out.diagnostics) count(line);
}

void Auditor::check_commits(NodeId node, ShardId shard, const Log& log) {
  Watched& watched = watched_[node][shard];
  if (log.commit() == watched.commit || expects_forks) return;
  std::vector<Epoch>& epochs = committed_[shard];
  epochs.resize(std::max<std::size_t>(epochs.size(), log.commit() + 1));
  for (LogIndex index = std::max(watched.commit + 1, log.base().index); index <= log.commit(); ++index) {
    const Epoch epoch = log.position_at(index).epoch;
    require(epochs[index] == 0 || epochs[index] == epoch,
            "committed entries differ: entry {} of shard {} is of epoch {} on node {}, and of {} elsewhere",
            index, shard, epoch, node, epochs[index]);
    epochs[index] = epoch;
  }
  watched.commit = log.commit();
}

void Auditor::on_write(NodeId node, const HostedShard& shard, const job::WriteLog& write, Watched& watched) {
  for (const EntryPtr& entry : write.entries) {
    const std::string bytes = codec::encode(entry);
    const auto [first, fresh] = entries_.try_emplace({shard.id, entry->position}, bytes);
    if (fresh) {
      count(command_of(*entry));
      follow_split(node, shard, command_of(*entry));
    }
    require(first->second == bytes, "shard {} has two entries {} of epoch {}", shard.id,
            entry->position.index, entry->position.epoch);
  }
  if (!write.entries.empty() && write.entries.front()->position.index <= watched.written) {
    world_.count("log: truncated at a conflict");
  }
  if (watched.written > 0 && write.meta.base.index > watched.base) world_.count("log: trimmed");
  watched.base = write.meta.base.index;
  watched.written = write.meta.last;
}

void Auditor::follow_split(NodeId node, const HostedShard& shard, const Command& command) {
  using Kind = SplitStep::Kind;
  const auto tell = [&](Kind kind, FilterId filter, const Split& split = {}) {
    for (const SplitWatcher& watcher : split_watchers) watcher({kind, filter, node, split});
  };
  if (const auto* begin = std::get_if<command::BeginSplit>(&command)) {
    sealed_.erase(begin->filter.id);
    tell(Kind::begin, begin->filter.id, begin->split);
  } else if (const auto* divide = std::get_if<request::Divide>(&command)) {
    tell(Kind::divide, divide->filter.id);
  } else if (const auto* turn = std::get_if<command::Fill>(&command)) {
    const bool sealed = sealed_.contains(turn->fill.filter.id);
    if (!turn->fill.patch.hashes.empty())
      world_.count(sealed ? "split: patched after the seal" : "split: patched before the seal");
    tell(sealed ? Kind::last_fill : Kind::fill, turn->fill.filter.id);
  } else if (const auto* seal = std::get_if<command::Seal>(&command)) {
    sealed_.insert(seal->parent.filter);
    tell(Kind::seal, seal->parent.filter);
  } else if (const auto* outcome = std::get_if<command::FinishStep>(&command)) {
    if (!shard.machine.loaded() || !shard.state().catalog().unfinished().contains(outcome->name)) return;
    const auto entry = shard.state().catalog().entry(outcome->name);
    if (entry && entry->intent && entry->intent->step == Step::copying)
      tell(Kind::decide, entry->descriptor.id);
  } else if (const auto* make = std::get_if<request::MakePartitions>(&command);
             make && make->only_last_split) {
    const Descriptor& filter = make->descriptor;
    tell(filter.is_splitting() ? Kind::make_half : Kind::retire, filter.id);
    if (filter.is_splitting() || !splits_.emplace(filter.id, filter.splits.size()).second) return;
    if (filter.splits.back().status == Split::Status::abandoned) return world_.count("split: abandoned");
    world_.count("split: done");
    world_.count(filter.goal.kind().can(filter::Capability::rotate)   ? "split: done, of a rolling filter"
                 : filter.goal.kind().can(filter::Capability::resize) ? "split: done, of a table"
                                                                      : "split: done, of a Bloom filter");
  }
}

void Auditor::count(const Message& message) {
  world_.count("replica: sent a message");
  if (const auto* promise = std::get_if<message::Promise>(&message)) {
    if (!promise->uncommitted.empty()) world_.count("election: later log offered for adoption");
  } else if (const auto* chunk = std::get_if<message::Chunk>(&message)) {
    if (chunk->last && chunk->number > 1) world_.count("snapshot: of three chunks or more");
  } else if (const auto* reserved = std::get_if<message::Reserved>(&message)) {
    if (reserved->only_free) world_.count("memory: refused by a follower");
  } else if (std::holds_alternative<message::TakeOver>(message)) {
    world_.count("election: handover offered");
  }
}

void Auditor::count(const Command& command) {
  if (const auto* outcome = std::get_if<command::FinishStep>(&command)) {
    world_.count(outcome->failure ? "catalog: create undone" : "catalog: intent concluded");
  } else if (std::holds_alternative<command::Grow>(command)) {
    world_.count("filter: grew");
  } else if (std::holds_alternative<command::AddMany>(command)) {
    world_.count("filter: shared an entry");
  } else if (const auto* add = std::get_if<command::Add>(&command)) {
    if (!add->keys->earlier.empty()) world_.count("split: an add inherited answers");
  }
}

void Auditor::count(const Diagnostic& line) {
  struct Path {
    std::string_view words;
    std::string_view name;
  };
  static constexpr std::array paths{
      Path{"installed a snapshot", "snapshot: installed"},
      Path{"cannot take the snapshot", "snapshot: refused"},
      Path{"damaged: ", "replica: found damaged"},
      Path{"has moved away", "replica: discarded after a move"},
      Path{"lost the end of its log", "election: winner had lost its tail"},
      Path{", after ", "election: another node leads"},
  };
  for (const auto& [words, name] : paths) {
    if (line.text.find(words) != std::string::npos) world_.count(name);
  }
  require(expects_forks || line.text.find("lacks entries that were committed") == std::string::npos,
          "committed entries differ: {}", line.text);
}

}  // namespace bloomery::sim
