#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::command {

// Every shard has done what a filter's intent asked, or one could not.
struct FinishStep {
  std::string name;
  LogIndex intent = 0;
  std::optional<Error> failure;

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Response apply(auto& shard) const {
    finish_step(shard.catalog(), shard.catalog_replies(), *this, shard.applied().index, shard.time());
    return response::Success{};
  }
};

}  // namespace bloomery::command
