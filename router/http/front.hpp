#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/http/meter.hpp"
#include "router/http/access_policy.hpp"
#include "router/http/keys/key_handler.hpp"
#include "router/http/keys/many_handler.hpp"
#include "router/service/tokens/authenticator.hpp"

namespace bloomery::api {

enum class RouteKind : std::uint8_t {
  plain,
  upload,  // its body comes from `request.upload`
  many,    // its body names the filters
  probe,   // never shed: an overloaded server must not look dead, or hide its load
};

struct Route {
  std::string_view method;
  std::string_view path;        // a segment may be `{name}`, and a later one `{id}`
  Rights needs;                 // one of them; and the token must be for what stands in place of `{name}`
  Started (*start)(Call&);      // null if `keys` says what to do
  std::string_view parameters;  // of the query, separated by ", "; others are refused. `*` ignores the query
  std::string_view action;      // in the audit log; empty for a read, and for work on keys
  RouteKind kind = RouteKind::plain;
  KeyRoute keys;

  [[nodiscard]] bool of_one_filter() const { return path.starts_with("/v1/filters/{name}"); }
};

[[nodiscard]] std::span<const Route> routes();

// Null if there is none.
[[nodiscard]] const Route* find_route(std::string_view method, std::string_view path);

// As the Allow header lists them. Empty for an unknown path.
[[nodiscard]] std::string allowed_methods(std::string_view path);

// `route` is what find_route() gave for the target's path.
[[nodiscard]] Result<Arguments> read_arguments(const Route& route, http::Target target);

// About the most memory that is made from a request until its reply has ended, beside its body.
[[nodiscard]] std::size_t working_bytes(const http::Request& request);

// The HTTP API of docs/api.md over one loop's Router: it takes each request to its route's handler. It must
// outlast the router's callbacks.
class Front {
 public:
  explicit Front(Router& router, AccessPolicy policy = {});

  // An http::Server's Admit and Handler.
  [[nodiscard]] http::Admission admit(const http::Request& request);
  void handle(const http::Request& request, http::Reply reply);

 private:
  [[nodiscard]] http::Admission admit_as(const Result<Access>& access, const Route* route,
                                         const http::Request& request);
  void confirm(const Route& route, const http::Request& request, const Done<Access>& done);
  void serve(const Route& route, const Access& access, const http::Request& request, http::Reply reply);

  Router& router_;
  AccessPolicy policy_;
  Authenticator authenticator_;
  KeyHandler keys_;
  ManyHandler many_;
  std::vector<http::Meter> meters_;  // one for each route
};

}  // namespace bloomery::api
