#pragma once

#include <cstdint>

namespace bloomery {

// Names all that members say to each other and put in their logs. The cluster's version is the lowest that
// its members speak, and never falls (R21).
using ProtocolVersion = std::uint32_t;

constexpr ProtocolVersion oldest_version = 1;
constexpr ProtocolVersion newest_version = 2;

}  // namespace bloomery
