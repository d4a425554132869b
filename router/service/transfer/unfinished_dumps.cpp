#include "router/service/transfer/unfinished_dumps.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery {

auto UnfinishedDumps::positions_of(const std::string& name) const {
  return std::ranges::subrange{by_caller_.lower_bound({name, INT64_MIN}),
                               by_caller_.upper_bound({name, INT64_MAX})};
}

bool UnfinishedDumps::may_mix(const DumpCall& call, FilterId filter) const {
  if (call.iterator <= 0) return false;
  const std::scoped_lock lock{mutex_};
  const auto is_at_call = [&](const auto& entry) {
    return entry.second->next.iterator == call.iterator || entry.second->answered == call.iterator;
  };
  const auto own = by_caller_.find({call.name, call.connection});
  if (own != by_caller_.end() && is_at_call(*own)) return own->second->filter != filter;
  return std::ranges::any_of(positions_of(call.name), [&](const auto& entry) {
    return is_at_call(entry) && entry.second->filter != filter;
  });
}

void UnfinishedDumps::advance(const DumpCall& call, FilterId filter, std::int64_t next, Instant now) {
  const std::scoped_lock lock{mutex_};
  const auto is_continued = [&](const auto& entry) {
    return entry.second->filter == filter && entry.second->next.iterator == call.iterator;
  };
  const auto own = by_caller_.find({call.name, call.connection});
  const bool continues_own = own != by_caller_.end() && is_continued(*own);
  if (own != by_caller_.end()) erase(own->second);
  if (!continues_own) {
    const auto others = positions_of(call.name);
    if (const auto other = std::ranges::find_if(others, is_continued); other != others.end())
      erase(other->second);
  }
  if (next == 0) return;
  if (positions_.size() == most_positions) erase(positions_.begin());
  by_caller_[{call.name, call.connection}] =
      positions_.insert(positions_.end(), {{call.name, next, call.connection}, filter, now, call.iterator});
}

Result<void> UnfinishedDumps::keep(const Key& key, std::shared_ptr<OwnDump> dump, Instant now) {
  const std::scoped_lock lock{mutex_};
  if (own_.size() < limits::router_dumps && own_.try_emplace(key, Kept{std::move(dump), now}).second)
    return {};
  return fail(ErrorCode::overloaded, "a router keeps {} dumps at most; try again when one has ended",
              limits::router_dumps);
}

Result<std::shared_ptr<OwnDump>> UnfinishedDumps::take_out(const Key& key, Instant now) {
  const std::scoped_lock lock{mutex_};
  const auto found = own_.find(key);
  if (found == own_.end()) {
    return fail(ErrorCode::invalid_request,
                "this router has no such dump of \"{}\"; begin again with the iterator 0, and ask one "
                "router for all chunks, at most {} seconds apart",
                key.first, limits::load_silence / 1s);
  }
  Kept& kept = found->second;
  if (!kept.dump) return fail(ErrorCode::overloaded, "a chunk of this dump is still being read; try again");
  kept.at = now;
  return std::exchange(kept.dump, nullptr);
}

void UnfinishedDumps::put_back(const Key& key, std::shared_ptr<OwnDump> dump, Instant now) {
  const std::scoped_lock lock{mutex_};
  if (const auto found = own_.find(key); found != own_.end()) found->second = {std::move(dump), now};
}

void UnfinishedDumps::forget(const Key& key) {
  const std::scoped_lock lock{mutex_};
  own_.erase(key);
}

void UnfinishedDumps::expire(Instant now) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(own_, [now](const auto& kept) { return now - kept.second.at >= limits::load_silence; });
  while (!positions_.empty() && now - positions_.front().at >= limits::load_silence)
    erase(positions_.begin());
}

void UnfinishedDumps::erase(Positions::iterator position) {
  by_caller_.erase({position->next.name, position->next.connection});
  positions_.erase(position);
}

}  // namespace bloomery
