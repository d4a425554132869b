#pragma once

#include <cstddef>

#include "common/net/http/message.hpp"

namespace bloomery::api {

// About the most memory that is made from a request until its reply has ended, beside its body.
[[nodiscard]] std::size_t working_bytes(const http::Request& request);

}  // namespace bloomery::api
