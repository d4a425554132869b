#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace bloomery::filter::table {

// What a table keeps of a user's key: its hash, or a fingerprint of that.
using Key = std::uint64_t;

constexpr std::uint32_t top_count = UINT32_MAX;

struct Entry {
  Key key;
  std::uint32_t count;  // at least 1

  bool operator==(const Entry&) const = default;
};

// In ascending order of key, each key once.
using Run = std::span<const Entry>;
using Entries = std::vector<Entry>;

}  // namespace bloomery::filter::table
