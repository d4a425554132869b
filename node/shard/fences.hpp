#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "common/base/error.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery::node {

// Other shards' commands can arrive late. One that makes or locks something is refused once a later one from
// its shard has undone anything (R5).
struct Fences {
  std::map<ShardId, LogPosition> stamps;  // of each home shard's latest undoing

  [[nodiscard]] std::optional<Error> check(ShardId home, LogPosition stamp) const {
    const auto fence = stamps.find(home);
    if (fence == stamps.end() || stamp >= fence->second) return std::nullopt;
    return make_error(ErrorCode::unavailable, "a later command from shard {} came first", home);
  }

  void raise(ShardId home, LogPosition stamp) { stamps[home] = std::max(stamps[home], stamp); }
};

}  // namespace bloomery::node
