#pragma once

#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/http/message.hpp"
#include "router/access/access.hpp"

namespace bloomery::api {

// Decides from a request's head whether it may be served.
struct AccessPolicy {
  Tokens tokens;

  // Without tokens, a page whose name has been pointed at this server would count as its own. So `Host` must
  // then be an IP address, localhost or one of these; `allow_anonymous` lifts that unless some are given.
  std::vector<std::string> allowed_hosts;
  bool allow_anonymous = false;

  // What the client may do, if that includes `needed`.
  [[nodiscard]] Result<Access> check(const http::Request& request, Access needed) const;
};

}  // namespace bloomery::api
