#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/time.hpp"

namespace bloomery {

// Such as "1.5 MiB".
[[nodiscard]] std::string size_text(std::uint64_t bytes);

// Such as "[#####---------------] 25%, 2000 keys/s, 0:03 left". Without keys, the rate is in
// bytes.
[[nodiscard]] std::string progress_text(std::uint64_t bytes, std::optional<std::uint64_t> total_bytes,
                                        std::uint64_t keys, Duration elapsed);

// What starts a line on stderr that takes the place of the progress.
[[nodiscard]] const char* over_progress();

// Shows on stderr how far a transfer is: in place on a terminal, and elsewhere as a line now and then.
class Progress {
 public:
  Progress(std::string label, std::optional<std::uint64_t> total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::uint64_t bytes) { advance_to(bytes_ + bytes); }
  void advance_to(std::uint64_t bytes, std::uint64_t keys = 0);

  // In place of those, for one whose total is a number of filters.
  void advance_to_filter(std::uint64_t filters);

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  [[nodiscard]] bool is_due();
  void show(const std::string& text) const;

  std::string label_;
  std::optional<std::uint64_t> total_bytes_;
  bool terminal_;
  Instant started_ = boot_clock().now();
  Instant shown_ = started_;
  std::uint64_t bytes_ = 0;
};

}  // namespace bloomery
