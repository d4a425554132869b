#include "node/replication/replica.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/overloaded.hpp"

namespace bloomery::node {
namespace {

std::string names_of(const Group& group, const std::vector<NodeId>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeId node : nodes) names.push_back(group.name_of(node));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

Replica::Replica(ReplicaContext& context, ShardId shard, StateMachine& machine, const RecoveredLog& recovered,
                 bool stopped_cleanly)
    : context_(context),
      machine_(machine),
      log_(context.time, machine, recovered),
      group_(context, shard, log_, recovered.meta),
      copy_(group_, log_, machine, recovered, stopped_cleanly),
      role_(std::in_place_type<Follower>, group_, log_, copy_, machine, leases_),
      campaign_not_before_(context.time.awake()) {
  // The leases given before the restart are forgotten, so assume the worst (R10).
  const ShardRecord& record = group_.record();
  for (const NodeId node : record.in_sync) {
    if (node != context.self && record.epoch > 0)
      leases_.grant(node, record.epoch, context.time.now(), timing::longest_lease);
  }
}

bool Replica::on_message(const Envelope& envelope) {
  const auto valid = [this](const EntryPtr& entry) { return machine_.validate(entry->payload); };
  if (!well_formed(envelope) || !std::ranges::all_of(envelope.entries(), valid)) return false;
  on_record(envelope.record);
  group_.raise_mark(envelope.mark);
  leases_.on_heard(envelope.from, envelope.record.epoch);
  const bool of_this_epoch = envelope.record.epoch == group_.record().epoch;
  if (of_this_epoch) {
    dispatch(envelope.from, envelope.message);
  } else if (!std::holds_alternative<message::Outdated>(envelope.message)) {
    group_.send(envelope.from, message::Outdated{});
  }
  return of_this_epoch;
}

void Replica::dispatch(NodeId from, const Message& message) {
  auto* follower = std::get_if<Follower>(&role_);
  auto* elect = std::get_if<LeaderElect>(&role_);
  auto* leader = std::get_if<Leader>(&role_);
  const bool from_leader = from == group_.record().leader;
  std::visit(Overloaded{[&](const message::Append& append) {
                          if (follower != nullptr && from_leader) follower->on_append(append);
                        },
                        [&](const message::Chunk& chunk) {
                          if (follower != nullptr) follower->on_chunk(chunk);
                        },
                        [&](const message::PreVote& vote) {
                          group_.send(from, message::PreVoteReply{vote.id, !from_leader && trusts_leader()});
                        },
                        [&](const message::PreVoteReply& reply) {
                          if (candidate_) candidate_->on_pre_vote_reply(from, reply);
                        },
                        [&](const message::Prepare& prepare) {
                          group_.send(from, LeaderElect::promise(log_, copy_, prepare));
                        },
                        [&](const message::Promise& promise) {
                          if (elect != nullptr) elect->on_promise(from, promise);
                        },
                        [&](message::TakeOver) {
                          if (may_campaign()) candidate_.emplace(group_, copy_, true);
                        },
                        [](message::Outdated /*brings_only_its_record*/) {},
                        [](const message::Reserve& /*is_for_the_state_machine*/) {},
                        [&](const auto& reply) {
                          if (leader != nullptr) leader->on_reply(from, reply);
                        }},
             message);
}

bool Replica::on_heartbeat(const Heartbeats& all, const Heartbeat& heartbeat) {
  auto* follower = std::get_if<Follower>(&role_);
  return follower != nullptr && all.from == group_.record().leader &&
         follower->on_heartbeat(heartbeat, all.lease);
}

void Replica::on_reply(const HeartbeatReplies& all, const HeartbeatReply& reply) {
  auto* leader = std::get_if<Leader>(&role_);
  if (leader != nullptr && reply.epoch == group_.record().epoch)
    leader->on_reply(all.from, reply, all.sent_at);
}

std::optional<IdleReplica> Replica::idle() const {
  if (candidate_ || unclean_election_ || !log_.settled() || copy_.erasing() || !copy_.written())
    return std::nullopt;
  if (machine_.loaded() && machine_.applied().index != log_.last().index) return std::nullopt;
  if (const Leader* leading = leader()) return leading->idle();
  const auto* follower = std::get_if<Follower>(&role_);
  if (follower == nullptr) return std::nullopt;
  if (!holds_something(*follower) && !group_.self_in_sync()) return IdleReplica{};
  const std::optional<IdlePeer> peer = follower->idle();
  return peer ? std::optional{IdleReplica{.peers = {*peer}}} : std::nullopt;
}

void Replica::wake(const IdleReplica& idle) {
  for (const IdlePeer& peer : idle.peers) {
    if (idle.leads) {
      std::get<Leader>(role_).wake(peer);
    } else {
      std::get<Follower>(role_).wake(peer);
    }
  }
}

void Replica::on_disk(std::uint64_t serial, LogOutcome outcome) {
  auto* follower = std::get_if<Follower>(&role_);
  auto* leader = std::get_if<Leader>(&role_);
  std::visit(Overloaded{[&](outcome::LogWritten) {
                          log_.on_written(serial);
                          if (follower != nullptr) follower->on_log_written();
                        },
                        [&](outcome::PagesWritten) {
                          if (follower != nullptr) follower->on_pages_written(serial);
                        },
                        [&](outcome::LogRead& read) {
                          if (leader != nullptr) leader->on_log_read(serial, read);
                        },
                        [&](outcome::SnapshotRead& read) {
                          if (leader != nullptr) leader->on_snapshot_read(serial, read);
                        },
                        [&](outcome::Damaged& damaged) {
                          if (unclean_election_) unclean_election_->on_damage(serial);
                          if (!copy_.owns_data_read_by(serial)) return;
                          become_follower();
                          copy_.unload(std::move(damaged.cause));
                        }},
             outcome);
}

void Replica::on_swap(const Swap& swap, const SwapResult& result) {
  const bool swapped = result.outcome == SwapOutcome::swapped;
  if (swapped) on_record(swap.next);
  if (result.current) on_record(*result.current);
  if (auto* leader = std::get_if<Leader>(&role_)) leader->on_swap(swap.serial, result.outcome);
  if (unclean_election_) unclean_election_->on_swap(swap.serial, result.outcome);
  if (!candidate_ || !candidate_->awaits(swap.serial)) return;

  // A record that names this node proves nothing by itself: an earlier run may have led under it.
  if (swapped && group_.record() == swap.next && copy_.current()) {
    role_.emplace<LeaderElect>(group_, log_, copy_, swap.expected.leader,
                               candidate_->waited_in_vain_for(swap.expected.leader));
  } else if (group_.record().leader != context_.self || group_.record() == swap.expected) {
    campaign_not_before_ = context_.time.awake() + timing::retry;
  }
  candidate_.reset();
}

void Replica::on_view() {
  on_record(context_.view->records[group_.shard]);
  group_.raise_mark(context_.view->mark(group_.shard));
}

Replica::Election Replica::elect_uncleanly(const ShardRecord& record) {
  if (unclean_election_ || record.newer_than(group_.record())) return Election::pending;
  if (leader() != nullptr && log_.history().loss > record.epoch) return Election::won;
  if (group_.record() != record || trusts_leader() || (group_.self_in_sync() && copy_.current())) {
    return Election::refused;
  }
  become_follower();
  candidate_.reset();
  unclean_election_.emplace(group_, log_, copy_, machine_);
  return Election::pending;
}

bool Replica::awaits_salvage(std::uint64_t serial) const {
  return unclean_election_ && unclean_election_->awaits_salvage(serial);
}

void Replica::on_salvaged() {
  INVARIANT(unclean_election_.has_value());
  unclean_election_->on_salvaged();
}

void Replica::on_record(const ShardRecord& record) {
  if (!record.newer_than(group_.record())) return;
  const bool new_epoch = record.epoch != group_.record().epoch;
  group_.set_record(record);
  if (new_epoch) {
    become_follower();
  } else if (auto* leader = std::get_if<Leader>(&role_)) {
    leader->on_record();
    group_.report(Severity::info, "in sync: {}", names_of(group_, record.in_sync));
  }
}

void Replica::on_tick() {
  ticked_ = true;
  copy_.on_tick();
  report_older_copy();
  std::visit(Overloaded{[&](Follower& follower) {
                          if (may_campaign() && should_campaign(follower))
                            candidate_.emplace(group_, copy_, false);
                          if (!moved_away(follower)) return;
                          group_.report(Severity::debug, "has moved away; discarding it");
                          copy_.discard();
                          follower.forget();
                        },
                        [&](auto& other) { other.on_tick(); }},
             role_);
}

void Replica::report_older_copy() {
  const bool relied_on = group_.self_in_sync() && machine_.loaded() && !unclean_election_;
  const bool older = relied_on && complete(copy_.completeness()) && group_.log_ends_before_mark();
  if (std::exchange(older_copy_reported_, older) || !older) return;
  if (group_.fenced()) {
    return group_.report(
        Severity::warning,
        "is stopped, because its replicas conflict or a recovery was cut short; run `bloomery "
        "cluster recover`");
  }
  group_.report(
      Severity::warning,
      "is an older copy: its log ends at entry {} of epoch {}, but entry {} of epoch {} was committed; "
      "waiting for a replica that is current",
      log_.last().index, log_.last().epoch, group_.mark().index, group_.mark().epoch);
}

bool Replica::may_campaign() const {
  return !candidate_ && std::holds_alternative<Follower>(role_) && group_.self_in_sync() && copy_.current() &&
         !context_.condition.stopping && context_.time.awake() >= campaign_not_before_ && !log_.stalled() &&
         !machine_.stalled();
}

bool Replica::should_campaign(const Follower& follower) const {
  if (group_.record().leader == context_.self) return true;
  const Duration timeout = follower.leader_is_stuck() ? timing::heartbeat : follower.election_timeout();
  const Duration waited = context_.time.since(follower.able_at()) - timeout;
  if (waited < Duration{}) return false;
  const auto ahead = std::count_if(
      group_.target().begin(), std::ranges::find(group_.target(), context_.self),
      [&](NodeId node) { return node != group_.record().leader && group_.record().includes(node); });
  return waited >=
         (context_.condition.healthy() ? ahead : context_.view->replicas) * timing::election_stagger;
}

bool Replica::trusts_leader() const {
  return std::visit(Overloaded{[&](const Follower& follower) {
                                 // A peer that campaigns may have missed the last heartbeat or two.
                                 const Duration trust =
                                     std::min(timing::drop_follower,
                                              follower.election_timeout() - 2 * timing::heartbeat);
                                 return follower.has_leader() && !follower.leader_is_stuck() &&
                                        context_.time.since(follower.able_at()) < trust;
                               },
                               [&](const LeaderElect& elect) { return !elect.stuck(); },
                               [](const Leader& leader) { return !leader.stuck(); }},
                    role_);
}

bool Replica::holds_something(const Follower& follower) const {
  return machine_.loaded() || follower.receiving() || copy_.has_unused_data();
}

bool Replica::moved_away(const Follower& follower) const {
  return holds_something(follower) && !unclean_election_ && !group_.fenced() && !group_.self_in_sync() &&
         !group_.targets(context_.self) && context_.time.since(follower.heard_at()) >= timing::discard &&
         group_.record() == context_.view->records[group_.shard] &&
         std::ranges::all_of(group_.target(), [&](NodeId node) {
           return group_.record().includes(node) && context_.view->alive.contains(node);
         });
}

void Replica::become_leader(NodeId predecessor, Payload::Control first_entry) {
  copy_.become_whole();
  role_.emplace<Leader>(group_, log_, machine_, leases_, predecessor, Payload{first_entry});
}

void Replica::advance_unclean_election() {
  const UncleanElection::Step step = unclean_election_->advance();
  if (step == UncleanElection::Step::ready) {
    become_leader(unclean_election_->predecessor(), Payload::Control::accept_loss);
    group_.report(Severity::warning, "leading in epoch {} with a loss of keys, which an operator accepted",
                  group_.record().epoch);
  }
  if (step == UncleanElection::Step::ready || step == UncleanElection::Step::failed)
    unclean_election_.reset();
}

void Replica::advance_election() {
  if (unclean_election_) advance_unclean_election();
  if (leader() != nullptr && group_.log_ends_before_mark()) become_follower();
  if (candidate_ && !candidate_->advance()) {
    candidate_.reset();
    campaign_not_before_ = context_.time.awake() + timing::tick;
  }
  const auto* elect = std::get_if<LeaderElect>(&role_);
  if (elect == nullptr) return;
  if (const std::optional<NodeId> peer = elect->better_peer()) {
    group_.report(Severity::warning, "lost the end of its log; {} will lead", group_.name_of(*peer));
    copy_.fall_behind();
    become_follower();
    group_.send(*peer, message::TakeOver{});
  } else if (group_.log_ends_before_mark()) {
    become_follower();
  } else if (elect->may_lead()) {
    const NodeId predecessor = elect->predecessor();
    become_leader(predecessor, Payload::Control::no_op);
    const bool taken_over = predecessor != context_.self;
    group_.report(taken_over ? Severity::info : Severity::debug, "leading in epoch {}{}",
                  group_.record().epoch, taken_over ? ", after " + group_.name_of(predecessor) : "");
  }
}

// No client waits for a follower to apply entries, so it applies them together, and not between a leader's
// message and the sync that the leader waits for.
bool Replica::applying_can_wait() const {
  const LogIndex next = machine_.applied().index + 1;
  return !ticked_ && std::holds_alternative<Follower>(role_) && next <= log_.commit() &&
         machine_.can_defer(*log_.at(next)) && log_.bytes_after(next - 1) < context_.options.append_bytes;
}

void Replica::apply() {
  advance_election();
  if (auto* leader = std::get_if<Leader>(&role_)) leader->advance_commit();
  if (!machine_.loaded() || applying_can_wait()) return;

  // Only what is synced, so that no checkpoint runs ahead of the log on disk.
  const LogIndex last = std::min(log_.commit(), log_.synced());
  for (LogIndex next = machine_.applied().index + 1; next <= last; ++next) {
    const StateMachine::Applied applied = machine_.apply(*log_.at(next));
    if (applied == StateMachine::Applied::not_yet) return;
    if (applied == StateMachine::Applied::freed_memory) log_.force_write();
  }
  ticked_ = false;
}

void Replica::flush() {
  if (auto* leader = std::get_if<Leader>(&role_)) leader->flush();
  copy_.persist();
  if (auto* follower = std::get_if<Follower>(&role_)) {
    follower->flush();
    copy_.persist();
  }
}

bool Replica::still_needed() const {
  return std::visit(Overloaded{[&](const Follower& follower) {
                                 return group_.self_in_sync() && group_.record().leader != context_.self &&
                                        group_.record().in_sync.size() > context_.view->majority() &&
                                        context_.time.since(follower.able_at()) < timing::drop_follower;
                               },
                               [&](const LeaderElect& elect) { return !elect.stuck(); },
                               [&](const Leader& leader) { return leader.transfer_target().has_value(); }},
                    role_);
}

}  // namespace bloomery::node
