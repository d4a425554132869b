#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/net/http/message.hpp"

// What a request's head says of who sent it.
namespace bloomery::http {

// Refuses a request that a web page of another origin made.
[[nodiscard]] Result<void> check_origin(const Request& request);

// Refuses a Host that is not an IP address, localhost or one of `allowed`: a page whose name has been pointed
// at this server would pass check_origin().
[[nodiscard]] Result<void> check_host(const Request& request, std::span<const std::string> allowed);

// Whether a browser is about to show the reply as a page. The page that held the link learns nothing of it.
[[nodiscard]] bool follows_a_link(const Request& request);

[[nodiscard]] std::optional<std::string_view> bearer_token(const Request& request);

}  // namespace bloomery::http
