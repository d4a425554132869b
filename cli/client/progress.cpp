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

std::string progress_text(std::uint64_t bytes, std::optional<std::uint64_t> total_bytes, std::uint64_t keys,
                          Duration elapsed) {
  constexpr double bar_width = 20;
  const double seconds = std::chrono::duration<double>{elapsed}.count();
  const auto each_second = [&](std::uint64_t amount) {
    return static_cast<std::uint64_t>(static_cast<double>(amount) / seconds);
  };
  const std::string rate =
      keys > 0 ? fmt::format("{} keys/s", each_second(keys)) : size_text(each_second(bytes)) + "/s";
  if (bytes == 0 || total_bytes.value_or(0) < bytes) return fmt::format("{}, {}", size_text(bytes), rate);

  const double share = static_cast<double>(bytes) / static_cast<double>(total_bytes.value_or(0));
  const auto left = static_cast<std::uint64_t>(seconds / share - seconds);
  return fmt::format("[{:-<20}] {:.0f}%, {}, {}:{:02} left",
                     std::string(static_cast<std::size_t>(share * bar_width), '#'), share * 100, rate,
                     left / 60, left % 60);
}

const char* over_progress() { return isatty(STDERR_FILENO) != 0 ? clear_line : ""; }

Progress::Progress(std::string label, std::optional<std::uint64_t> total_bytes)
    : label_(std::move(label)), total_bytes_(total_bytes), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (terminal_ && shown_ != started_) static_cast<void>(std::fputs(clear_line, stderr));
}

void Progress::advance_to(std::uint64_t bytes, std::uint64_t keys) {
  bytes_ = bytes;
  const Instant now = boot_clock().now();
  if (now - shown_ < (terminal_ ? Duration{200ms} : Duration{5s})) return;
  shown_ = now;
  fmt::print(stderr, "{}{}: {}{}", over_progress(), label_,
             progress_text(bytes_, total_bytes_, keys, now - started_), terminal_ ? "" : "\n");
}

}  // namespace bloomery
