#pragma once

#include <vector>

#include "common/protocol/check_counts.hpp"
#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Tells another replica what this one has counted, so that it can go on from there when it leads.
struct NoteChecks {
  std::vector<PartitionChecks> partitions;

  using Reply = response::Success;
  static constexpr Traits traits{any_replica, read_only, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& replica) const { return replica.note_checks(partitions); }
};

}  // namespace bloomery::request
