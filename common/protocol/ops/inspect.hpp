#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

struct Inspect {
  using Reply = response::Report;
  static constexpr Traits traits{any_replica, read_only, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Outcome serve(auto& replica) { return replica.report(); }
};

}  // namespace bloomery::request
