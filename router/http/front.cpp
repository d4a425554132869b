#include "router/http/front.hpp"

#include <utility>

#include "common/net/http/errors.hpp"
#include "common/net/http/target.hpp"
#include "router/http/routes.hpp"

namespace bloomery {
namespace {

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
  // Some clients name their character set there.
  for (const std::string_view plain : {"", "identity", "utf-8"}) {
    if (http::equal_ignoring_case(coding, plain)) return {};
  }
  return fail(ErrorCode::invalid_request, "Content-Encoding is {}; send the body uncompressed",
              http::excerpt(coding));
}

}  // namespace

void HttpFront::handle(const http::Request& request, http::Reply reply) {
  const http::Target target = http::split_target(request.target);
  const auto match = api::find_route(request.method, target.path);
  if (!match) return reply(no_route(request.method, target.path));

  auto arguments = api::read_arguments(*match, target.query);
  if (!arguments) return reply(http::error_response(arguments.error()));
  if (const auto plain = check_uncompressed(request); !plain)
    return reply(http::error_response(plain.error()));

  api::Call call{service_, key_reader_, request, std::move(*arguments), std::move(reply)};
  if (const auto started = match->route->start(call); !started)
    call.reply(http::error_response(started.error()));
}

http::Handler HttpFront::handler() {
  return [this](const http::Request& request, http::Reply reply) { handle(request, std::move(reply)); };
}

}  // namespace bloomery
