#pragma once

#include <cstdint>
#include <functional>

#include "common/protocol/descriptor.hpp"

namespace bloomery::sim {

// An entry that takes a split further, as the first node logs it. It may never be committed.
struct SplitStep {
  enum class Kind : std::uint8_t { begin, make_half, divide, fill, seal, last_fill, decide, retire };

  Kind kind = Kind::begin;
  FilterId filter = 0;
  NodeId node = 0;
  Split split;  // only as it begins
};

// It is called in the middle of the node's step.
using SplitWatcher = std::function<void(const SplitStep&)>;

}  // namespace bloomery::sim
