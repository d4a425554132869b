#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Succeeds if the shard has a leader that serves.
struct Ping {
  using Reply = response::Success;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Outcome serve(auto& /*leader*/) { return Reply{}; }
};

}  // namespace bloomery::request
