#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::command {

// Opens an epoch, or lets time pass.
struct NoOp {
  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Response apply(auto& /*shard*/) { return response::Success{}; }
};

}  // namespace bloomery::command
