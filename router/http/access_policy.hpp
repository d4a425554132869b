#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/http/message.hpp"
#include "router/access/flag_tokens.hpp"

namespace bloomery::api {

// Decides from a request's head whether it may be served.
struct AccessPolicy {
  FlagTokens tokens;

  // Without tokens, a page whose name has been pointed at this server would count as its own. So `Host` must
  // then be an IP address, localhost or one of these; `allow_anonymous` lifts that unless some are given.
  std::vector<std::string> allowed_hosts;
  bool allow_anonymous = false;

  // The token that it is to be judged by; empty where none is asked for.
  [[nodiscard]] Result<std::string_view> token_in(const http::Request& request, Rights needed) const;
};

}  // namespace bloomery::api
