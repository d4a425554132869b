#include "node/replication/replica.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/overloaded.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

std::string names_of(const Core& core, const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeId node : nodes) names.push_back(core.name_of(node));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

Replica::Replica(ThreadContext& context, ShardId shard, RecoveredShard recovered, bool stopped_cleanly)
    : core_(context, shard, std::move(recovered), stopped_cleanly),
      role_(std::in_place_type<Follower>, core_),
      stand_not_before_(context.awake) {}

void Replica::on_message(const Envelope& envelope) {
  on_record(envelope.record);
  core_.raise_mark(envelope.mark);
  core_.grants.on_heard(envelope.from, envelope.record.epoch);
  if (envelope.record.epoch == core_.record.epoch) {
    std::visit([&](const auto& message) { this->take(envelope.from, message); }, envelope.message);
  } else if (!std::holds_alternative<message::Outdated>(envelope.message)) {
    core_.send(envelope.from, message::Outdated{});
  }
}

void Replica::take(NodeId from, const message::Append& append) {
  auto* follower = std::get_if<Follower>(&role_);
  if (follower != nullptr && from == core_.record.leader) follower->on_append(core_, append);
}

void Replica::take(NodeId from, const message::Appended& ack) {
  if (auto* leader = std::get_if<Leader>(&role_)) leader->on_ack(core_, from, ack);
}

void Replica::take(NodeId from, const message::PreVote& pre_vote) {
  core_.send(from, message::PreVoteReply{pre_vote.id, from != core_.record.leader && trusts_leader()});
}

void Replica::take(NodeId from, const message::PreVoteReply& reply) {
  if (candidate_) candidate_->on_pre_vote_reply(from, reply);
}

void Replica::take(NodeId from, const message::Prepare& prepare) {
  core_.send(from, LeaderElect::promise(core_, prepare));
}

void Replica::take(NodeId from, const message::Promise& promise) {
  if (auto* elect = std::get_if<LeaderElect>(&role_)) elect->on_promise(core_, from, promise);
}

void Replica::take(NodeId /*from*/, const message::TakeOver& /*invitation*/) {
  if (may_stand()) candidate_.emplace(core_, true);
}

void Replica::take(NodeId /*from*/, const message::Chunk& chunk) {
  if (auto* follower = std::get_if<Follower>(&role_)) follower->on_chunk(core_, chunk);
}

void Replica::take(NodeId from, const message::ChunkStored& stored) {
  if (auto* leader = std::get_if<Leader>(&role_)) leader->on_chunk_stored(core_, from, stored);
}

void Replica::take(NodeId from, const message::Reserve& reserve) {
  if (reserve.memory.bytes == 0) return static_cast<void>(core_.holds.release(reserve.memory.id));
  using Outcome = MemoryHolds::Outcome;
  ThreadContext& context = core_.context;
  const std::uint64_t ceiling = context.memory.filter_ceiling();
  const Outcome outcome = reserve.filter.bytes_on(context.self, core_.shard, context.view->records) > ceiling
                              ? Outcome::too_large
                              : core_.holds.hold(context, reserve.memory);
  message::Reserved answer{.id = reserve.memory.id, .making_room = outcome == Outcome::making_room};
  if (outcome != Outcome::held) answer.only_free = outcome == Outcome::refused ? 0 : ceiling;
  core_.send(from, answer);
}

void Replica::take(NodeId from, const message::Reserved& reserved) {
  if (auto* leader = std::get_if<Leader>(&role_)) leader->on_reserved(core_, from, reserved);
}

