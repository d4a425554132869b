#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>

namespace bloomery::filter {

// For a check, `yes` is "probably present"; for an add, "certainly new". Only an add leaves keys unsettled.
enum class Answer : std::uint8_t { no = 0, yes = 1, unsettled = 2 };

[[nodiscard]] inline bool has_answer(std::span<const Answer> answers, Answer one) {
  return !answers.empty() && std::memchr(answers.data(), static_cast<int>(one), answers.size()) != nullptr;
}
[[nodiscard]] inline bool has_unsettled(std::span<const Answer> answers) {
  return has_answer(answers, Answer::unsettled);
}

// Appends settled answers, with number `i` in bit `i mod 8` of byte `i div 8`.
inline void append_bits(std::string& bits, std::span<const Answer> answers) {
  const std::size_t start = bits.size();
  bits.resize(start + (answers.size() + 7) / 8);
  for (std::size_t first = 0; first < answers.size(); first += 8) {
    std::uint64_t eight = 0;
    if (answers.size() - first >= 8) {
      std::memcpy(&eight, &answers[first], 8);
    } else {
      std::memcpy(&eight, &answers[first], answers.size() - first);
    }
    // The product gathers the low bit of each byte in its top byte.
    bits[start + first / 8] = static_cast<char>((eight * 0x0102040810204080U) >> 56U);
  }
}

}  // namespace bloomery::filter
