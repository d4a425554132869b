#include <simdjson.h>

#include <algorithm>
#include <array>

#include "common/base/line_ends.hpp"
#include "common/net/http/message.hpp"
#include "router/http/keys/byte_scan.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {
namespace {

Error not_utf8(std::string_view body) {
  std::size_t line = 1;
  while (!body.empty() && simdjson::validate_utf8(http::take_until('\n', body))) ++line;
  return make_error(
      ErrorCode::invalid_request,
      "line {} is not UTF-8; convert the text, or send binary keys with ?encoding=hex or base64", line);
}

bool read_even_lines(std::string_view body, ParsedKeys& batch) {
  for (const std::string_view end : {"\n", "\r\n"}) {
    if (read_even_keys(body.substr(0, body.size() - (body.ends_with(end) ? end.size() : 0)), end, batch))
      return true;
  }
  return false;
}

// False if there are too many.
bool split_lines(std::string_view body, ParsedKeys& batch) {
  const char* const text = body.data();
  std::uint32_t start = 0;
  const auto take = [&](std::span<const std::uint32_t> ends) {
    std::string_view* key = batch.extend(ends.size());
    std::uint32_t line = start;
    for (const std::uint32_t end : ends) {
      std::uint32_t size = end - line;
      if (size != 0 && text[end - 1] == '\r') --size;
      if (size != 0) *key++ = {text + line, size};
      line = end + 1;
    }
    start = line;
    batch.keys.resize(static_cast<std::size_t>(key - batch.keys.data()));
    return batch.keys.size() <= limits::request_keys;
  };
  // The last line may have only its CR, since a shell's $(…) removes the LF.
  const std::array last{static_cast<std::uint32_t>(body.size())};
  return visit_offsets('\n', body, take) && take(last);
}

bool has_cr_within_a_line(std::string_view body) {
  const auto ends_line = [body](std::uint32_t at) { return at + 1 == body.size() || body[at + 1] == '\n'; };
  return !visit_offsets('\r', body, [&](std::span<const std::uint32_t> offsets) {
    return std::ranges::all_of(offsets, ends_line);
  });
}

}  // namespace

Result<void> read_text_keys(std::string_view body, ParsedKeys& batch) {
  body = without_byte_order_mark(body);
  if (read_even_lines(body, batch)) return {};
  if (!simdjson::validate_utf8(body)) return fail(not_utf8(body));
  if (const std::size_t zero = body.find('\0'); zero != body.npos) {
    return fail(
        ErrorCode::invalid_request,
        "line {} has a zero byte, as text in UTF-16 does; convert it to UTF-8, or send binary keys with "
        "?encoding=hex or base64",
        1 + std::ranges::count(body.substr(0, zero), '\n'));
  }

  if (!split_lines(body, batch)) return fail(too_many_keys());
  if (body.find(byte_order_mark) == body.npos && !has_cr_within_a_line(body)) return {};
  for (const std::string_view key : batch.keys) {
    const auto because = [&](std::string_view cause) {
      return fail(ErrorCode::invalid_request, "line {} {}", 1 + std::count(body.data(), key.data(), '\n'),
                  cause);
    };
    if (key.starts_with(byte_order_mark))
      return because("starts with a byte-order mark, as where two lists were joined; send them apart");
    if (has_cr_line_ends(key, batch.keys.size() == 1))
      return because("ends in CR alone; end the lines in LF or CRLF, or send keys that hold a CR as JSON");
  }
  return {};
}

}  // namespace bloomery::api
