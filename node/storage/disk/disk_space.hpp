#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/limits.hpp"

namespace bloomery::node {

struct DiskSpace {
  std::uint64_t capacity = 0;  // 0 if the file system does not say
  std::uint64_t free = 0;

  // What users' writes leave to the checkpoints and compactions that give space back.
  [[nodiscard]] std::uint64_t reserve() const {
    return std::min<std::uint64_t>(capacity / 5, 512 * limits::mib);
  }
};

}  // namespace bloomery::node
