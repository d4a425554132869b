#include "node/state_machine/fetcher.hpp"

#include <algorithm>
#include <utility>

#include "node/shard/partitions/extent.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t keys_per_read = 128;
constexpr std::size_t most_queued_keys = 1024;
constexpr LogIndex entries_looked_ahead = 128;
constexpr Duration drop_review = 20ms;

}  // namespace

// Of the whole filter on this node.
std::uint64_t Fetcher::bytes_needed(const LargeFilter& filter) const {
  const auto& largest = *std::ranges::max_element(filter.headers, {}, &checkpoint::Header::bytes);
  const ClusterView& view = *context_.view;
  const Extent extent = Extent::around(shard_, view.shards, largest.id.index, largest.goal.partitions,
                                       largest.layers, largest.bytes() - Partition::overhead_bytes);
  return extent.bytes_on(context_.self, shard_, view.records);
}

void Fetcher::want(const CacheKeys& keys) {
  for (const CacheKey& key : keys) {
    const auto* filter = std::get_if<FilterId>(&key);
    if (filter != nullptr && large_.contains(*filter)) {
      large_.at(*filter).wanted_at = context_.time.awake();
    } else if (queue_.size() < most_queued_keys && asked_.insert(key).second) {
      queue_.push_back(key);
    }
  }
}

void Fetcher::want_schedule() {
  const Schedule& schedule = state_.schedule();
  if (schedule_read_ || !schedule.horizon()) return;
  const Schedule::Item& from = *schedule.horizon();
  schedule_read_ = {context_.submit(shard_, job::ReadSchedule{from, schedule.capacity()}), from};
}

bool Fetcher::prepare(const Entry& next) {
  // A drop may name hundreds of filters, which are costly to go through at every turn of the loop.
  const std::pair asked{arrivals_, context_.time.awake().time_since_epoch() / drop_review};
  if (std::exchange(prepared_, asked) == asked && next_drops_ && !blocking_.empty() && reading_) return false;
  blocking_ = state_.lacks(next);
  std::sort(blocking_.begin(), blocking_.end());
  next_drops_ = !blocking_.empty() && only_drops(command_of(next));
  if ((blocking_.empty() || !only_removed().empty()) && has_memory_for(next)) {
    stalled_at_.reset();
    return true;
  }
  // To wait for room, or behind other shards' reads, is no stall until it has taken this long.
  if (!stalled_at_) stalled_at_ = context_.time.awake() + timing::room_wait;
  want(blocking_);
  return false;
}

bool Fetcher::has_memory_for(const Entry& next) const {
  const MemoryHolds::Outcome outcome = holds_.hold(next.memory);
  if (outcome == MemoryHolds::Outcome::held) return true;
  if (outcome == MemoryHolds::Outcome::making_room && stalled_for() <= Duration{}) return false;
  return AddressSpace::reserve(next.memory.bytes, 0).has_value();
}

std::vector<const LargeFilter*> Fetcher::only_removed() const {
  std::vector<const LargeFilter*> filters;
  for (const CacheKey& key : blocking_) {
    const auto* filter = std::get_if<FilterId>(&key);
    const auto found = next_drops_ && filter != nullptr ? large_.find(*filter) : large_.end();
    if (found == large_.end()) return {};
    filters.push_back(&found->second.stored);
  }
  return filters;
}

Response Fetcher::apply(const Entry& next) {
  if (const std::vector<const LargeFilter*> dropped = only_removed(); !dropped.empty()) {
    blocking_.clear();
    return data_.apply_to_stubs(dropped, next);
  }
  if (next.memory.bytes == 0 || holds_.release(next.memory.id)) return state_.apply(next);
  const filter::PagedMemory::Borrowing borrowing{context_.memory.scratch()};
  return state_.apply(next);
}

std::optional<Error> Fetcher::obstacle(FilterId filter) const {
  const auto found = large_.find(filter);
  if (found == large_.end()) return std::nullopt;
  const Waiting& waiting = found->second;
  const std::uint64_t needed = bytes_needed(waiting.stored);
  if (needed > context_.memory.limit()) return does_not_fit(needed, context_.memory.limit());
  return waiting.refused ? std::optional{refused_by_system(waiting.stored.bytes)} : std::nullopt;
}

void Fetcher::keep_needed(const Log& log) {
  // Later entries must not keep the next one from its memory.
  if (stalled_at_) return;
  for (LogIndex index = state_.applied().index + 1; index <= last_looked_at(log); ++index)
    state_.touch(command_of(*log.at(index)));
}

LogIndex Fetcher::last_looked_at(const Log& log) const {
  return std::min(log.last().index, state_.applied().index + entries_looked_ahead);
}

void Fetcher::advance(const Log& log) {
  look_ahead(log);
  if (!large_.empty()) read_large();
  if (!reading_ && !queue_.empty()) read_small();
}

