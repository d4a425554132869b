#include "router/http/front.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/net/http/errors.hpp"
#include "common/net/http/target.hpp"
#include "router/http/conditions.hpp"
#include "router/http/routes/routes.hpp"

namespace bloomery {
namespace {

// An overloaded server must not look dead, or hide its load.
constexpr std::array<std::string_view, 3> vital_paths{"/healthz", "/readyz", "/metrics"};

// Where no token is asked for, anyone could fill the server's memory with one.
bool has_body(const http::Request& request) {
  return request.header("Content-Length").value_or("0") != "0" || request.header("Transfer-Encoding");
}

http::Response no_route(std::string_view method, std::string_view path) {
  const std::string allowed = api::allowed_methods(path);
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

HttpFront::HttpFront(FilterService& service, api::Guard guard) : service_(service), guard_(std::move(guard)) {
  meters_.reserve(api::routes().size());
  for (const api::Route& route : api::routes()) meters_.emplace_back(route.method, route.path);
}

http::Admission HttpFront::screen(const http::Request& request) {
  const std::string_view path = http::split_target(request.target).path;
  const auto match = api::find_route(request.method, path);
  http::Admission verdict;
  if (match) {
    verdict.streams = match->route->body == api::Body::streamed;
    verdict.never_shed = std::ranges::count(vital_paths, match->route->path) > 0;
    verdict.meter = &meters_[static_cast<std::size_t>(match->route - api::routes().data())];
  }
  const Access needed = match ? match->route->access : Access::read;
  if (const auto allowed = guard_.check(request, needed); !allowed) {
    verdict.refusal = http::error_response(allowed.error());
  } else if (!match) {
    verdict.refusal = no_route(request.method, path);
  } else if (needed == Access::open && has_body(request)) {
    verdict.refusal = http::error_response({ErrorCode::invalid_request, "this route takes no body"});
  }
  return verdict;
}

void HttpFront::handle(const http::Request& request, http::Reply reply) {
  const http::Target target = http::split_target(request.target);
  const auto match = api::find_route(request.method, target.path);
  if (!match) return reply(no_route(request.method, target.path));

  auto arguments = api::read_arguments(*match, target.query);
  if (!arguments) return reply(http::error_response(arguments.error()));
  if (const auto plain = check_uncompressed(request); !plain)
    return reply(http::error_response(plain.error()));

  FilterTarget filter{arguments->name};
  if (const auto conditions = api::Conditions::of(request)) {
    const bool of_filter = match->route->of_one_filter();
    if (of_filter) filter.precondition = conditions->precondition();
    if (request.method == "GET") {
      reply = [conditions = *conditions, of_filter, reply](http::Response response) {
        reply(conditions.apply(std::move(response), of_filter));
      };
    } else if (const auto refusal = conditions->untagged_refusal(); refusal && !of_filter) {
      return reply(http::error_response(*refusal));
    }
  }

  api::Call call{service_, key_reader_, request, std::move(*arguments), std::move(reply), std::move(filter)};
  if (const auto started = match->route->start(call); !started)
    call.reply(http::error_response(started.error()));
}

}  // namespace bloomery
