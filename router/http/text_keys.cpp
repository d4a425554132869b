#include "router/http/text_keys.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "common/net/http/message.hpp"

namespace bloomery::api {
namespace {

Error not_utf8(std::string_view body) {
  std::size_t line = 1;
  while (!body.empty() && simdjson::validate_utf8(http::take_until('\n', body))) ++line;
  return make_error(
      ErrorCode::invalid_request,
      "line {} is not UTF-8; convert the text, or send binary keys with ?encoding=hex or base64", line);
}

}  // namespace

Result<void> read_text_keys(std::string_view body, KeyBatch& batch) {
  body = without_byte_order_mark(body);
  if (!simdjson::validate_utf8(body)) return fail(not_utf8(body));
  if (const std::size_t zero = body.find('\0'); zero != body.npos) {
    return fail(
        ErrorCode::invalid_request,
        "line {} has a zero byte, as text in UTF-16 does; convert it to UTF-8, or send binary keys with "
        "?encoding=hex or base64",
        1 + std::ranges::count(body.substr(0, zero), '\n'));
  }
  if (body.find('\n') == body.npos && body.substr(0, body.size() - 1).find('\r') != body.npos) {
    return fail(ErrorCode::invalid_request, "the lines end in CR alone; end them in LF or CRLF");
  }

  const char* const end = body.data() + body.size();
  for (const char* line = body.data(); line < end;) {
    const auto* feed =
        static_cast<const char*>(std::memchr(line, '\n', static_cast<std::size_t>(end - line)));
    const char* const line_end = feed == nullptr ? end : feed;
    // Also on the last line, whose LF a shell's $(…) removes.
    const char* const key_end = line_end != line && line_end[-1] == '\r' ? line_end - 1 : line_end;
    if (key_end != line) {
      if (batch.keys.size() == limits::request_keys) return fail(too_many_keys());
      if (batch.keys.emplace_back(line, key_end).starts_with("\xef\xbb\xbf")) [[unlikely]] {
        return fail(ErrorCode::invalid_request,
                    "line {} starts with a byte-order mark, as where two lists were joined; send them apart",
                    1 + std::count(body.data(), line, '\n'));
      }
    }
    line = line_end + 1;
  }
  return {};
}

}  // namespace bloomery::api