// So that a read overlaps the sync of the entry that needs it.
void Fetcher::look_ahead(const Log& log) {
  if (state_.all_resident() && blocking_.empty()) return;
  const LogIndex last = last_looked_at(log);
  for (looked_ahead_ = std::clamp(looked_ahead_, state_.applied().index, last); looked_ahead_ < last;) {
    const Entry& entry = *log.at(++looked_ahead_);
    CacheKeys keys = state_.lacks(entry);
    // The filters of a large drop may not fit in memory together, so their headers are read in its turn.
    if (keys.size() > 1 && only_drops(command_of(entry)))
      std::erase_if(keys, [](const CacheKey& key) { return std::holds_alternative<FilterId>(key); });
    want(keys);
  }
}

void Fetcher::read_large() {
  std::erase_if(large_, [&](const auto& large) {
    return context_.time.since(large.second.wanted_at) > timing::memory_notice || state_.knows(large.first);
  });
  for (auto& [filter, waiting] : large_) {
    if (reading_) return;
    const std::uint64_t bytes = waiting.stored.bytes;
    const bool blocks = is_blocking(filter);
    if (blocks && next_drops_) continue;
    const bool fits = bytes_needed(waiting.stored) <= context_.memory.limit();
    std::optional<MemoryBudget::Charge> room = fits ? context_.memory.reserve_again(bytes) : std::nullopt;
    // What fills the memory may be replies, which are freed only by applying (R7).
    const bool borrows = !room && blocks && (!fits || stalled_for() > Duration{});
    waiting.demand =
        context_.memory.count_in(MemoryBudget::Tally::demanded, fits && !room && !borrows ? bytes : 0);
    if (!room && !borrows) continue;
    waiting.refused = !AddressSpace::reserve(bytes, blocks ? 0 : AddressSpace::headroom_bytes / 2);
    if (waiting.refused) continue;
    if (!fits) {
      context_.out.report(shard_, Severity::warning,
                          fmt::format("filter {:016x} does not fit in --max-memory, and lies in a scratch "
                                      "file while it is written to",
                                      filter));
    }
    read({filter}, bytes, std::move(room).value_or(MemoryBudget::Charge{}),
         borrows ? context_.memory.scratch() : nullptr);
  }
}

// These are too small to wait for room, unless they come faster than it is made.
void Fetcher::read_small() {
  if (context_.memory.exhausted() && context_.time.since(read_at_) < timing::retry) return;
  std::ranges::stable_partition(queue_, [this](const CacheKey& key) { return is_blocking(key); });
  const bool for_drop = next_drops_ && is_blocking(queue_.front());
  CacheKeys keys;
  for (; !queue_.empty() && keys.size() < keys_per_read; queue_.pop_front()) {
    if (for_drop && !is_blocking(queue_.front())) break;
    if (state_.knows(queue_.front())) {
      asked_.erase(queue_.front());
    } else {
      keys.push_back(std::move(queue_.front()));
    }
  }
  if (keys.empty()) return;
  // With no room, only the headers are read, and each filter waits as a large one does.
  const std::uint64_t room_bytes = for_drop ? 0 : context_.tuning.small_filter_bytes;
  read(std::move(keys), room_bytes > 0 && AddressSpace::reserve(room_bytes) ? room_bytes : 0, {});
}

void Fetcher::read(CacheKeys keys, std::uint64_t room_bytes, MemoryBudget::Charge room,
                   filter::PagedMemory::Lender* lender) {
  read_at_ = context_.time.awake();
  const std::uint64_t serial =
      context_.submit(shard_, job::FetchCold{keys, room_bytes, context_.memory.reply_index().get(), lender});
  reading_ = Reading{serial, std::move(keys), std::move(room)};
}

void Fetcher::on_fetched(std::uint64_t serial, Fetch fetched) {
  if (!reading_ || reading_->serial != serial) return;
  const CacheKeys keys = std::move(reading_->keys);
  reading_.reset();
  const auto unread = keys.begin() + static_cast<std::ptrdiff_t>(fetched.found.size());
  std::for_each(keys.begin(), unread, [this](const CacheKey& key) { asked_.erase(key); });
  queue_.insert(queue_.begin(), unread, keys.end());
  for (const Fetch::Found& found : fetched.found) {
    const auto* filter = std::get_if<StoredFilter>(&found);
    const auto* name = std::get_if<StoredName>(&found);
    if (filter != nullptr && !filter->partitions.empty()) ++context_.cache.filters_read;
    if (name != nullptr && name->entry) ++context_.cache.names_read;
  }
  for (LargeFilter& large : data_.admit(std::move(fetched))) {
    const FilterId filter = large.id;
    if (!state_.knows(filter)) large_[filter] = {std::move(large), context_.time.awake()};
  }
  ++arrivals_;
}

void Fetcher::on_schedule(std::uint64_t serial, const Schedule& later) {
  if (!schedule_read_ || schedule_read_->serial != serial) return;
  if (state_.schedule().horizon() == schedule_read_->from)
    state_.schedule().extend(later, [this](const CacheKey& key) { return !state_.knows(key); });
  schedule_read_.reset();
}

}  // namespace bloomery::node
