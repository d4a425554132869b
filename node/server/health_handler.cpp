#include "node/server/health_handler.hpp"

#include "common/net/http/errors.hpp"
#include "common/net/http/target.hpp"

namespace bloomery::node {
namespace {

http::Response respond(const http::Request& request, bool ready) {
  const std::string_view path = http::split_target(request.target).path;
  if (path != "/healthz" && path != "/readyz") {
    return http::error_response(make_error(
        ErrorCode::not_found, "a node has only /healthz and /readyz; send other requests to a router"));
  }
  if (request.method != "GET") {
    http::Response refusal = http::error_response(make_error(ErrorCode::method_not_allowed, "use GET"));
    refusal.headers.emplace_back("Allow", "GET, HEAD");
    return refusal;
  }
  if (path == "/healthz") return {.body = R"({"alive":true})"};
  if (ready) return {.body = R"({"ready":true})"};
  return http::error_response(make_error(
      ErrorCode::unavailable, "not ready: it has yet to join and load its shards, or is shutting down"));
}

}  // namespace

http::Handler health_handler(const std::atomic<bool>& ready) {
  return [&ready](const http::Request& request, const http::Reply& reply) { reply(respond(request, ready)); };
}

}  // namespace bloomery::node
