#include "common/net/http/origin.hpp"

#include <algorithm>

#include "common/net/http/errors.hpp"

namespace bloomery::http {
namespace {

// Without its port, and the dot that may end it. Of an IPv6 address only the bracket is left.
std::string_view host_name(std::string_view authority) {
  std::string_view name = take_until(':', authority);
  if (name.ends_with('.')) name.remove_suffix(1);
  return name;
}

// No name server has a say in these. A browser takes digits and dots for an address or for nothing.
bool is_fixed_host(std::string_view name) {
  return name.starts_with('[') ||
         std::ranges::all_of(name, [](char one) { return one == '.' || (one >= '0' && one <= '9'); }) ||
         equal_ignoring_case(name.substr(name.rfind('.') + 1), "localhost");
}

// Browsers send Sec-Fetch-Site only to HTTPS and loopback, and there it holds even if a proxy rewrites Host.
// The scheme of Origin is left out, since TLS may have ended at a proxy.
bool is_from_elsewhere(const Request& request) {
  if (const auto site = request.header("Sec-Fetch-Site")) {
    return !equal_ignoring_case(*site, "same-origin") && !equal_ignoring_case(*site, "none");
  }
  const auto origin = request.header("Origin");
  if (!origin) return false;
  constexpr std::string_view before_host = "://";
  const std::size_t scheme_end = origin->find(before_host);
  const auto host = request.header("Host");
  return !host || scheme_end == origin->npos ||
         !equal_ignoring_case(origin->substr(scheme_end + before_host.size()), *host);
}

}  // namespace

Result<void> check_origin(const Request& request) {
  if (!is_from_elsewhere(request)) return {};
  return fail(ErrorCode::forbidden,
              "requests from pages of another origin are refused; a proxy must pass the Host header on");
}

Result<void> check_host(const Request& request, std::span<const std::string> allowed) {
  const std::string_view name = host_name(request.header("Host").value_or(""));
  const auto names_it = [name](const std::string& one) { return equal_ignoring_case(host_name(one), name); };
  if (is_fixed_host(name) || std::ranges::any_of(allowed, names_it)) return {};
  return fail(ErrorCode::forbidden,
              "a server without a token does not answer to the name {}; use localhost or an IP address, or "
              "start it with --token or --allow-host",
              excerpt(name));
}

bool follows_a_link(const Request& request) {
  return request.method == "GET" && request.header("Sec-Fetch-Dest") == "document";
}

std::optional<std::string_view> bearer_token(const Request& request) {
  std::string_view credentials = request.header("Authorization").value_or("");
  if (!equal_ignoring_case(take_until(' ', credentials), "Bearer")) return std::nullopt;
  return trimmed(credentials);
}

}  // namespace bloomery::http