void Replica::on_disk(DiskResult result) {
  auto* follower = std::get_if<Follower>(&role_);
  auto* leader = std::get_if<Leader>(&role_);
  std::visit(Overloaded{[&](outcome::LogWritten) {
                          core_.log.on_written(result.serial);
                          if (follower != nullptr) follower->on_log_written();
                        },
                        [&](outcome::PagesWritten) {
                          --core_.context.queued_slices;
                          core_.checkpoints.on_written(core_, result.serial);
                          if (follower != nullptr) follower->on_pages_written(core_, result.serial);
                        },
                        [&](outcome::LogRead& read) {
                          if (leader != nullptr) leader->on_log_read(core_, result.serial, read);
                        },
                        [&](outcome::SnapshotRead& read) {
                          if (leader != nullptr) leader->on_snapshot_read(result.serial, read);
                        },
                        [&](outcome::SubjectsRead& read) {
                          core_.fetcher.on_fetched(core_, result.serial, std::move(*read.fetched));
                        },
                        [&](Schedule& later) { core_.fetcher.on_schedule(core_, result.serial, later); },
                        [](StoredPage& /*is_for_the_service*/) {},
                        [&](outcome::Salvaged& salvaged) {
                          if (unclean_election_)
                            unclean_election_->on_salvaged(core_, result.serial, std::move(*salvaged.shard));
                        },
                        [&](outcome::Damaged& damaged) {
                          if (unclean_election_) unclean_election_->on_damage(result.serial);
                          if (!core_.owns_data_read_by(result.serial)) return;
                          role_.emplace<Follower>(core_);
                          core_.condemn(std::move(damaged.cause));
                        }},
             result.outcome);
}

void Replica::on_swap(const Swap& swap, const SwapResult& result) {
  const bool swapped = result.outcome == SwapOutcome::swapped;
  if (swapped) on_record(swap.next);
  if (result.current) on_record(*result.current);
  if (auto* leader = std::get_if<Leader>(&role_)) leader->on_swap(core_, swap.serial, result.outcome);
  if (unclean_election_) unclean_election_->on_swap(swap.serial, result.outcome);
  if (!candidate_ || !candidate_->awaits(swap.serial)) return;

  // A record that names this node proves nothing by itself: an earlier run may have led under it.
  if (swapped && core_.record == swap.next && core_.current()) {
    role_.emplace<LeaderElect>(core_, swap.expected.leader);
  } else if (core_.record.leader != core_.context.self || core_.record == swap.expected) {
    stand_not_before_ = core_.context.awake + timing::retry;
  }
  candidate_.reset();
}

void Replica::on_view() {
  on_record(core_.context.view->records[core_.shard]);
  core_.raise_mark(core_.context.view->mark(core_.shard));
}

Response Replica::on_take_lead(const request::TakeLead& order) {
  if (unclean_election_ || order.record.newer_than(core_.record)) return response::Busy{};
  if (leader() != nullptr && core_.history().loss > order.record.epoch) return report();
  if (core_.record != order.record || trusts_leader() ||
      (core_.record.includes(core_.context.self) && core_.current())) {
    return make_error(ErrorCode::unavailable, "shard {} has changed meanwhile{}; run the command again",
                      core_.shard,
                      core_.damage().empty() ? "" : ", or cannot be salvaged: " + core_.damage());
  }
  role_.emplace<Follower>(core_);
  candidate_.reset();
  unclean_election_.emplace(core_);
  return response::Busy{};
}

void Replica::on_record(const ShardRecord& record) {
  if (!record.newer_than(core_.record)) return;
  const ShardRecord before = std::exchange(core_.record, record);
  if (record.epoch != before.epoch) {
    role_.emplace<Follower>(core_);
  } else if (auto* leader = std::get_if<Leader>(&role_)) {
    leader->on_record(core_);
    core_.note(Note::Level::news, "in sync: {}", names_of(core_, record.in_sync));
  }
}

void Replica::on_tick() {
  ticked_ = true;
  core_.holds.lapse(core_.context);
  core_.save_mark();
  explain_shortfall();
  if (core_.has_data()) core_.state().on_tick(core_.context.awake);
  std::visit(Overloaded{[&](Follower& follower) {
                          if (may_stand() && should_stand(follower)) candidate_.emplace(core_, false);
                          if (!moved_away(follower)) return;
                          core_.note(Note::Level::detail, "has moved away; discarding it");
                          core_.discard();
                          follower.forget();
                        },
                        [&](auto& other) { other.on_tick(core_); }},
             role_);
}

