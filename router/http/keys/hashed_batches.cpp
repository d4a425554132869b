#include "router/http/keys/hashed_batches.hpp"

#include "common/net/http/errors.hpp"
#include "router/http/conditions.hpp"

namespace bloomery::api {

bool has_hashes(const http::Request& request) {
  std::string_view content_type = request.header("Content-Type").value_or("");
  return content_type.size() >= hashes_media_type.size() &&
         http::equal_ignoring_case(http::trimmed(http::take_until(';', content_type)), hashes_media_type);
}

http::Response bits_response(std::span<const filter::Answer> answers) {
  std::string bits;
  filter::append_bits(bits, answers);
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
