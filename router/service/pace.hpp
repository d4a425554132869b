#pragma once

#include <cstdint>

#include "common/base/time.hpp"

namespace bloomery {

// How a job goes through a filter piece by piece.
struct Pace {
  std::uint32_t shards = 0;
  std::uint32_t piece_pages = 0;
  Duration timeout{};  // for each piece
};

}  // namespace bloomery
