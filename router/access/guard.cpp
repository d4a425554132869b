#include "router/access/guard.hpp"

#include "common/net/http/origin.hpp"

namespace bloomery::api {

Result<void> Guard::check(const http::Request& request, Access needed) const {
  if (auto own = http::check_origin(request);
      !own && !(needed == Access::open && http::follows_a_link(request))) {
    return own;
  }
  if (tokens.anonymous()) {
    if (allow_anonymous && allowed_hosts.empty()) return {};
    return http::check_host(request, allowed_hosts);
  }
  if (needed == Access::open) return {};

  const auto token = http::bearer_token(request);
  if (!token)
    return fail(ErrorCode::unauthorized, "this server needs a token; send Authorization: Bearer TOKEN");
  const Access granted = tokens.access_of(*token);
  if (granted >= needed) return {};
  if (granted == Access::open) return fail(ErrorCode::unauthorized, "the token is wrong");
  return fail(ErrorCode::forbidden, "this token may only read; changes need the one given as --token");
}

}  // namespace bloomery::api
