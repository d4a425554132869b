#include "bench/client/ledger.hpp"

#include <algorithm>

namespace bloomery::bench {

void Ledger::note(KeyRange keys, std::span<const Answer> answers) {
  for (auto next = answers.begin(); next != answers.end();) {
    const auto gap = std::find(next, answers.end(), Answer::unsettled);
    acknowledge({keys.first + static_cast<std::uint64_t>(next - answers.begin()),
                 static_cast<std::uint64_t>(gap - next)});
    next = gap == answers.end() ? gap : gap + 1;
  }
}

void Ledger::acknowledge(KeyRange keys) {
  if (keys.count == 0) return;
  newest_ = keys;
  count_ += keys.count;
  std::uint64_t first = keys.first;
  if (const auto before = first_by_end_.extract(first)) first = before.mapped();
  const auto after = first_by_end_.upper_bound(keys.end());
  const bool touches_next = after != first_by_end_.end() && after->second == keys.end();
  first_by_end_[touches_next ? after->first : keys.end()] = first;
}

KeyRange Ledger::take_oldest(std::uint64_t most) {
  if (first_by_end_.empty()) return {};
  auto& [end, first] = *first_by_end_.begin();
  const KeyRange taken{first, std::min(most, end - first)};
  count_ -= taken.count;
  first = taken.end();
  if (first == end) first_by_end_.erase(first_by_end_.begin());
  if (!holds_all(newest_)) newest_ = {};
  return taken;
}

bool Ledger::holds_all(KeyRange keys) const {
  const auto around = first_by_end_.lower_bound(keys.end());
  return around != first_by_end_.end() && around->second <= keys.first;
}

std::vector<KeyRange> Ledger::ranges() const {
  std::vector<KeyRange> all;
  for (const auto& [end, first] : first_by_end_) all.push_back({first, end - first});
  return all;
}

KeyRange Ledger::newest(std::uint64_t most) const { return {newest_.first, std::min(most, newest_.count)}; }

KeyRange Ledger::any(std::uint64_t most, std::uint64_t random) const {
  if (first_by_end_.empty()) return {};
  const std::uint64_t lowest = first_by_end_.begin()->second;
  const std::uint64_t key = lowest + random % (first_by_end_.rbegin()->first - lowest);
  const auto [end, first] = *first_by_end_.upper_bound(key);
  const std::uint64_t count = std::min(most, end - first);
  return {std::clamp(key, first, end - count), count};
}

}  // namespace bloomery::bench
