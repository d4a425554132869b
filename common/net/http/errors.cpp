#include "common/net/http/errors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/base/invariant.hpp"

namespace bloomery::http {
namespace {

struct ErrorForm {
  ErrorCode code;
  unsigned status;
  std::string_view name;
  bool passes = false;  // the same request may succeed in a moment
};

constexpr std::array error_forms{
    ErrorForm{ErrorCode::invalid_request, 400, "invalid_request"},
    ErrorForm{ErrorCode::unauthorized, 401, "unauthorized"},
    ErrorForm{ErrorCode::forbidden, 403, "forbidden"},
    ErrorForm{ErrorCode::filter_not_found, 404, "filter_not_found"},
    ErrorForm{ErrorCode::not_found, 404, "not_found"},
    ErrorForm{ErrorCode::method_not_allowed, 405, "method_not_allowed"},
    ErrorForm{ErrorCode::filter_exists, 409, "filter_exists"},
    ErrorForm{ErrorCode::token_exists, 409, "token_exists"},
    ErrorForm{ErrorCode::filter_full, 409, "filter_full"},
    ErrorForm{ErrorCode::incompatible, 409, "incompatible"},
    ErrorForm{ErrorCode::rebuilding, 409, "rebuilding"},
    ErrorForm{ErrorCode::filling, 409, "filling"},
    ErrorForm{ErrorCode::would_shrink, 409, "would_shrink"},
    ErrorForm{ErrorCode::precondition_failed, 412, "precondition_failed"},
    ErrorForm{ErrorCode::too_large, 413, "too_large"},
    ErrorForm{ErrorCode::overloaded, 429, "overloaded", true},
    ErrorForm{ErrorCode::unavailable, 503, "unavailable", true},
    ErrorForm{ErrorCode::out_of_memory, 507, "out_of_memory"},
    ErrorForm{ErrorCode::out_of_disk, 507, "out_of_disk"},
    ErrorForm{ErrorCode::over_quota, 507, "over_quota"},
};

constexpr std::size_t excerpt_bytes = 64;

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Response error_response(const Error& error) {
  const auto* form = std::ranges::find(error_forms, error.code, &ErrorForm::code);
  INVARIANT(form != error_forms.end());
  Response response{.status = form->status,
                    .body = fmt::format(R"({{"error":{{"code":"{}","message":{}}}}})", form->name,
                                        json_string(error.message))};
  if (form->passes) response.headers.emplace_back("Retry-After", "1");
  if (error.code == ErrorCode::unauthorized) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::string excerpt(std::string_view text) {
  const std::string escaped = json_string(text.substr(0, excerpt_bytes));
  return fmt::format("'{}{}'", escaped.substr(1, escaped.size() - 2),
                     text.size() > excerpt_bytes ? "..." : "");
}

}  // namespace bloomery::http
