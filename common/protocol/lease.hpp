#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/limits.hpp"
#include "common/filter/core/hash.hpp"
#include "common/protocol/ids.hpp"

// What claims are made of (R26). All of it is stored and wire format: add at the end.
namespace bloomery {

// Random and never 0. Shown to people as 16 hex digits.
using LeaseId = std::uint64_t;

// Under which keys are claimed or released. A release has no length.
struct Lease {
  LeaseId id = 0;
  Duration length{};
};

[[nodiscard]] constexpr bool is_lease_length(Duration length) {
  return length > Duration{} && length <= limits::lease;
}

enum class ClaimAnswer : std::uint8_t {
  seen,     // the filter has the key
  granted,  // to this lease, anew or again
  held,     // by another lease, or by an earlier key of the batch
  unsettled,
};

// By the number of the answer.
constexpr std::array<std::string_view, 3> claim_words{"seen", "granted", "held"};

struct ClaimedKey {
  filter::KeyHash hash = 0;  // the key's first, if it has two
  LeaseId lease = 0;
  ShardTime until{};

  bool operator==(const ClaimedKey&) const = default;
};

// About the most memory that a claim takes in a node.
constexpr std::uint64_t claim_bytes = 64;

}  // namespace bloomery
