#include <algorithm>
#include <array>
#include <utility>

#include "common/filter/library/filter_state.hpp"

namespace bloomery::filter {
namespace {

// Keys that are hashed and sorted by partition together.
constexpr std::size_t run_keys = 8192;

// A partition's answer, as the library's caller gets it.
bool told(Answer answer) { return answer == Answer::yes; }
std::uint32_t told(std::uint32_t count) { return count; }
template <class Slot>
using Told = decltype(told(Slot{}));

template <class Slot, class Act>
void answer_by_partition(std::size_t partitions, std::span<const std::uint32_t> partition_of,
                         std::span<const KeyHash> hashes, std::span<Slot> answers, Act act) {
  std::vector<std::size_t> next(partitions);
  for (const std::uint32_t partition : partition_of.first(hashes.size())) ++next[partition];
  std::size_t start = 0;
  for (std::size_t& place : next) start += std::exchange(place, start);

  std::vector<KeyHash> sorted(hashes.size());
  std::vector<Slot> sorted_answers(hashes.size());
  for (std::size_t key = 0; key < hashes.size(); ++key) sorted[next[partition_of[key]]++] = hashes[key];
  start = 0;
  for (std::uint32_t partition = 0; partition < next.size(); start = next[partition++]) {
    const std::size_t count = next[partition] - start;
    if (count == 0) continue;
    act(partition, std::span{sorted}.subspan(start, count), std::span{sorted_answers}.subspan(start, count));
  }
  for (std::size_t key = hashes.size(); key-- > 0;) answers[key] = sorted_answers[--next[partition_of[key]]];
}

// In both, `act` gets the number of a partition, and some of its keys in their order, with a Slot each.
template <class Slot = Answer, class Act>
Told<Slot> answer_keys(const WholeFilter& filter, std::string_view key, Act act) {
  std::uint32_t partition = 0;
  std::array<KeyHash, 2> hashes{};
  Slot answer{};
  filter.hashing.hash_keys({&key, 1}, filter.header.seed, filter.header.goal.partitions, {&partition, 1},
                           hashes);
  act(filter.tree.partition_of(partition, hashes[0]), std::span{hashes}.first(filter.hashing.width),
      std::span{&answer, 1});
  return told(answer);
}

template <class Slot = Answer, class Act>
std::vector<Told<Slot>> answer_keys(const WholeFilter& filter, std::span<const std::string_view> keys,
                                    Act act) {
  const std::size_t width = filter.hashing.width;
  const std::size_t most = std::min(keys.size(), std::max(run_keys, filter.partitions.size()));
  std::vector<Told<Slot>> result(keys.size());
  std::vector<std::uint32_t> partition_of(most);
  std::vector<KeyHash> hashes(most * width);
  std::vector<Slot> answers(most);
  for (std::size_t first = 0; first < keys.size(); first += most) {
    const std::size_t count = std::min(most, keys.size() - first);
    filter.hashing.hash_keys(keys.subspan(first, count), filter.header.seed, filter.header.goal.partitions,
                             partition_of, hashes);
    if (filter.partitions.size() == 1) {
      act(0, std::span{hashes}.first(count * width), std::span{answers}.first(count));
    } else {
      for (std::size_t key = 0; filter.tree.has_split() && key < count; ++key)
        partition_of[key] = filter.tree.partition_of(partition_of[key], hashes[key]);
      answer_by_partition(filter.partitions.size(), partition_of, std::span{hashes}.first(count),
                          std::span{answers}, act);
    }
    for (std::size_t key = 0; key < count; ++key) result[first + key] = told(answers[key]);
  }
  return result;
}

std::string why_full(const Goal& goal) {
  if (goal.grow) return "the filter can grow no more at its error_rate";
  if (goal.kind().can(Capability::grow)) return "the filter is full and grow is false; make a larger one";
  return "the filter is full, and " + goal.kind().phrase() + " cannot grow; make a larger one";
}

void add_growing(const Goal& goal, PartitionState& state, std::span<const KeyHash> hashes,
                 std::span<Answer> answers) {
  for (std::size_t left = state.add(hashes, answers); left > 0; left = state.add_unsettled(hashes, answers)) {
    const Shortage shortage = state.shortage(goal, unsettled_hashes(hashes, answers));
    require(shortage != Shortage::top_count, FilterError::Code::full,
            "a key's count is at its top; remove it first");
    if (shortage == Shortage::capacity) throw FilterError{FilterError::Code::full, why_full(goal)};
    // For one key, since the others may be repeats of it.
    for (const LayerGeometry& layer : state.growth(goal, 1, UINT64_MAX).layers) state.grow({layer});
  }
}

template <class Keys>
auto check_keys(const WholeFilter& filter, Keys keys) {
  return answer_keys(filter, keys, [&filter](std::uint32_t partition, auto hashes, auto answers) {
    filter.partitions[partition]->check(hashes, answers);
  });
}

template <class Keys>
auto count_keys(const WholeFilter& filter, Keys keys) {
  filter.need(Capability::count, "count keys");
  return answer_keys<std::uint32_t>(filter, keys,
                                    [&filter](std::uint32_t partition, auto hashes, auto counts) {
                                      filter.partitions[partition]->counts(hashes, counts);
                                    });
}

template <class Keys>
auto add_keys(WholeFilter& filter, Keys keys) {
  return answer_keys(filter, keys, [&filter](std::uint32_t partition, auto hashes, auto answers) {
    add_growing(filter.header.goal, *filter.partitions[partition], hashes, answers);
  });
}

template <class Keys>
auto remove_keys(WholeFilter& filter, Keys keys) {
  filter.need(Capability::remove, "remove keys");
  return answer_keys(filter, keys, [&filter](std::uint32_t partition, auto hashes, auto answers) {
    filter.partitions[partition]->remove(hashes, answers);
  });
}

}  // namespace

bool Filter::check(std::string_view key) const { return check_keys(*state_, key); }
std::vector<bool> Filter::check(std::span<const std::string_view> keys) const {
  return check_keys(*state_, keys);
}
bool Filter::add(std::string_view key) { return add_keys(*state_, key); }
std::vector<bool> Filter::add(std::span<const std::string_view> keys) { return add_keys(*state_, keys); }
bool Filter::remove(std::string_view key) { return remove_keys(*state_, key); }
std::vector<bool> Filter::remove(std::span<const std::string_view> keys) {
  return remove_keys(*state_, keys);
}
std::uint32_t Filter::count(std::string_view key) const { return count_keys(*state_, key); }
std::vector<std::uint32_t> Filter::count(std::span<const std::string_view> keys) const {
  return count_keys(*state_, keys);
}

}  // namespace bloomery::filter
