#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/net/http/message.hpp"

namespace bloomery::http {

// `{"error":{"code":…,"message":…}}` under the code's status, with Retry-After where trying again may help.
[[nodiscard]] Response error_response(const Error& error);

// A user's text as part of a message: in quotes, on one line, and cut short if it is long.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace bloomery::http
