#pragma once

#include <cstdint>

#include "common/protocol/ids.hpp"

// How much a filter is read. Each replica has figures of its own, which are in no log entry and no digest.
// All of it is stored and wire format: add at the end.
namespace bloomery {

struct CheckCounts {
  std::uint64_t checks = 0;  // keys
  std::uint64_t hits = 0;    // those of them that were answered "present"

  void operator+=(const CheckCounts& more) {
    checks += more.checks;
    hits += more.hits;
  }
  bool operator==(const CheckCounts&) const = default;
};

// Since the partition was made.
struct PartitionChecks {
  PartitionId id;
  CheckCounts counts;
};

}  // namespace bloomery
