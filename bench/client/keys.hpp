#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/client/protocol.hpp"

namespace bloomery::bench {

// Keys go by number, so that none need be kept to be checked again.
struct KeyRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  [[nodiscard]] std::uint64_t end() const { return first + count; }
  bool operator==(const KeyRange&) const = default;
};

// Keys from here on are never added.
constexpr std::uint64_t first_absent_key = std::uint64_t{1} << 63;

// A generated key is 16 hex digits, and differs for each number.
class Keys {
 public:
  Keys(const Protocol& protocol, std::uint64_t seed);

  // The file's lines become the keys to add. Absent keys are still generated.
  Result<void> load(const std::string& path, const Protocol& protocol);

  [[nodiscard]] bool is_from_file() const { return !line_starts_.empty(); }
  [[nodiscard]] std::uint64_t addable() const {
    return is_from_file() ? line_starts_.size() - 1 : first_absent_key;
  }

  // In the protocol's form.
  void append(KeyRange range, std::string& out) const;

 private:
  std::uint64_t offset_;
  std::string blank_;  // a generated key in the protocol's form
  std::size_t digits_at_ = 0;
  std::string lines_;
  std::vector<std::size_t> line_starts_;  // and the end of the last
};

}  // namespace bloomery::bench
