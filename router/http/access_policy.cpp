#include "router/http/access_policy.hpp"

#include "common/net/http/origin.hpp"

namespace bloomery::api {

Result<std::string_view> AccessPolicy::token_in(const http::Request& request, Rights needed) const {
  if (const auto own = http::check_origin(request);
      !own && !(needed == Rights::none && http::follows_a_link(request))) {
    return fail(own.error());
  }
  if (tokens.anonymous()) {
    if (allow_anonymous && allowed_hosts.empty()) return std::string_view{};
    return http::check_host(request, allowed_hosts).map([] { return std::string_view{}; });
  }
  if (needed == Rights::none) return std::string_view{};

  const auto token = http::bearer_token(request);
  if (!token)
    return fail(ErrorCode::unauthorized, "this server needs a token; send Authorization: Bearer TOKEN");
  return *token;
}

}  // namespace bloomery::api
