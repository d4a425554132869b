#include "router/http/front.hpp"

#include <array>
#include <utility>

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
          .access = key_operation<Op>.access(),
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
    Route{"GET", "/v1/filters/{name}", Access::read, describe_filter, ""},
    Route{"PUT", "/v1/filters/{name}", Access::write, create_filter, ""},
    Route{"PATCH", "/v1/filters/{name}", Access::write, change_filter, ""},
    Route{"DELETE", "/v1/filters/{name}", Access::write, drop_filter, ""},
    Route{"GET", "/v1/filters/{name}/partitions", Access::read, list_partitions, ""},
    Route{"PUT", "/v1/filters/{name}/expiry", Access::write, put_expiry, ""},
    Route{"DELETE", "/v1/filters/{name}/expiry", Access::write, delete_expiry, ""},
    Route{"POST", "/v1/filters/{name}/replace", Access::write, replace_filter, ""},
    Route{"POST", "/v1/filters/{name}/merge", Access::write, merge_filter, ""},
    Route{"POST", "/v1/filters/{name}/rebuilds", Access::write, begin_rebuild, ""},
    key_route<request::Add>("POST", "/v1/filters/{name}/rebuilds/{id}/add"),
    Route{"POST", "/v1/filters/{name}/rebuilds/{id}/commit", Access::write, commit_rebuild, ""},
    Route{"DELETE", "/v1/filters/{name}/rebuilds/{id}", Access::write, abandon_rebuild, ""},
    Route{"GET", "/v1/filters/{name}/export", Access::read, export_filter, "format"},
    Route{"PUT", "/v1/filters/{name}/import", Access::write, import_filter,
          "overwrite, format, age, idle_seconds", RouteKind::upload},
    Route{"GET", "/v1/filters", Access::read, list_filters, "prefix, after, limit, sort"},
    Route{"GET", "/v1/usage", Access::read, show_usage, "prefix"},
    Route{"DELETE", "/v1/filters", Access::write, drop_filters, "prefix"},
    Route{"GET", "/v1/templates", Access::read, list_templates, ""},
    Route{"GET", "/v1/templates/{prefix}", Access::read, show_template, ""},
    Route{"PUT", "/v1/templates/{prefix}", Access::write, put_template, ""},
    Route{"DELETE", "/v1/templates/{prefix}", Access::write, delete_template, ""},
    Route{"GET", "/v1/export", Access::read, export_filters, "prefix, after, limit"},
    Route{"POST", "/v1/import", Access::write, import_filters, "overwrite, age", RouteKind::upload},
    Route{"GET", "/v1/plan", Access::read, show_plan,
          "capacity, error_rate, type, layout, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/plan/forecast", Access::read, show_forecast,
          "capacity, error_rate, type, layout, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/cluster", Access::read, show_cluster, ""},
    Route{"GET", "/v1/cluster/moves", Access::read, show_moves, ""},
    Route{"POST", "/v1/cluster/nodes/{name}/drain", Access::write, drain_node, ""},
    Route{"POST", "/v1/cluster/nodes/{name}/undrain", Access::write, undrain_node, ""},
    Route{"DELETE", "/v1/cluster/nodes/{name}", Access::write, remove_node, ""},
    Route{"POST", "/v1/cluster/verify", Access::write, verify_cluster, "first, count"},
    Route{"POST", "/v1/cluster/recover", Access::write, recover_cluster, "force, replicas, accept_loss"},
    Route{"GET", "/healthz", Access::open, show_health, "*", RouteKind::probe},
    Route{"GET", "/readyz", Access::open, show_readiness, "*", RouteKind::probe},
    Route{"GET", "/metrics", Access::read, show_metrics, "*", RouteKind::probe},
    Route{"GET", "/", Access::open, show_console, "*"},
    Route{"GET", "/console/{name}", Access::open, show_console_file, "*"},
    Route{"GET", "/openapi.json", Access::open, show_openapi, "*"},
};

// What admit() leaves for handle().
struct Admitted {
  std::uint32_t route;
  Access access;
};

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

Front::Front(Router& router, AccessPolicy policy) : router_(router), policy_(std::move(policy)) {
  meters_.reserve(route_table.size());
  for (const Route& route : route_table) meters_.emplace_back(route.method, route.path);
}

http::Admission Front::admit(const http::Request& request) {
  const std::string_view path = http::split_target(request.target).path;
  const Route* route = find_route(request.method, path);
  const Result<Access> access = policy_.check(request, route != nullptr ? route->access : Access::read);
  if (route == nullptr)
    return {.refusal = access ? no_route(request.method, path) : http::error_response(access.error())};

  const auto index = static_cast<std::uint32_t>(route - route_table.data());
  http::Admission admission{.streams = route->kind == RouteKind::upload,
                            .never_shed = route->kind == RouteKind::probe,
                            .meter = &meters_[index]};
  if (!access) {
    admission.refusal = http::error_response(access.error());
  } else if (route->access == Access::open && http::declares_body(request)) {
    // Where no token is asked for, anyone could fill the server's memory with one.
    admission.refusal = http::error_response({ErrorCode::invalid_request, "this route takes no body"});
  } else {
    admission.state = Admitted{index, *access};
  }
  return admission;
}

void Front::handle(const http::Request& request, http::Reply reply) {
  const auto admitted = std::any_cast<Admitted>(request.admitted);
  const Route& route = route_table.at(admitted.route);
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

  Call call{router_,          request,          router_.context(admitted.access), std::move(*arguments),
            std::move(reply), std::move(filter)};
  const Started started = route.start != nullptr          ? route.start(call)
                          : route.kind == RouteKind::many ? many_.start(*route.keys.operation, call)
                                                          : keys_.start(route.keys, call);
  if (!started) call.reply(http::error_response(started.error()));
}

}  // namespace bloomery::api
