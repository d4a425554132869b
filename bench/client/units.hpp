#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace bloomery::bench {

using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

inline double per_second(std::uint64_t count, Duration time) {
  return time > 0s ? static_cast<double>(count) / Seconds{time}.count() : 0;
}

// 1,234,567
inline std::string grouped(std::uint64_t count) {
  return count < 1000 ? fmt::to_string(count) : fmt::format("{},{:03}", grouped(count / 1000), count % 1000);
}

// 1.23 M
inline std::string rounded(double amount) {
  if (amount < 999.5) return fmt::format("{:.3g}", amount);
  if (amount < 999.5e3) return fmt::format("{:.3g} k", amount / 1e3);
  return amount < 999.5e6 ? fmt::format("{:.3g} M", amount / 1e6) : fmt::format("{:.3g} G", amount / 1e9);
}

// 1.23 ms
inline std::string readable(Duration time) {
  if (time < 999'500us) return fmt::format("{:.3g} ms", Milliseconds{time}.count());
  return fmt::format(fmt::runtime(time < 100s ? "{:.3g} s" : "{:.0f} s"), Seconds{time}.count());
}

// A server's words as one short line of ASCII, which no terminal takes for a command.
inline std::string printable(std::string_view text) {
  std::string line{text.substr(0, 400)};
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return line;
}

}  // namespace bloomery::bench
