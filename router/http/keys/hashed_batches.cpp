#include "router/http/keys/hashed_batches.hpp"

#include <cstring>

#include "common/net/http/errors.hpp"
#include "router/http/conditions.hpp"

namespace bloomery::api {

bool has_hashes(const http::Request& request) {
  std::string_view content_type = request.header("Content-Type").value_or("");
  return content_type.size() >= hashes_media_type.size() &&
         http::equal_ignoring_case(http::trimmed(http::take_until(';', content_type)), hashes_media_type);
}

http::Response bits_response(std::span<const filter::Answer> answers) {
  std::string bits((answers.size() + 7) / 8, '\0');
  char* out = bits.data();
  for (std::uint64_t eight = 0; answers.size() >= sizeof eight; answers = answers.subspan(sizeof eight)) {
    std::memcpy(&eight, answers.data(), sizeof eight);
    // The product gathers the low bit of each byte in its top byte.
    *out++ = static_cast<char>((eight * 0x0102040810204080U) >> 56U);
  }
  for (std::size_t bit = 0; bit < answers.size(); ++bit)
    *out = static_cast<char>(*out | (static_cast<int>(answers[bit]) << bit));
  return {.body = std::move(bits), .content_type = "application/octet-stream"};
}

std::string resume_token(const RequestId& id) { return fmt::format("{:016x}{:016x}", id.high, id.low); }

Result<RequestId> parse_resume_token(std::string_view token) {
  const auto high = parse_id(token.substr(0, token.size() / 2));
  const auto low = parse_id(token.substr(token.size() / 2));
  if (high && low) return RequestId{*high, *low};
  return fail(ErrorCode::invalid_request, "resume is {}; use the 32 hex digits that came with the 412",
              http::excerpt(token));
}

}  // namespace bloomery::api
