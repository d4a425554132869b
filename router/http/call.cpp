#include "router/http/call.hpp"

#include <array>

namespace bloomery::api {

Result<IdempotencyId> Call::idempotency(std::string_view operation, std::string_view content) const {
  const auto key = request.header("Idempotency-Key");
  if (!key) return IdempotencyId{};
  if (key->empty()) {
    return fail(ErrorCode::invalid_request,
                "Idempotency-Key is empty; give a unique text, or leave the header out");
  }
  const std::array<std::string_view, 4> parts{*key, operation, arguments.name, content};
  return IdempotencyId{idempotency_id(parts)};
}

}  // namespace bloomery::api
