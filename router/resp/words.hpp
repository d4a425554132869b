#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

// Reading a command's words as Redis does.
namespace bloomery::resp {

// The first is the command's name.
using Words = std::span<const std::string_view>;

// The error is the whole text of the reply, since RedisBloom's do not all begin with a code.
template <class T>
using Parsed = tl::expected<T, std::string>;
using Refusal = tl::unexpected<std::string>;

inline constexpr std::string_view not_an_integer = "ERR value is not an integer or out of range";
inline constexpr std::string_view syntax_error = "ERR syntax error";

// In any letter case.
[[nodiscard]] inline bool spells(std::string_view word, std::string_view lower_case) {
  return std::ranges::equal(word, lower_case, {}, [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
}

// Only the shortest spelling: no plus sign, leading zero or exponent.
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view word);

// What strtod takes, less NaN and what is out of range.
[[nodiscard]] std::optional<double> to_number(std::string_view word);

// As much of a word as an error may quote.
[[nodiscard]] std::string_view clipped(std::string_view word);

[[nodiscard]] std::string wrong_arity(std::string_view command);

}  // namespace bloomery::resp
