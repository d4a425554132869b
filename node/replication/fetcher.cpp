#include "node/replication/fetcher.hpp"

#include <algorithm>
#include <utility>

#include "node/replication/core.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t subjects_per_read = 128;
constexpr std::size_t most_queued_subjects = 1024;
constexpr LogIndex entries_looked_ahead = 128;

// Of the whole filter on this node.
std::uint64_t bytes_needed(const Core& core, const LargeFilter& filter) {
  const checkpoint::Header& first = filter.headers.front();
  const ClusterView& view = *core.context.view;
  const Extent extent = Extent::around(core.shard, view.shards, first.id.index, first.goal.partitions,
                                       filter.bytes / filter.headers.size() - Partition::overhead_bytes);
  return extent.bytes_on(core.context.self, core.shard, view.records);
}

}  // namespace

void Fetcher::want(const ThreadContext& context, const CacheKeys& subjects) {
  for (const CacheKey& subject : subjects) {
    const auto* filter = std::get_if<FilterId>(&subject);
    if (filter != nullptr && large_.contains(*filter)) {
      large_.at(*filter).wanted_at = context.awake;
    } else if (queue_.size() < most_queued_subjects && asked_.insert(subject).second) {
      queue_.push_back(subject);
    }
  }
}

void Fetcher::want_schedule(Core& core) {
  const Schedule& schedule = core.state().schedule();
  if (surveying_ || !schedule.horizon()) return;
  surveying_ = {core.next_serial(), *schedule.horizon()};
  core.submit(surveying_->serial, job::ReadSchedule{surveying_->from, schedule.capacity()});
}

bool Fetcher::prepare(Core& core, const Entry& next) {
  blocking_ = core.state().lacks(next);
  if ((blocking_.empty() || only_removed_by(next) != nullptr) && has_memory_for(core, next)) {
    stalled_at_.reset();
    return true;
  }
  // To wait for room, or behind other shards' reads, is no stall until it has taken this long.
  if (!stalled_at_) stalled_at_ = core.context.awake + timing::room_wait;
  want(core.context, blocking_);
  return false;
}

bool Fetcher::has_memory_for(Core& core, const Entry& next) const {
  const MemoryHolds::Outcome outcome = core.holds.hold(core.context, next.memory);
  if (outcome == MemoryHolds::Outcome::held) return true;
  if (outcome == MemoryHolds::Outcome::making_room && stalled_for(core.context.awake) <= Duration{})
    return false;
  return AddressSpace::reserve(next.memory.bytes, 0).has_value();
}

const LargeFilter* Fetcher::only_removed_by(const Entry& next) const {
  const Command& command = command_of(next);
  const auto* filter = blocking_.size() == 1 ? std::get_if<FilterId>(&blocking_.front()) : nullptr;
  const auto found = only_drops(command) && filter != nullptr ? large_.find(*filter) : large_.end();
  return found != large_.end() ? &found->second.stored : nullptr;
}

Response Fetcher::apply(Core& core, const Entry& next) {
  if (const LargeFilter* doomed = only_removed_by(next)) {
    blocking_.clear();
    return core.data().apply_to_stubs(*doomed, next);
  }
  if (next.memory.bytes == 0 || core.holds.release(next.memory.id)) return core.state().apply(next);
  const filter::ZeroedMemory::Borrowing borrowing{core.context.memory.scratch()};
  return core.state().apply(next);
}

std::optional<Error> Fetcher::obstacle(const Core& core, FilterId filter) const {
  const auto found = large_.find(filter);
  if (found == large_.end()) return std::nullopt;
  const Waiting& waiting = found->second;
  const std::uint64_t needed = bytes_needed(core, waiting.stored);
  if (needed > core.context.memory.limit()) return does_not_fit(needed, core.context.memory.limit());
  return waiting.refused ? std::optional{refused_by_system(waiting.stored.bytes)} : std::nullopt;
}

void Fetcher::advance(Core& core) {
  look_ahead(core);
  if (!large_.empty()) read_large(core);
  if (!reading_ && !queue_.empty()) read_small(core);
}