void Replica::explain_shortfall() {
  const bool relied_on = core_.record.includes(core_.context.self) && core_.has_data() && !unclean_election_;
  const bool falls_short = relied_on && complete(core_.standing()) && core_.short_of_mark();
  if (std::exchange(shortfall_explained_, falls_short) || !falls_short) return;
  if (core_.fenced()) {
    return core_.note(Note::Level::trouble,
                      "is stopped, because its replicas conflict or a recovery was cut short; run `bloomery "
                      "cluster recover`");
  }
  core_.note(
      Note::Level::trouble,
      "is an older copy: its log ends at entry {} of epoch {}, but entry {} of epoch {} was committed; "
      "waiting for a replica that is current",
      core_.log.last().index, core_.log.last().epoch, core_.mark().index, core_.mark().epoch);
}

bool Replica::may_stand() const {
  const ThreadContext& context = core_.context;
  return !candidate_ && std::holds_alternative<Follower>(role_) && core_.record.includes(context.self) &&
         core_.current() && !context.condition.stopping && context.awake >= stand_not_before_ &&
         !core_.log_stalled() && !core_.applying_stalled();
}

bool Replica::should_stand(const Follower& follower) const {
  const ThreadContext& context = core_.context;
  if (core_.record.leader == context.self) return true;
  const Duration patience = follower.leader_is_stuck() ? timing::heartbeat : timing::take_over;
  const Duration waited = context.since(follower.able_at()) - patience;
  if (waited < Duration{}) return false;
  const auto ahead =
      std::count_if(core_.target().begin(), std::ranges::find(core_.target(), context.self),
                    [&](NodeId node) { return node != core_.record.leader && core_.record.includes(node); });
  return waited >= (context.condition.fine() ? ahead : context.view->replicas) * timing::take_over_stagger;
}

bool Replica::trusts_leader() const {
  return std::visit(Overloaded{[&](const Follower& follower) {
                                 return follower.has_leader() && !follower.leader_is_stuck() &&
                                        core_.context.since(follower.able_at()) < timing::drop_follower;
                               },
                               [&](const LeaderElect& elect) { return !elect.stuck(core_); },
                               [](const Leader& leader) { return !leader.stuck(); }},
                    role_);
}

bool Replica::moved_away(const Follower& follower) const {
  const ThreadContext& context = core_.context;
  const bool holds_something = core_.has_data() || follower.receiving() || core_.has_remains();
  return holds_something && !unclean_election_ && !core_.fenced() && !core_.record.includes(context.self) &&
         !core_.targets(context.self) && context.since(follower.heard_at()) >= timing::discard &&
         core_.record == context.view->records[core_.shard] &&
         std::ranges::all_of(core_.target(), [&](NodeId node) {
           return core_.record.includes(node) && context.view->alive.contains(node);
         });
}

void Replica::advance_unclean_election() {
  const UncleanElection::Step step = unclean_election_->advance(core_);
  if (step == UncleanElection::Step::ready) {
    core_.become_whole();
    role_.emplace<Leader>(core_, unclean_election_->predecessor(), Payload{Payload::Control::accept_loss});
    core_.note(Note::Level::trouble, "leading in epoch {} with a loss of keys, which an operator accepted",
               core_.record.epoch);
  }
  if (step == UncleanElection::Step::ready || step == UncleanElection::Step::failed)
    unclean_election_.reset();
}

void Replica::advance_election() {
  if (unclean_election_) advance_unclean_election();
  if (leader() != nullptr && core_.short_of_mark()) role_.emplace<Follower>(core_);
  if (candidate_ && !candidate_->advance(core_)) {
    candidate_.reset();
    stand_not_before_ = core_.context.awake + timing::tick;
  }
  const auto* elect = std::get_if<LeaderElect>(&role_);
  if (elect == nullptr) return;
  if (const std::optional<NodeId> peer = elect->better_peer()) {
    core_.note(Note::Level::trouble, "lost the end of its log; {} will lead", core_.name_of(*peer));
    core_.fall_behind();
    role_.emplace<Follower>(core_);
    core_.send(*peer, message::TakeOver{});
  } else if (core_.short_of_mark()) {
    role_.emplace<Follower>(core_);
  } else if (elect->may_lead(core_)) {
    const NodeId predecessor = elect->predecessor();
    core_.become_whole();
    role_.emplace<Leader>(core_, predecessor);
    const bool taken_over = predecessor != core_.context.self;
    core_.note(taken_over ? Note::Level::news : Note::Level::detail, "leading in epoch {}{}",
               core_.record.epoch, taken_over ? ", after " + core_.name_of(predecessor) : "");
  }
}

