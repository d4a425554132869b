#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/limits.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// Random and never 0. Shown to people as 16 hex digits.
using RebuildId = std::uint64_t;

// What a descriptor knows of the latest rebuild that its filter is part of (R25). It is stored format.
struct Rebuild {
  RebuildId id = 0;
  bool loads_here = false;             // the filter is the successor, or a first build, which needs none
  std::optional<ShardTime> lease_end;  // by the home shard; empty once nothing is left to clean up
  std::optional<std::string> ended;    // why it can no longer commit

  void end(std::string_view cause) {
    if (!ended) ended = cause;
    if (lease_end) lease_end = ShardTime{};
  }
};

// Mirrored keys may be among them, and so may the entry that ended it.
constexpr std::string_view lost_during_rebuild = "keys were lost meanwhile";

// A little longer than it must be, so that few renewals are logged.
constexpr Duration rebuild_lease = limits::rebuild_silence + 10s;

// A successor is a filter like any other, under a name that no user can give. The id is chosen so that its
// home is that of the filter which it succeeds, and one entry can change both.
constexpr char hidden_name_start = '\x01';
[[nodiscard]] std::string successor_name(RebuildId id);
[[nodiscard]] constexpr bool is_hidden(std::string_view name) { return name.starts_with(hidden_name_start); }

}  // namespace bloomery
