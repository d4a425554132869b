#include "router/http/guard.hpp"

#include <algorithm>

#include "common/net/http/errors.hpp"

namespace bloomery::api {
namespace {

using http::equal_ignoring_case;

std::string_view without_port(std::string_view host) {
  return host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
}

// No name server has a say in these. A browser takes digits and dots for an address or for nothing.
bool is_fixed_host(std::string_view host) {
  constexpr std::string_view local = ".localhost";
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == host.npos ||
         equal_ignoring_case(host, local.substr(1)) ||
         (host.size() > local.size() && equal_ignoring_case(host.substr(host.size() - local.size()), local));
}

Result<void> check_host(std::string_view authority, const std::vector<std::string>& allowed) {
  std::string_view host = authority.starts_with('[') ? authority : without_port(authority);
  if (host.ends_with('.')) host.remove_suffix(1);
  const auto names_it = [host](const std::string& one) {
    return equal_ignoring_case(without_port(one), host);
  };
  if (is_fixed_host(host) || std::ranges::any_of(allowed, names_it)) return {};
  return fail(ErrorCode::forbidden,
              "a server without a token does not answer to the name {}; use localhost or an IP address, or "
              "start it with --token or --allow-host",
              http::excerpt(host));
}

// Browsers send Sec-Fetch-Site only to HTTPS and loopback, and there it holds even if a proxy rewrites Host.
// The scheme of Origin is left out, since TLS may have ended at a proxy.
bool is_from_elsewhere(const http::Request& request) {
  if (const auto site = request.header("Sec-Fetch-Site")) {
    return !equal_ignoring_case(*site, "same-origin") && !equal_ignoring_case(*site, "none");
  }
  const auto origin = request.header("Origin");
  if (!origin) return false;
  constexpr std::string_view before_host = "://";
  const std::size_t scheme_end = origin->find(before_host);
  return scheme_end == origin->npos || !equal_ignoring_case(origin->substr(scheme_end + before_host.size()),
                                                            request.header("Host").value_or("?"));
}

// The page that held the link learns nothing of where it leads.
bool follows_a_link(const http::Request& request) {
  return request.method == "GET" && request.header("Sec-Fetch-Dest") == "document";
}

Result<void> check_token(const http::Request& request, const Tokens& tokens, Access needed) {
  std::string_view credentials = request.header("Authorization").value_or("");
  if (!equal_ignoring_case(http::take_until(' ', credentials), "Bearer")) {
    return fail(ErrorCode::unauthorized, "this server needs a token; send Authorization: Bearer TOKEN");
  }
  const Access granted = tokens.access_of(http::trimmed(credentials));
  if (granted >= needed) return {};
  if (granted == Access::open) return fail(ErrorCode::unauthorized, "the token is wrong");
  return fail(ErrorCode::forbidden, "this token may only read; changes need the one given as --token");
}

}  // namespace

Result<void> Guard::check(const http::Request& request, Access needed) const {
  if (is_from_elsewhere(request) && !(needed == Access::open && follows_a_link(request))) {
    return fail(ErrorCode::forbidden,
                "requests from pages of another origin are refused; a proxy must pass the Host header on");
  }
  if (!tokens.anonymous())
    return needed == Access::open ? Result<void>{} : check_token(request, tokens, needed);
  if (allow_anonymous && allowed_hosts.empty()) return {};
  return check_host(request.header("Host").value_or(""), allowed_hosts);
}

}  // namespace bloomery::api
