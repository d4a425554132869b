#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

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
