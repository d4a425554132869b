#include "node/replication/follower.hpp"

#include <algorithm>
#include <span>

namespace bloomery::node {

void Follower::grant_lease(Instant at, Duration lease) {
  lease_ = timing::lease_named(lease);
  leases_.grant(group_.record().leader, group_.record().epoch, at, lease_);
}

std::optional<Heartbeat> Follower::expected_heartbeat() const {
  const bool follows = ack_ && !contradicted_ && !unaffordable_ && !leader_is_stuck() &&
                       copy_.completeness() == Completeness::whole && copy_.current();
  const LogIndex last = log_.last().index;
  if (!follows || matched_ != last || log_.commit() != last || log_.synced() != last) return std::nullopt;
  return Heartbeat{group_.shard, group_.record().epoch, group_.record().version, last, copy_.session()};
}

bool Follower::on_heartbeat(const Heartbeat& heartbeat, Duration lease) {
  if (expected_heartbeat() != heartbeat || !group_.condition().healthy() || machine_.memory().overloaded)
    return false;
  grant_lease(context_.time.now(), lease);
  heard_at_ = able_at_ = context_.time.awake();
  return true;
}

std::optional<IdlePeer> Follower::idle() const {
  const std::optional<Heartbeat> heartbeat = expected_heartbeat();
  if (!heartbeat || ack_due_ || context_.time.since(heard_at_) >= timing::idle_silence) return std::nullopt;
  return IdlePeer{group_.record().leader, *heartbeat, heard_at_};
}

void Follower::wake(const IdlePeer& leader) {
  if (leader.leased_at) grant_lease(*leader.leased_at, leader.lease);
  heard_at_ = able_at_ = leader.heard_at;
}

void Follower::on_append(const message::Append& append) {
  grant_lease(context_.time.now(), append.lease);
  if (append.established) leases_.on_established(group_.record().leader);
  heard_at_ = context_.time.awake();
  if (!append.stuck) able_at_ = heard_at_;
  keep_after_ = append.keep_after;
  if (machine_.loaded() && copy_.predates(append.loss)) {
    group_.report(Severity::info, "its data is from before a loss was accepted, and will be replaced");
    copy_.unload();
    forget();
  }
  if (append.session == copy_.session()) goal_ = append.goal;
  if (contradicted_) return group_.send(group_.record().leader, message::Outdated{});

  const std::optional<LogIndex> resume_after = machine_.loaded() ? take_entries(append) : std::nullopt;
  ack_ = {.sent_at = append.sent_at, .round = append.round, .resume_after = resume_after};
  ack_due_ = ack_due_ || append.entries.empty() || matched_ <= log_.synced() || resume_after.has_value();
}

std::optional<LogIndex> Follower::take_entries(const message::Append& append) {
  switch (log_.fit(append.previous, append.entries)) {
    case Log::Fit::follows:
      break;
    case Log::Fit::gap:
      return log_.last().index;
    case Log::Fit::conflict:
      return log_.commit();
    case Log::Fit::contradicts_commit:
      stop_at_conflict();
      return std::nullopt;
  }
  // Entries would pile up in memory, and the leader should do without this replica.
  if (machine_.stalled()) return std::nullopt;
  Result<void> reserved;
  const auto unaffordable = std::ranges::find_if(append.entries, [&](const EntryPtr& entry) {
    if (entry->position.index > log_.commit()) reserved = machine_.reserve(entry->memory);
    return !reserved;
  });
  if (!reserved && !std::exchange(unaffordable_, *unaffordable)) {
    group_.report(Severity::warning, "cannot follow {}: {}", group_.name_of(group_.record().leader),
                  reserved.error().message);
  }
  const std::span taken{append.entries.begin(), unaffordable};
  log_.merge(taken);
  matched_ = std::min(std::max(matched_, append.previous.index + taken.size()), log_.last().index);
  log_.commit_through(std::min(append.commit, matched_));
  return std::nullopt;
}

// Each side may hold writes that the other lacks, so neither may serve or be overwritten (R18).
void Follower::stop_at_conflict() {
  group_.report(Severity::warning,
                "the log of {} lacks entries that were committed here, so the shard stops; "
                "`bloomery cluster recover` shows what is at stake",
                group_.name_of(group_.record().leader));
  contradicted_ = true;
  copy_.fence(group_.record().epoch + 1);
  group_.send(group_.record().leader, message::Outdated{});
}

void Follower::on_chunk(const message::Chunk& chunk) {
  if (chunk.session != copy_.session() || contradicted_) return;
  if (machine_.loaded()) {
    if (!copy_.predates(chunk.history.loss) && chunk.history.excludes(log_.position_at(log_.commit()))) {
      return stop_at_conflict();
    }
    // The leader sees the new session, and starts again.
    copy_.unload();
    return forget();
  }
  if (chunk.number == 0 && (!receiver_ || receiver_->snapshot() < chunk.snapshot)) {
    receiver_.emplace(group_, copy_, machine_, chunk.snapshot);
  }
  if (receiver_ && receiver_->snapshot() == chunk.snapshot) return receiver_->on_chunk(chunk);
  // The earlier chunks are gone, and unless it is told so the leader repeats this one for ever.
  group_.send(group_.record().leader, message::ChunkStored{chunk.snapshot, chunk.number, true});
}

void Follower::on_pages_written(std::uint64_t serial) {
  if (receiver_ && receiver_->on_written(serial)) forget();
}

void Follower::forget() {
  matched_ = 0;
  goal_.reset();
  unaffordable_.reset();
  receiver_.reset();
  ack_due_ = true;
}

void Follower::report_memory() {
  const StateMachine::MemoryStatus memory = machine_.memory();
  if (memory.overloaded)
    group_.send(group_.record().leader, message::Reserved{message::Reserved::for_replies, 0});
  if (!unaffordable_) return;
  if (matched_ >= unaffordable_->position.index || machine_.reserve(unaffordable_->memory)) {
    return unaffordable_.reset();
  }
  group_.send(group_.record().leader,
              message::Reserved{message::Reserved::for_next_entry, memory.free_bytes});
}

void Follower::flush() {
  if (receiver_) receiver_->flush();
  acknowledge();
  if (!machine_.loaded()) return;
  log_.release_through(machine_.applied().index);
  log_.trim(keep_after_, context_.options.absent_log_bytes);
}

void Follower::acknowledge() {
  const LogIndex match = std::min(matched_, log_.synced());
  if (goal_ && machine_.loaded() && match >= *goal_) copy_.become_whole();
  if (!std::exchange(ack_due_, false) || !ack_ || contradicted_) return;
  report_memory();  // first, or the leader would answer the ack with the same entries
  ack_->session = copy_.session();
  ack_->match = match;
  ack_->completeness = copy_.completeness();
  ack_->condition = group_.condition();
  group_.send(group_.record().leader, *ack_);
}

}  // namespace bloomery::node
