#include "router/resp/words.hpp"

#include <fmt/core.h>

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace bloomery::resp {

std::optional<std::int64_t> to_integer(std::string_view word) {
  std::int64_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value);
  return std::to_string(value) == word ? std::optional{value} : std::nullopt;
}

std::optional<double> to_number(std::string_view word) {
  if (word.empty() || std::isspace(static_cast<unsigned char>(word.front())) != 0) return std::nullopt;
  const std::string text{word};
  char* end = nullptr;
  errno = 0;
  const double value = std::strtod(text.c_str(), &end);
  const bool out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  if (end != text.data() + text.size() || out_of_range || std::isnan(value)) return std::nullopt;
  return value;
}

std::string_view clipped(std::string_view word) { return word.substr(0, 128); }

std::string wrong_arity(std::string_view command) {
  return fmt::format("ERR wrong number of arguments for '{}' command", command);
}

}  // namespace bloomery::resp
