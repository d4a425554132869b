#include "router/http/call.hpp"

#include <array>

namespace bloomery::api {

Result<bool> Arguments::flag(std::string_view wanted, bool by_default) const {
  const std::optional<std::string_view> word = parameter(wanted);
  if (!word) return by_default;
  if (http::equal_ignoring_case(*word, "true")) return true;
  if (http::equal_ignoring_case(*word, "false")) return false;
  return fail(ErrorCode::invalid_request, "{} is {}; use true or false", wanted, http::excerpt(*word));
}

Result<void> Call::read_retry_id(std::string_view operation, std::string_view content) {
  const auto key = request.header("Idempotency-Key");
  if (!key) return {};
  if (key->empty()) {
    return fail(ErrorCode::invalid_request,
                "Idempotency-Key is empty; give a unique text, or leave the header out");
  }
  context.retry_id =
      idempotency_id(std::array<std::string_view, 4>{*key, operation, arguments.name, content});
  return {};
}

}  // namespace bloomery::api
