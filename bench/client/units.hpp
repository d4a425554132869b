#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace bloomery::bench {

using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

double per_second(std::uint64_t count, Duration time);

std::string grouped(std::uint64_t count);  // 1,234,567
std::string rounded(double amount);        // 1.23 M
std::string readable(Duration time);       // 1.23 ms

// A server's words as one short line of ASCII, which no terminal takes for a command.
std::string printable(std::string_view text);

}  // namespace bloomery::bench
