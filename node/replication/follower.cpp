#include "node/replication/follower.hpp"

#include <algorithm>
#include <span>

namespace bloomery::node {
namespace {

// What --max-memory has no room for goes to a scratch file, but the system must grant the addresses.
bool can_map(Core& core, const Reservation& memory) {
  return core.holds.hold(core.context, memory) == MemoryHolds::Outcome::held ||
         AddressSpace::reserve(memory.bytes);
}

}  // namespace

void Follower::on_append(Core& core, const message::Append& append) {
  core.grants.grant(core.record.leader, core.record.epoch, core.context.clock.now());
  if (append.established) core.grants.on_established(core.record.leader);
  heard_at_ = core.context.awake;
  if (!append.stuck) able_at_ = heard_at_;
  keep_after_ = append.keep_after;
  if (core.has_data() && core.predates(append.loss)) {
    core.note(Note::Level::news, "its data is from before a loss was accepted, and will be replaced");
    core.set_aside();
    forget();
  }
  if (append.session == core.session()) goal_ = append.goal;
  if (contradicted_) return core.send(core.record.leader, message::Outdated{});

  const std::optional<LogIndex> resume_after = core.has_data() ? take_entries(core, append) : std::nullopt;
  ack_ = {.sent_at = append.sent_at, .round = append.round, .resume_after = resume_after};
  ack_due_ = ack_due_ || append.entries.empty() || matched_ <= core.log.synced() || resume_after.has_value();
}

std::optional<LogIndex> Follower::take_entries(Core& core, const message::Append& append) {
  switch (core.log.fit(append.previous, append.entries)) {
    case Log::Fit::follows:
      break;
    case Log::Fit::gap:
      return core.log.last().index;
    case Log::Fit::conflict:
      return core.log.commit();
    case Log::Fit::contradicts_commit:
      contradict(core);
      return std::nullopt;
  }
  // Entries would pile up in memory, and the leader should do without this replica.
  if (core.applying_stalled()) return std::nullopt;
  const auto unaffordable = std::ranges::find_if(append.entries, [&](const EntryPtr& entry) {
    return entry->position.index > core.log.commit() && !can_map(core, entry->memory);
  });
  if (unaffordable != append.entries.end() && !std::exchange(unaffordable_, *unaffordable)) {
    core.note(Note::Level::trouble, "cannot follow {}: {}", core.name_of(core.record.leader),
              refused_by_system(unaffordable_->memory.bytes).message);
  }
  const std::span taken{append.entries.begin(), unaffordable};
  core.log.merge(taken);
  matched_ = std::min(std::max(matched_, append.previous.index + taken.size()), core.log.last().index);
  core.log.commit_through(std::min(append.commit, matched_));
  return std::nullopt;
}

// Each side may hold keys that the other lacks, so neither may serve or be overwritten (R18).
void Follower::contradict(Core& core) {
  core.note(Note::Level::trouble,
            "the log of {} lacks entries that were committed here, so the shard stops; "
            "`bloomery cluster recover` shows what is at stake",
            core.name_of(core.record.leader));
  contradicted_ = true;
  core.fence(core.record.epoch + 1);
  core.send(core.record.leader, message::Outdated{});
}

void Follower::on_chunk(Core& core, const message::Chunk& chunk) {
  if (chunk.session != core.session() || contradicted_) return;
  if (core.has_data()) {
    if (!core.predates(chunk.history.loss) &&
        chunk.history.excludes(core.log.position_at(core.log.commit()))) {
      return contradict(core);
    }
    // The leader sees the new session, and starts again.
    core.set_aside();
    return forget();
  }
  if (chunk.number == 0 && (!receiver_ || receiver_->snapshot() < chunk.snapshot)) {
    receiver_.emplace(core, chunk.snapshot);
  }
  if (receiver_ && receiver_->snapshot() == chunk.snapshot) return receiver_->on_chunk(core, chunk);
  // The earlier chunks are gone, and unless it is told so the leader repeats this one for ever.
  core.send(core.record.leader, message::ChunkStored{chunk.snapshot, chunk.number, true});
}

void Follower::on_pages_written(Core& core, std::uint64_t serial) {
  if (receiver_ && receiver_->on_written(core, serial)) forget();
}

void Follower::forget() {
  matched_ = 0;
  goal_.reset();
  unaffordable_.reset();
  receiver_.reset();
  ack_due_ = true;
}

void Follower::report_memory(Core& core) {
  const MemoryBudget& memory = core.context.memory;
  if (memory.exhausted() || Backlog::overflows(core.context))
    core.send(core.record.leader, message::Reserved{message::Reserved::for_replies, 0});
  if (!unaffordable_) return;
  if (matched_ >= unaffordable_->position.index || can_map(core, unaffordable_->memory)) {
    return unaffordable_.reset();
  }
  core.send(core.record.leader,
            message::Reserved{message::Reserved::for_next_entry, memory.free_for_filters()});
}

void Follower::flush(Core& core) {
  if (receiver_) receiver_->flush(core);
  const LogIndex match = std::min(matched_, core.log.synced());
  if (goal_ && core.has_data() && match >= *goal_) core.become_whole();
  if (!std::exchange(ack_due_, false) || !ack_ || contradicted_) return;
  report_memory(core);  // first, or the leader would answer the ack with the same entries
  ack_->session = core.session();
  ack_->match = match;
  ack_->standing = core.standing();
  ack_->condition = core.context.condition;
  core.send(core.record.leader, *ack_);
}

}  // namespace bloomery::node