// No client waits for a follower's adds, so it applies them together, and not between a leader's message and
// the sync that the leader waits for.
bool Replica::applying_can_wait() const {
  const LogIndex next = core_.applied() + 1;
  return !ticked_ && std::holds_alternative<Follower>(role_) && next <= core_.log.commit() &&
         std::holds_alternative<command::Add>(command_of(*core_.log.at(next))) &&
         core_.log.bytes_after(next - 1) < core_.context.tuning.append_bytes;
}

std::vector<Replica::Applied> Replica::apply() {
  advance_election();
  auto* leader = std::get_if<Leader>(&role_);
  if (leader != nullptr) leader->advance_commit(core_);

  std::vector<Applied> applied;
  if (!core_.has_data() || core_.checkpointer().holds_state() || applying_can_wait()) return applied;

  // Only what is synced, so that no checkpoint runs ahead of the log on disk.
  while (core_.applied() < std::min(core_.log.commit(), core_.log.synced())) {
    const Entry& entry = *core_.log.at(core_.applied() + 1);
    if (!core_.fetcher.prepare(core_, entry)) break;
    if (filter::PartitionState* fresh = core_.state().needs_faults(entry)) {
      if (!std::exchange(core_.context.out.unfinished, true)) fresh->fault_in();
      return applied;
    }
    const std::uint64_t bytes_before = core_.state().bytes_with_cold();
    Response response = core_.fetcher.apply(core_, entry);
    if (core_.state().bytes_with_cold() < bytes_before &&
        !std::holds_alternative<command::Add>(command_of(entry))) {
      // Another shard may take this memory now, so a restart must free it too.
      core_.log.record_commit();
      if (!std::holds_alternative<command::NoOp>(command_of(entry))) {
        core_.checkpoints.on_dropped(bytes_before - core_.state().bytes_with_cold());
      }
    }
    entry.payload.decoded().reset();
    if (leader != nullptr) applied.push_back({entry.position.index, std::move(response)});
  }
  ticked_ = false;
  return applied;
}

void Replica::flush() {
  core_.backlog.weigh(core_);
  if (auto* leader = std::get_if<Leader>(&role_)) leader->flush(core_);
  core_.persist();
  if (auto* follower = std::get_if<Follower>(&role_)) {
    follower->flush(core_);
    if (core_.has_data()) {
      core_.log.release_through(core_.applied());
      core_.checkpoints.trim(core_, follower->keep_after(), core_.context.tuning.absent_log_bytes);
    }
    core_.persist();
  }
  if (!core_.has_data()) return;
  core_.fetcher.advance(core_);
  core_.checkpoints.advance(core_);
}

response::Report Replica::report() const {
  response::Report report{core_.record, core_.standing(), core_.log.last()};
  report.damage = core_.damage();
  report.mark = core_.mark();
  report.reach = core_.reach();
  if (core_.has_data()) {
    report.open_loss = core_.history().open_loss();
    report.applied = core_.applied();
    report.bytes = core_.state().bytes_with_cold();
    // An old router would take the digests of two versions for replicas that differ.
    if (core_.context.view->version == newest_version) report.digest = core_.state().last_digest();
  }
  return report;
}

bool Replica::still_needed() const {
  const ThreadContext& context = core_.context;
  return std::visit(Overloaded{[&](const Follower& follower) {
                                 return core_.record.includes(context.self) &&
                                        core_.record.leader != context.self &&
                                        core_.record.in_sync.size() > context.view->majority() &&
                                        context.since(follower.able_at()) < timing::drop_follower;
                               },
                               [&](const LeaderElect& elect) { return !elect.stuck(core_); },
                               [&](const Leader& leader) { return leader.heir(core_).has_value(); }},
                    role_);
}

}  // namespace bloomery::node
