#include "router/http/routes/routes.hpp"

#include <array>

#include "router/console/console_routes.hpp"
#include "router/http/routes/cluster_routes.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/http/routes/transfer_routes.hpp"
#include "router/service/names.hpp"

namespace bloomery::api {
namespace {

// The busiest come first.
constexpr std::array route_table{
    Route{"POST", "/v1/filters/{name}/check", Access::read, check_keys, "encoding"},
    Route{"POST", "/v1/filters/{name}/add", Access::write, add_keys, "encoding"},
    Route{"GET", "/v1/filters/{name}/check", Access::read, check_key_in_query, "key, encoding"},
    Route{"POST", "/v1/filters/{name}/remove", Access::write, remove_keys, "encoding"},
    Route{"GET", "/v1/filters/{name}", Access::read, describe_filter, ""},
    Route{"PUT", "/v1/filters/{name}", Access::write, create_filter, ""},
    Route{"DELETE", "/v1/filters/{name}", Access::write, drop_filter, ""},
    Route{"PUT", "/v1/filters/{name}/expiry", Access::write, put_expiry, ""},
    Route{"DELETE", "/v1/filters/{name}/expiry", Access::write, delete_expiry, ""},
    Route{"POST", "/v1/filters/{name}/replace", Access::write, replace_filter, ""},
    Route{"POST", "/v1/filters/{name}/merge", Access::write, merge_filter, ""},
    Route{"GET", "/v1/filters/{name}/export", Access::read, export_filter, "format"},
    Route{"PUT", "/v1/filters/{name}/import", Access::write, import_filter, "overwrite, format, age",
          Body::streamed},
    Route{"GET", "/v1/filters", Access::read, list_filters, "prefix, after, limit"},
    Route{"GET", "/v1/plan", Access::read, show_plan,
          "capacity, error_rate, type, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/plan/forecast", Access::read, show_forecast,
          "capacity, error_rate, type, grow, expansion, partitions, window_seconds"},
    Route{"GET", "/v1/cluster", Access::read, show_cluster, ""},
    Route{"GET", "/v1/cluster/moves", Access::read, show_moves, ""},
    Route{"POST", "/v1/cluster/nodes/{name}/drain", Access::write, drain_node, ""},
    Route{"POST", "/v1/cluster/nodes/{name}/undrain", Access::write, undrain_node, ""},
    Route{"DELETE", "/v1/cluster/nodes/{name}", Access::write, remove_node, ""},
    Route{"POST", "/v1/cluster/verify", Access::write, verify_cluster, "first, count"},
    Route{"POST", "/v1/cluster/recover", Access::write, recover_cluster, "force, replicas, accept_loss"},
    Route{"GET", "/healthz", Access::open, show_health, "*"},
    Route{"GET", "/readyz", Access::open, show_readiness, "*"},
    Route{"GET", "/metrics", Access::read, show_metrics, "*"},
    Route{"GET", "/", Access::open, show_console, "*"},
    Route{"GET", "/console/{name}", Access::open, show_console_file, "*"},
    Route{"GET", "/openapi.json", Access::open, show_openapi, "*"},
};

std::optional<Match> match_path(const Route& route, std::string_view path) {
  std::string_view after = route.path;
  const std::string_view before = http::take_until('{', after);
  if (after.empty()) return path == before ? std::optional{Match{&route}} : std::nullopt;
  http::take_until('}', after);

  if (!path.starts_with(before)) return std::nullopt;
  path.remove_prefix(before.size());
  const std::string_view name = path.substr(0, path.find('/'));
  return path.substr(name.size()) == after ? std::optional{Match{&route, name}} : std::nullopt;
}

bool lists(std::string_view names, std::string_view name) {
  while (!names.empty()) {
    if (http::trimmed(http::take_until(',', names)) == name) return true;
  }
  return false;
}

}  // namespace

std::span<const Route> routes() { return route_table; }

std::optional<Match> find_route(std::string_view method, std::string_view path) {
  for (const Route& route : routes()) {
    if (route.method != method) continue;
    if (const auto match = match_path(route, path)) return match;
  }
  return std::nullopt;
}

std::string allowed_methods(std::string_view path) {
  std::string allowed;
  for (const Route& route : routes()) {
    if (!match_path(route, path)) continue;
    allowed.append(allowed.empty() ? "" : ", ").append(route.method == "GET" ? "GET, HEAD" : route.method);
  }
  return allowed;
}

Result<Arguments> read_arguments(const Match& match, std::string_view query) {
  Arguments arguments;
  if (match.encoded_name) {
    auto name = http::decode_segment(*match.encoded_name).and_then(checked_name);
    if (!name) return fail(name.error());
    arguments.name = std::move(*name);
  }

  const std::string_view known = match.route->parameters;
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

}  // namespace bloomery::api
