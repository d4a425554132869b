#pragma once

#include <array>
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

// A generated key ends in 16 hex digits that differ for each number. Its number also picks its length.
class Keys {
 public:
  Keys(const Protocol& protocol, std::uint64_t seed, Shape shape = Shape::hex);

  // The file's lines become the keys to add. Absent keys are still generated.
  Result<void> load(const std::string& path, const Protocol& protocol);

  [[nodiscard]] bool is_from_file() const { return !line_starts_.empty(); }
  [[nodiscard]] std::uint64_t addable() const {
    return is_from_file() ? line_starts_.size() - 1 : first_absent_key;
  }

  // In the protocol's form.
  void append(KeyRange range, std::string& out) const;

 private:
  // A generated key in the protocol's form, but for its digits.
  struct Blank {
    std::array<char, 110> text;
    std::uint8_t digits_at;
    std::uint8_t size;
  };

  std::uint64_t offset_;
  std::vector<Blank> blanks_;  // one for each length, the longest first, and a power of two of them
  std::string lines_;
  std::vector<std::size_t> line_starts_;  // and the end of the last
};

}  // namespace bloomery::bench
