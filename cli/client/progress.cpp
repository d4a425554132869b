#include "cli/client/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

namespace bloomery {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

std::string bar_text(double share, const std::string& rate, double seconds) {
  constexpr double bar_width = 20;
  const auto left = static_cast<std::uint64_t>(seconds / share - seconds);
  return fmt::format("[{:-<20}] {:.0f}%, {}, {}:{:02} left",
                     std::string(static_cast<std::size_t>(share * bar_width), '#'), share * 100, rate,
                     left / 60, left % 60);
}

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
  const double seconds = std::chrono::duration<double>{elapsed}.count();
  const auto each_second = [&](std::uint64_t amount) {
    return static_cast<std::uint64_t>(static_cast<double>(amount) / seconds);
  };
  const std::string rate =
      keys > 0 ? fmt::format("{} keys/s", each_second(keys)) : size_text(each_second(bytes)) + "/s";
  if (bytes == 0 || total_bytes.value_or(0) < bytes) return fmt::format("{}, {}", size_text(bytes), rate);

  return bar_text(static_cast<double>(bytes) / static_cast<double>(total_bytes.value_or(0)), rate, seconds);
}

const char* over_progress() { return isatty(STDERR_FILENO) != 0 ? clear_line : ""; }

Progress::Progress(std::string label, std::optional<std::uint64_t> total_bytes)
    : label_(std::move(label)), total_bytes_(total_bytes), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (terminal_ && shown_ != started_) static_cast<void>(std::fputs(clear_line, stderr));
}

void Progress::advance_to(std::uint64_t bytes, std::uint64_t keys) {
  bytes_ = bytes;
  if (is_due()) show(progress_text(bytes_, total_bytes_, keys, shown_ - started_));
}

void Progress::advance_to_filter(std::uint64_t filters) {
  if (filters == 0 || !is_due()) return;
  const double seconds = std::chrono::duration<double>{shown_ - started_}.count();
  const auto done = static_cast<double>(filters);
  const std::string rate = fmt::format("{} filters, {:.0f}/s", filters, done / seconds);
  const std::uint64_t total = total_bytes_.value_or(0);
  show(total < filters ? rate : bar_text(done / static_cast<double>(total), rate, seconds));
}

bool Progress::is_due() {
  const Instant now = boot_clock().now();
  if (now - shown_ < (terminal_ ? Duration{200ms} : Duration{5s})) return false;
  shown_ = now;
  return true;
}

void Progress::show(const std::string& text) const {
  fmt::print(stderr, "{}{}: {}{}", over_progress(), label_, text, terminal_ ? "" : "\n");
}

}  // namespace bloomery
