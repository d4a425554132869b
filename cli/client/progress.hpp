#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/time.hpp"

namespace bloomery {

// Such as "1.5 MiB".
[[nodiscard]] std::string size_text(std::uint64_t bytes);

// Shows on stderr how far a transfer is: in place on a terminal, and elsewhere as a line now and then.
class Progress {
 public:
  Progress(std::string label, std::optional<std::uint64_t> total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  std::string label_;
  std::optional<std::uint64_t> total_bytes_;
  bool terminal_;
  Instant started_ = boot_clock().now();
  Instant shown_ = started_;
  std::uint64_t bytes_ = 0;
};

}  // namespace bloomery
