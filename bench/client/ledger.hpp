#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "bench/client/keys.hpp"

namespace bloomery::bench {

// The keys whose add, or whose remove, the server has acknowledged. Its size grows with the number of failed
// requests, not of keys.
class Ledger {
 public:
  // One answer for each key of `keys`, none of which was acknowledged before.
  void note(KeyRange keys, std::span<const Answer> answers);
  void acknowledge(KeyRange keys);

  // Forgets up to `most` of the lowest keys in a row, and gives them.
  KeyRange take_oldest(std::uint64_t most);

  [[nodiscard]] bool holds_all(KeyRange keys) const;
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::vector<KeyRange> ranges() const;

  // Up to `most` acknowledged keys in a row: the last to be acknowledged, or those that `random` picks.
  [[nodiscard]] KeyRange newest(std::uint64_t most) const;
  [[nodiscard]] KeyRange any(std::uint64_t most, std::uint64_t random) const;

 private:
  std::map<std::uint64_t, std::uint64_t> first_by_end_;
  KeyRange newest_;
  std::uint64_t count_ = 0;
};

}  // namespace bloomery::bench
