#include "router/http/access_policy.hpp"

#include "common/net/http/origin.hpp"

namespace bloomery::api {

Result<Access> AccessPolicy::check(const http::Request& request, Access needed) const {
  if (const auto own = http::check_origin(request);
      !own && !(needed == Access::open && http::follows_a_link(request))) {
    return fail(own.error());
  }
  if (tokens.anonymous()) {
    if (allow_anonymous && allowed_hosts.empty()) return Access::write;
    return http::check_host(request, allowed_hosts).map([] { return Access::write; });
  }
  if (needed == Access::open) return Access::open;

  const auto token = http::bearer_token(request);
  if (!token)
    return fail(ErrorCode::unauthorized, "this server needs a token; send Authorization: Bearer TOKEN");
  const Access granted = tokens.access_of(*token);
  return authorize(granted, needed).map([granted] { return granted; });
}

}  // namespace bloomery::api
