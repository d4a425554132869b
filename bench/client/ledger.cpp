#include "bench/client/ledger.hpp"

#include <algorithm>

namespace bloomery::bench {

void Ledger::note_add(KeyRange keys, std::span<const Answer> answers) {
  for (auto next = answers.begin(); next != answers.end();) {
    const auto gap = std::find(next, answers.end(), Answer::unsettled);
    if (gap != next) {
      acknowledge({keys.first + static_cast<std::uint64_t>(next - answers.begin()),
                   static_cast<std::uint64_t>(gap - next)});
    }
    next = gap == answers.end() ? gap : gap + 1;
  }
}

void Ledger::acknowledge(KeyRange keys) {
  newest_ = keys;
  count_ += keys.count;
  std::uint64_t first = keys.first;
  if (const auto before = first_by_end_.extract(first)) first = before.mapped();
  const auto after = first_by_end_.upper_bound(keys.end());
  const bool touches_next = after != first_by_end_.end() && after->second == keys.end();
  first_by_end_[touches_next ? after->first : keys.end()] = first;
}

std::vector<KeyRange> Ledger::ranges() const {
  std::vector<KeyRange> all;
  for (const auto& [end, first] : first_by_end_) all.push_back({first, end - first});
  return all;
}

KeyRange Ledger::newest(std::uint64_t most) const { return {newest_.first, std::min(most, newest_.count)}; }

KeyRange Ledger::any(std::uint64_t most, std::uint64_t random) const {
  if (first_by_end_.empty()) return {};
  const std::uint64_t key = random % first_by_end_.rbegin()->first;
  const auto [end, first] = *first_by_end_.upper_bound(key);
  const std::uint64_t count = std::min(most, end - first);
  return {std::clamp(key, first, end - count), count};
}

}  // namespace bloomery::bench
