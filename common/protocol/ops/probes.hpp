#pragma once

#include "common/protocol/operation.hpp"

// How a router learns the health of a shard and its replicas.
namespace bloomery::request {

// Succeeds if the shard has a leader that serves.
struct Ping {
  using Reply = response::Success;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Outcome serve(auto& /*leader*/) { return Reply{}; }
};

struct Inspect {
  using Reply = response::Report;
  static constexpr Traits traits{any_replica, read_only, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Outcome serve(auto& replica) { return replica.report(); }
};

// Each replica takes a digest when it applies this, and shows it in its Report.
struct Digest {
  using Reply = response::Digested;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return leader.propose(*this); }
  static Response apply(auto& shard) { return shard.record_digest(); }
};

}  // namespace bloomery::request
