#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bloomery::http {

// This many bytes past the end of a request's body may be read, as vectorised parsers do. They hold anything.
constexpr std::size_t body_padding = 64;

struct Header {
  std::string_view name;
  std::string_view value;
};

// Views of the connection's memory, valid until the request is answered.
struct Request {
  std::string_view method;  // GET for a HEAD, whose reply the server sends without its body
  std::string_view target;
  std::span<const Header> headers;
  std::string_view body;

  // The first header of this name, in any letter case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

// The names of headers, and the content type, must be literals. No value may hold a line break.
struct Response {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string_view, std::string>> headers;
};

// Call it once, on the loop that gave it: at once or later. Dropping it uncalled closes the connection.
using Reply = std::function<void(Response)>;

// A connection's next request is handed over only after the reply to its last.
using Handler = std::function<void(const Request&, Reply)>;

// Of ASCII letters only, as HTTP compares its words.
[[nodiscard]] bool equal_ignoring_case(std::string_view left, std::string_view right);

// Without the spaces and tabs around it.
[[nodiscard]] std::string_view trimmed(std::string_view text);

// Removes from `text` its first `separator` and what comes before that, and returns the latter. With no
// separator it takes all.
std::string_view take_until(char separator, std::string_view& text);

}  // namespace bloomery::http