// So that a read overlaps the sync of the entry that needs it.
void Fetcher::look_ahead(Core& core) {
  ShardState& state = core.state();
  if (state.all_resident() && blocking_.empty()) return;
  const LogIndex last = std::min(core.log.last().index, core.applied() + entries_looked_ahead);
  for (looked_ahead_ = std::clamp(looked_ahead_, core.applied(), last); looked_ahead_ < last;) {
    want(core.context, state.lacks(*core.log.at(++looked_ahead_)));
  }
}

void Fetcher::read_large(Core& core) {
  ThreadContext& context = core.context;
  std::erase_if(large_, [&](const auto& large) {
    return context.since(large.second.wanted_at) > timing::memory_notice || core.state().knows(large.first);
  });
  for (auto& [filter, waiting] : large_) {
    if (reading_) return;
    const std::uint64_t bytes = waiting.stored.bytes;
    const bool blocks = std::ranges::count(blocking_, CacheKey{filter}) > 0;
    const bool fits = bytes_needed(core, waiting.stored) <= context.memory.limit();
    std::optional<MemoryBudget::Charge> room = fits ? context.memory.reserve_again(bytes) : std::nullopt;
    // What fills the memory may be replies, which are freed only by applying (R7).
    const bool borrows = !room && blocks && (!fits || stalled_for(context.awake) > Duration{});
    waiting.demand = context.memory.demand(fits && !room && !borrows ? bytes : 0);
    if (!room && !borrows) continue;
    waiting.refused = !AddressSpace::reserve(bytes, blocks ? 0 : AddressSpace::headroom_bytes / 2);
    if (waiting.refused) continue;
    if (!fits) {
      core.note(
          Note::Level::trouble,
          "filter {:016x} does not fit in --max-memory, and lies in a scratch file while it is written to",
          filter);
    }
    read(core, {filter}, bytes, std::move(room).value_or(MemoryBudget::Charge{}),
         borrows ? context.memory.scratch() : nullptr);
  }
}

// These are too small to wait for room, unless they come faster than it is made.
void Fetcher::read_small(Core& core) {
  const ThreadContext& context = core.context;
  if (context.memory.exhausted() && context.since(read_at_) < timing::retry) return;
  std::ranges::stable_partition(
      queue_, [this](const CacheKey& subject) { return std::ranges::count(blocking_, subject) > 0; });
  CacheKeys subjects;
  for (; !queue_.empty() && subjects.size() < subjects_per_read; queue_.pop_front()) {
    if (core.state().knows(queue_.front())) {
      asked_.erase(queue_.front());
    } else {
      subjects.push_back(std::move(queue_.front()));
    }
  }
  if (subjects.empty()) return;
  // With no room, each filter waits as a large one does.
  const std::uint64_t room_bytes = context.tuning.small_filter_bytes;
  read(core, std::move(subjects), AddressSpace::reserve(room_bytes) ? room_bytes : 0, {});
}

void Fetcher::read(Core& core, CacheKeys subjects, std::uint64_t room_bytes, MemoryBudget::Charge room,
                   filter::ZeroedMemory::Lender* lender) {
  read_at_ = core.context.awake;
  reading_ = Reading{core.next_serial(), subjects, std::move(room)};
  core.submit(reading_->serial, job::ReadSubjects{std::move(subjects), room_bytes,
                                                  core.context.memory.reply_index().get(), lender});
}

void Fetcher::on_fetched(Core& core, std::uint64_t serial, Fetch fetched) {
  if (!reading_ || reading_->serial != serial) return;
  const CacheKeys subjects = std::move(reading_->subjects);
  reading_.reset();
  const auto unread = subjects.begin() + static_cast<std::ptrdiff_t>(fetched.found.size());
  std::for_each(subjects.begin(), unread, [this](const CacheKey& subject) { asked_.erase(subject); });
  queue_.insert(queue_.begin(), unread, subjects.end());
  for (LargeFilter& large : core.data().admit(std::move(fetched))) {
    const FilterId filter = large.id;
    if (!core.state().knows(filter)) large_[filter] = {std::move(large), core.context.awake};
  }
  ++arrivals_;
}

void Fetcher::on_schedule(Core& core, std::uint64_t serial, const Schedule& later) {
  if (!surveying_ || surveying_->serial != serial) return;
  if (core.state().schedule().horizon() == surveying_->from) core.state().extend_schedule(later);
  surveying_.reset();
}

}  // namespace bloomery::node
