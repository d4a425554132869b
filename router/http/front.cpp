#include "router/http/front.hpp"

#include <array>
#include <functional>
#include <utility>

#include "common/net/http/origin.hpp"
#include "router/http/conditions.hpp"
#include "router/http/keys/body_survey.hpp"
#include "router/http/keys/hashed_batches.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/service/catalog/names.hpp"
#include "router/service/keys/many_filters.hpp"

namespace bloomery::api {
namespace {

constexpr bool may_create = true;

template <class Op>
constexpr Route key_route(std::string_view method, std::string_view path, bool creates = false) {
  return {.method = method,
          .path = path,
          .needs = key_operation<Op>.needs(),
          .start = nullptr,
          .parameters = method == "GET" ? "key, encoding" : "encoding",
          .keys = {&key_operation<Op>, creates}};
}

template <class Op>
constexpr Route hash_route(std::string_view path, bool creates = false) {
  Route route = key_route<Op>("POST", path, creates);
  if (std::is_same_v<Op, request::Add>) route.parameters = "encoding, resume";
  route.keys.takes_hashes = true;
  return route;
}

template <class Op>
constexpr Route many_route(std::string_view path) {
  Route route = key_route<Op>("POST", path);
  route.kind = RouteKind::many;
  return route;
}

template <class Op>
constexpr Route lease_route(std::string_view path, LeaseUse use) {
  Route route = key_route<Op>("POST", path, use == LeaseUse::claims);
  route.parameters = use == LeaseUse::claims ? "encoding, lease, lease_seconds" : "encoding, lease";
  route.keys.lease = use;
  return route;
}

// The busiest come first.
constexpr std::array route_table{
    hash_route<request::Check>("/v1/filters/{name}/check"),
    hash_route<request::Add>("/v1/filters/{name}/add", may_create),
    key_route<request::Check>("GET", "/v1/filters/{name}/check"),
    many_route<request::Check>("/v1/check"),
    many_route<request::Add>("/v1/add"),
    lease_route<request::Claim>("/v1/filters/{name}/claim", LeaseUse::claims),
    lease_route<request::Release>("/v1/filters/{name}/release", LeaseUse::releases),
    hash_route<request::Remove>("/v1/filters/{name}/remove"),
    key_route<request::Count>("POST", "/v1/filters/{name}/count"),
    key_route<request::Count>("GET", "/v1/filters/{name}/count"),
    Route{"GET", "/v1/filters/{name}", Rights::check, describe_filter, ""},
    Route{"PUT", "/v1/filters/{name}", Rights::write, create_filter, "", "create"},
    Route{"PATCH", "/v1/filters/{name}", Rights::write, change_filter, "", "change"},
    Route{"DELETE", "/v1/filters/{name}", Rights::write, drop_filter, "", "drop"},
    Route{"GET", "/v1/filters/{name}/partitions", Rights::check, list_partitions, ""},
    Route{"PUT", "/v1/filters/{name}/expiry", Rights::write, put_expiry, "", "expire"},
    Route{"DELETE", "/v1/filters/{name}/expiry", Rights::write, delete_expiry, "", "persist"},
    Route{"POST", "/v1/filters/{name}/replace", Rights::write, replace_filter, "", "replace"},
    Route{"POST", "/v1/filters/{name}/merge", Rights::write, merge_filter, "", "merge"},
    Route{"POST", "/v1/filters/{name}/rebuilds", Rights::write, begin_rebuild, "", "begin-rebuild"},
    key_route<request::Add>("POST", "/v1/filters/{name}/rebuilds/{id}/add"),
    Route{"POST", "/v1/filters/{name}/rebuilds/{id}/commit", Rights::write, commit_rebuild, "",
          "commit-rebuild"},
    Route{"DELETE", "/v1/filters/{name}/rebuilds/{id}", Rights::write, abandon_rebuild, "",
          "abandon-rebuild"},
    Route{"GET", "/v1/filters/{name}/export", Rights::exports, export_filter, "format", "export"},
    Route{"PUT", "/v1/filters/{name}/import", Rights::write, import_filter,
          "overwrite, format, age, idle_seconds", "import", RouteKind::upload},
    Route{"GET", "/v1/filters", Rights::check, list_filters, "prefix, after, limit, sort"},
    Route{"GET", "/v1/usage", Rights::check, show_usage, "prefix"},
    Route{"DELETE", "/v1/filters", Rights::write, drop_filters, "prefix", "drop"},
    Route{"GET", "/v1/templates", Rights::check | Rights::write, list_templates, ""},
    Route{"GET", "/v1/templates/{prefix}", Rights::check | Rights::write, show_template, ""},
    Route{"PUT", "/v1/templates/{prefix}", Rights::write, put_template, "", "set-template"},
    Route{"DELETE", "/v1/templates/{prefix}", Rights::write, delete_template, "", "drop-template"},
    Route{"GET", "/v1/export", Rights::exports, export_filters, "prefix, after, limit", "export"},
    Route{"POST", "/v1/import", Rights::write, import_filters, "overwrite, age", "", RouteKind::upload},
    Route{"GET", "/v1/plan", Rights::check | Rights::write, show_plan,
          "capacity, error_rate, type, layout, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/plan/forecast", Rights::check | Rights::write, show_forecast,
          "capacity, error_rate, type, layout, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/token", Rights::any, show_own_token, ""},
    Route{"GET", "/v1/tokens", Rights::admin, list_tokens, ""},
    Route{"PUT", "/v1/tokens/{name}", Rights::admin, create_token, "", "create-token"},
    Route{"PATCH", "/v1/tokens/{name}", Rights::admin, change_token, "", "change-token"},
    Route{"DELETE", "/v1/tokens/{name}", Rights::admin, revoke_token, "", "revoke-token"},
    Route{"GET", "/v1/cluster", Rights::metrics, show_cluster, ""},
    Route{"GET", "/v1/cluster/moves", Rights::metrics, show_moves, ""},
    Route{"POST", "/v1/cluster/nodes/{name}/drain", Rights::admin, drain_node, "", "drain-node"},
    Route{"POST", "/v1/cluster/nodes/{name}/undrain", Rights::admin, undrain_node, "", "undrain-node"},
    Route{"DELETE", "/v1/cluster/nodes/{name}", Rights::admin, remove_node, "", "remove-node"},
    Route{"POST", "/v1/cluster/verify", Rights::admin, verify_cluster, "first, count", "verify-cluster"},
    Route{"POST", "/v1/cluster/recover", Rights::admin, recover_cluster, "force, replicas, accept_loss",
          "recover-cluster"},
    Route{"GET", "/healthz", Rights::none, show_health, "*", "", RouteKind::probe},
    Route{"GET", "/readyz", Rights::none, show_readiness, "*", "", RouteKind::probe},
    Route{"GET", "/metrics", Rights::metrics, show_metrics, "*", "", RouteKind::probe},
    Route{"GET", "/", Rights::none, show_console, "*"},
    Route{"GET", "/console/{name}", Rights::none, show_console_file, "*"},
    Route{"GET", "/openapi.json", Rights::none, show_openapi, "*"},
};

// What admit() leaves for handle().
struct Admitted {
  std::uint32_t route;
  Access access;
  Instant at;
};

// A token is looked at again if the body has taken longer, so that a revoked one cannot keep a request ready.
constexpr Duration admission_lasts = 100ms;

struct PathParts {
  std::optional<std::string_view> name;
  std::optional<std::string_view> id;
};

// What stands in place of the route's `{…}`, or nothing if the path is not the route's.
std::optional<PathParts> match_path(const Route& route, std::string_view path) {
  PathParts parts;
  for (std::string_view after = route.path;;) {
    const std::string_view before = http::take_until('{', after);
    if (after.empty()) return path == before ? std::optional{parts} : std::nullopt;
    http::take_until('}', after);

    if (!path.starts_with(before)) return std::nullopt;
    path.remove_prefix(before.size());
    const std::string_view segment = path.substr(0, path.find('/'));
    (parts.name ? parts.id : parts.name) = segment;
    path.remove_prefix(segment.size());
  }
}

bool lists(std::string_view names, std::string_view name) {
  while (!names.empty()) {
    if (http::trimmed(http::take_until(',', names)) == name) return true;
  }
  return false;
}

http::Response no_route(std::string_view method, std::string_view path) {
  const std::string allowed = allowed_methods(path);
  if (allowed.empty()) {
    return http::error_response(
        make_error(ErrorCode::not_found,
                   "unknown route {}; filters are at /v1/filters/NAME, with a / in NAME written as %2F",
                   http::excerpt(path)));
  }
  http::Response response = http::error_response(make_error(
      ErrorCode::method_not_allowed, "this route does not take {}; use {}", http::excerpt(method), allowed));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

Result<void> check_uncompressed(const http::Request& request) {
  const std::string_view coding = request.header("Content-Encoding").value_or("");
  if (coding.empty()) return {};
  // Some clients name their character set there.
  for (const std::string_view plain : {"identity", "utf-8"}) {
    if (http::equal_ignoring_case(coding, plain)) return {};
  }
  return fail(ErrorCode::invalid_request, "Content-Encoding is {}; send the body uncompressed",
              http::excerpt(coding));
}

Result<void> allow_route(const Access& access, const Route* route, std::string_view path) {
  if (route == nullptr) return access.allow(Rights::any);
  Result<void> allowed = access.allow(route->needs);
  if (!allowed || route->needs == Rights::none || access.sees_all()) return allowed;
  const std::optional<std::string_view> segment = match_path(*route, path).value_or(PathParts{}).name;
  if (!segment) return {};
  return http::decode_segment(*segment).and_then(checked_name).and_then([&access](const std::string& name) {
    return access.allow_name(name);
  });
}

std::shared_ptr<AuditLine> begin_audit(const Access& access, const Route& route, const Arguments& arguments) {
  if (route.action.empty()) return nullptr;
  AuditLine line{access, route.action};
  if (!line.is_kept()) return nullptr;
  if (!arguments.name.empty()) line.add("name", arguments.name);
  for (const http::Parameter& parameter : arguments.parameters) line.add(parameter.name, parameter.value);
  return std::make_shared<AuditLine>(std::move(line));
}

AuditOutcome audit_outcome(unsigned status) {
  constexpr unsigned first_error = 400;
  constexpr unsigned unavailable = 503;
  if (status < first_error) return AuditOutcome::ok;
  return status == unavailable ? AuditOutcome::unknown : AuditOutcome::refused;
}

}  // namespace

std::span<const Route> routes() { return route_table; }

const Route* find_route(std::string_view method, std::string_view path) {
  for (const Route& route : route_table) {
    if (route.method == method && match_path(route, path)) return &route;
  }
  return nullptr;
}

std::string allowed_methods(std::string_view path) {
  std::string allowed;
  for (const Route& route : routes()) {
    if (!match_path(route, path)) continue;
    allowed.append(allowed.empty() ? "" : ", ").append(route.method == "GET" ? "GET, HEAD" : route.method);
  }
  return allowed;
}

Result<Arguments> read_arguments(const Route& route, http::Target target) {
  auto [path, query] = target;
  Arguments arguments;
  const PathParts parts = match_path(route, path).value_or(PathParts{});
  if (parts.name) {
    auto name = http::decode_segment(*parts.name).and_then(checked_name);
    if (!name) return fail(name.error());
    arguments.name = std::move(*name);
  }
  if (parts.id) {
    arguments.id = parse_id(*parts.id).value_or(0);
    if (arguments.id == 0) {
      return fail(ErrorCode::not_found, "there is no rebuild {}; use the 16 hex digits that its begin gave",
                  http::excerpt(*parts.id));
    }
  }

  const std::string_view known = route.parameters;
  while (known != "*" && !query.empty()) {
    const std::string_view encoded = http::take_until('&', query);
    if (encoded.empty()) continue;
    auto parameter = http::decode_parameter(encoded);
    if (!parameter) return fail(parameter.error());
    if (!lists(known, parameter->name)) {
      return fail(ErrorCode::invalid_request, "unknown query parameter {}; this route takes {}",
                  http::excerpt(parameter->name), known.empty() ? "none" : known);
    }
    if (arguments.parameter(parameter->name)) {
      return fail(ErrorCode::invalid_request, "the query gives {} twice; give it once", parameter->name);
    }
    arguments.parameters.push_back(std::move(*parameter));
  }
  return arguments;
}

std::size_t working_bytes(const http::Request& request) {
  // The copies of one piece on its way between a shard and the client, or another shard.
  constexpr std::size_t transfer_bytes = 2 * limits::mib;
  const auto [path, query] = http::split_target(request.target);
  if (path == "/v1/export" || path == "/v1/import") return 4 * transfer_bytes;
  if (request.upload != nullptr || path.ends_with("/export") || path.ends_with("/merge"))
    return transfer_bytes;
  const std::string_view body = request.body;
  if (body.empty()) return 0;
  const bool many = path == "/v1/check" || path == "/v1/add";
  if (!many && has_hashes(request)) return KeyRequests::bytes_for(RequestKeys::hashed(body).most());

  const bool lines = !many && http::is_plain_text(request);
  const auto [separators, has_backslash] = survey(body, lines ? '\n' : ',');
  const bool respelt = !query.empty() || (!lines && has_backslash);
  const std::size_t requests = many ? survey(body, '{').separators : 0;
  return KeyRequests::bytes_for(1 + separators) + bytes_for_many(requests) + (respelt ? body.size() : 0);
}

Front::Front(Router& router, AccessPolicy policy)
    : router_(router), policy_(std::move(policy)), authenticator_(policy_.tokens, router.tokens()) {
  meters_.reserve(route_table.size());
  for (const Route& route : route_table) meters_.emplace_back(route.method, route.path);
}

http::Admission Front::admit(const http::Request& request) {
  const Route* route = find_route(request.method, http::split_target(request.target).path);
  const Rights needed = route != nullptr ? route->needs : Rights::any;
  const Result<std::string_view> token = policy_.token_in(request, needed);
  if (!token) return admit_as(fail(token.error()), route, request);
  if (const std::optional<Access> known = authenticator_.known(*token))
    return admit_as(*known, route, request);
  return {.later = [=, this, &request](const std::function<void(http::Admission)>& decide) {
    authenticator_.find(*token, [=, this, &request](const Result<Access>& found) {
      decide(admit_as(found, route, request));
    });
  }};
}

http::Admission Front::admit_as(const Result<Access>& access, const Route* route,
                                const http::Request& request) {
  const std::string_view path = http::split_target(request.target).path;
  const Result<void> allowed = access ? allow_route(*access, route, path) : fail(access.error());
  if (route == nullptr)
    return {.refusal = allowed ? no_route(request.method, path) : http::error_response(allowed.error())};

  const auto index = static_cast<std::uint32_t>(route - route_table.data());
  http::Admission admission{.streams = route->kind == RouteKind::upload,
                            .never_shed = route->kind == RouteKind::probe,
                            .is_company = route->needs != Rights::none && route->needs != Rights::metrics,
                            .meter = &meters_[index],
                            .token = access ? access->id() : 0};
  if (!allowed) {
    admission.refusal = http::error_response(allowed.error());
  } else if (route->needs == Rights::none && http::declares_body(request)) {
    // Where no token is asked for, anyone could fill the server's memory with one.
    admission.refusal = http::error_response({ErrorCode::invalid_request, "this route takes no body"});
  } else {
    admission.state = Admitted{index, *access, router_.shards().clock().now()};
  }
  return admission;
}

void Front::handle(const http::Request& request, http::Reply reply) {
  const auto& admitted = std::any_cast<const Admitted&>(request.admitted);
  const Route& route = route_table.at(admitted.route);
  if (router_.shards().clock().now() - admitted.at < admission_lasts)
    return serve(route, admitted.access, request, std::move(reply));
  confirm(route, request, [this, &route, &request, reply](const Result<Access>& access) {
    access ? serve(route, *access, request, reply) : reply(http::error_response(access.error()));
  });
}

void Front::confirm(const Route& route, const http::Request& request, const Done<Access>& done) {
  authenticator_.find(
      http::bearer_token(request).value_or(""), [&route, &request, done](const Result<Access>& found) {
        if (!found) return done(found);
        done(allow_route(*found, &route, http::split_target(request.target).path).map([&found] {
          return *found;
        }));
      });
}

void Front::serve(const Route& route, const Access& access, const http::Request& request, http::Reply reply) {
  auto arguments = read_arguments(route, http::split_target(request.target));
  if (!arguments) return reply(http::error_response(arguments.error()));
  if (const auto plain = check_uncompressed(request); !plain)
    return reply(http::error_response(plain.error()));

  FilterTarget filter{arguments->name};
  if (const auto conditions = Conditions::of(request)) {
    const bool of_filter = route.of_one_filter();
    if (of_filter) filter.precondition = conditions->precondition();
    if (request.method == "GET") {
      reply = [conditions = *conditions, of_filter, reply](http::Response response) {
        reply(conditions.apply(std::move(response), of_filter));
      };
    } else if (const auto refusal = conditions->untagged_refusal(); refusal && !of_filter) {
      return reply(http::error_response(*refusal));
    }
  }

  std::shared_ptr<AuditLine> audit = begin_audit(access, route, *arguments);
  if (audit) {
    reply = [audit, reply](http::Response response) {
      audit->write(audit_outcome(response.status));
      reply(std::move(response));
    };
  }

  Call call{router_,          request,           router_.context(access), std::move(*arguments),
            std::move(reply), std::move(filter), std::move(audit)};
  if (route.kind == RouteKind::upload)
    call.confirm = std::bind_front(&Front::confirm, this, std::cref(route), std::cref(request));
  const Started started = route.start != nullptr          ? route.start(call)
                          : route.kind == RouteKind::many ? many_.start(*route.keys.operation, call)
                                                          : keys_.start(route.keys, call);
  if (!started) call.reply(http::error_response(started.error()));
}

}  // namespace bloomery::api
