#include "cli/client/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

namespace bloomery {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

}  // namespace

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units.at(unit));
}

Progress::Progress(std::string label, std::optional<std::uint64_t> total_bytes)
    : label_(std::move(label)), total_bytes_(total_bytes), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (terminal_ && shown_ != started_) static_cast<void>(std::fputs(clear_line, stderr));
}

void Progress::advance(std::uint64_t bytes) {
  bytes_ += bytes;
  const Instant now = boot_clock().now();
  if (now - shown_ < (terminal_ ? Duration{200ms} : Duration{5s})) return;
  shown_ = now;
  const auto rate = bytes_ * 1000 / static_cast<std::uint64_t>((now - started_) / 1ms);
  fmt::print(stderr, "{}{}: {}{}, {}/s{}", terminal_ ? clear_line : "", label_, size_text(bytes_),
             total_bytes_ ? " of " + size_text(*total_bytes_) : "", size_text(rate), terminal_ ? "" : "\n");
}

}  // namespace bloomery
