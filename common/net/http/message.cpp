#include "common/net/http/message.hpp"

#include <algorithm>

namespace bloomery::http {

// Beast's iequals reads a byte past both ends.
bool equal_ignoring_case(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(left, right, {}, lower, lower);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool declares_body(const Request& request) {
  return request.header("Content-Length").value_or("0") != "0" || request.header("Transfer-Encoding");
}

bool is_plain_text(const Request& request) {
  std::string_view content_type = request.header("Content-Type").value_or("");
  return equal_ignoring_case(trimmed(take_until(';', content_type)), "text/plain");
}

}  // namespace bloomery::http
