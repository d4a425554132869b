#pragma once

#include <cstdint>

namespace bloomery::filter {

// For a check, `yes` is "probably present"; for an add, "certainly new". Only an add leaves keys unsettled.
enum class Answer : std::uint8_t { no = 0, yes = 1, unsettled = 2 };

}  // namespace bloomery::filter
