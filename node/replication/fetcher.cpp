#include "node/replication/fetcher.hpp"

#include <algorithm>
#include <utility>

#include "node/replication/core.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t subjects_per_read = 128;
constexpr std::size_t most_queued_subjects = 1024;
constexpr LogIndex entries_foreseen = 128;

}  // namespace

void Fetcher::want(const Site& site, const Subjects& subjects) {
  for (const Subject& subject : subjects) {
    const auto* filter = std::get_if<FilterId>(&subject);
    if (filter != nullptr && large_.contains(*filter)) {
      large_.at(*filter).wanted_at = site.awake;
    } else if (queue_.size() < most_queued_subjects && asked_.insert(subject).second) {
      queue_.push_back(subject);
    }
  }
}

void Fetcher::want_agenda(Core& core) {
  const Agenda& agenda = core.state().contents().agenda;
  if (surveying_ || !agenda.horizon()) return;
  surveying_ = {core.next_serial(), *agenda.horizon()};
  core.submit(surveying_->serial, job::ReadAgenda{surveying_->from, agenda.capacity()});
}

bool Fetcher::prepare(Core& core, const Entry& next) {
  blocking_ = core.state().lacks(next);
  if (blocking_.empty()) {
    stalled_at_.reset();
    return true;
  }
  // To wait for room, or behind other shards' reads, is no stall until it has taken this long.
  if (!stalled_at_) stalled_at_ = core.site.awake + timing::room_wait;
  want(core.site, blocking_);
  return false;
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
  const LogIndex last = std::min(core.log.last().index, core.applied() + entries_foreseen);
  for (foreseen_ = std::clamp(foreseen_, core.applied(), last); foreseen_ < last;) {
    want(core.site, state.lacks(*core.log.at(++foreseen_)));
  }
}

void Fetcher::read_large(Core& core) {
  Site& site = core.site;
  std::erase_if(large_, [&](const auto& large) {
    return site.since(large.second.wanted_at) > timing::memory_notice || core.state().knows(large.first);
  });
  for (auto& [filter, waiting] : large_) {
    if (reading_) return;
    if (waiting.bytes > site.memory.limit()) continue;
    std::optional<MemoryBudget::Charge> room = site.memory.reserve_again(waiting.bytes);
    // What fills the memory may be replies, which are freed only by applying (R7).
    if (!room && stalled_for(site.awake) > Duration{} && std::ranges::count(blocking_, Subject{filter}) > 0) {
      room.emplace(site.memory).set(waiting.bytes);
    }
    waiting.demand = site.memory.demand(room ? 0 : waiting.bytes);
    if (room) read(core, {filter}, waiting.bytes, *std::move(room));
  }
}

// These are too small to wait for room, unless they come faster than it is made.
void Fetcher::read_small(Core& core) {
  const Site& site = core.site;
  if (site.memory.exhausted() && site.since(read_at_) < timing::retry) return;
  std::ranges::stable_partition(
      queue_, [this](const Subject& subject) { return std::ranges::count(blocking_, subject) > 0; });
  Subjects subjects;
  for (; !queue_.empty() && subjects.size() < subjects_per_read; queue_.pop_front()) {
    if (core.state().knows(queue_.front())) {
      asked_.erase(queue_.front());
    } else {
      subjects.push_back(std::move(queue_.front()));
    }
  }
  if (!subjects.empty()) read(core, std::move(subjects), site.tuning.small_filter_bytes, {});
}

void Fetcher::read(Core& core, Subjects subjects, std::uint64_t room_bytes, MemoryBudget::Charge room) {
  read_at_ = core.site.awake;
  reading_ = Reading{core.next_serial(), subjects, std::move(room)};
  core.submit(reading_->serial,
              job::ReadSubjects{std::move(subjects), room_bytes, core.site.memory.reply_index().get()});
}

void Fetcher::on_fetched(Core& core, std::uint64_t serial, Fetch fetched) {
  if (!reading_ || reading_->serial != serial) return;
  const Subjects subjects = std::move(reading_->subjects);
  reading_.reset();
  const auto unread = subjects.begin() + static_cast<std::ptrdiff_t>(fetched.found.size());
  std::for_each(subjects.begin(), unread, [this](const Subject& subject) { asked_.erase(subject); });
  queue_.insert(queue_.begin(), unread, subjects.end());
  for (const LargeFilter& large : core.data().admit(std::move(fetched))) {
    large_[large.id] = {large.bytes, core.site.awake};
    if (large.bytes > core.site.memory.limit()) {
      core.note(Note::Level::trouble, "filter {:016x} needs {} bytes here; raise --max-memory", large.id,
                large.bytes);
    }
  }
  ++arrivals_;
}

void Fetcher::on_agenda(Core& core, std::uint64_t serial, const Agenda& later) {
  if (!surveying_ || surveying_->serial != serial) return;
  if (core.state().contents().agenda.horizon() == surveying_->from) core.state().extend_agenda(later);
  surveying_.reset();
}

}  // namespace bloomery::node
