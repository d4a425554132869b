#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "common/protocol/key_operation.hpp"

// An add that, like a claim, leaves a present key as it is. Only a kind that counts can tell it from another.
namespace bloomery {

// The lease under which an add is of this sort. No other add names one.
constexpr LeaseId only_absent_keys = 1;

// With shorter hashes a key may seem present on another's count, and would leave when that one is removed.
[[nodiscard]] inline bool counts_whole_hashes(const filter::FilterKind& kind) {
  return kind.repeated_add() == filter::RepeatedAdd::counts && kind.layout() == filter::Layout::hashes;
}

// It is the partition's own add, with its growth and its repeats (R14). That counts every key that it
// settles, so the counts that a key already had, from this batch or from before, are taken back within the
// same entry.
void add_absent(auto& partition, auto attempt, Hashes hashes, std::span<filter::Answer> answers) {
  using filter::Answer;
  std::vector<Answer> held(answers.size());
  partition.state->check(hashes, held);
  std::optional<std::vector<Answer>> before = partition.earlier_answers(attempt, answers.size());
  if (!before) {
    // Present keys need no room, so they are settled at once.
    before = held;
    for (Answer& answer : *before) answer = answer == Answer::yes ? Answer::no : Answer::unsettled;
    attempt.inherited = *before;
  }
  partition.add(attempt, hashes, answers);

  std::vector<filter::KeyHash> surplus;
  std::vector<filter::KeyHash> fresh;
  for (std::size_t key = 0; key < answers.size(); ++key) {
    const bool counted = (*before)[key] == Answer::unsettled && answers[key] != Answer::unsettled;
    if (counted) (held[key] == Answer::yes ? surplus : fresh).push_back(hashes[key]);
  }
  // The answers do not tell the repeats, since a new key may be told `no` too (R25).
  std::ranges::sort(fresh);
  for (std::size_t key = 1; key < fresh.size(); ++key) {
    if (fresh[key] == fresh[key - 1]) surplus.push_back(fresh[key]);
  }
  if (!surplus.empty()) partition.state->remove(surplus, std::span{held}.first(surplus.size()));
}

}  // namespace bloomery
