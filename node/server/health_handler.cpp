#include "node/server/health_handler.hpp"

#include <algorithm>
#include <utility>

#include "common/metrics/metrics.hpp"
#include "common/net/http/errors.hpp"
#include "common/net/http/origin.hpp"
#include "common/net/http/target.hpp"

namespace bloomery::node {
namespace {

Result<void> check_token(const http::Request& request, const std::vector<Secret>& tokens) {
  const std::string_view offered = http::bearer_token(request).value_or("");
  if (std::ranges::any_of(tokens, [offered](const Secret& token) { return token.matches(offered); })) {
    return {};
  }
  return fail(ErrorCode::unauthorized, "/metrics needs this node's token; send Authorization: Bearer TOKEN");
}

Result<void> admit(const http::Request& request, const HealthAccess& access) {
  const std::string_view path = http::split_target(request.target).path;
  if (Result<void> origin = http::check_origin(request); !origin) return origin;
  if (path != "/healthz" && path != "/readyz" && path != "/metrics") {
    return fail(ErrorCode::not_found,
                "a node has only /healthz, /readyz and /metrics; send other requests to a router");
  }
  if (request.method != "GET") return fail(ErrorCode::method_not_allowed, "use GET");
  if (http::declares_body(request)) return fail(ErrorCode::invalid_request, "this route takes no body");
  if (!access.tokens.empty())
    return path == "/metrics" ? check_token(request, access.tokens) : Result<void>{};
  if (!access.is_loopback && access.allowed_hosts.empty()) return {};
  return http::check_host(request, access.allowed_hosts);
}

http::Admission admission_of(const http::Request& request, const HealthAccess& access) {
  const Result<void> admitted = admit(request, access);
  if (admitted) return {.never_shed = true};
  http::Response refusal = http::error_response(admitted.error());
  if (admitted.error().code == ErrorCode::method_not_allowed)
    refusal.headers.emplace_back("Allow", "GET, HEAD");
  return {.refusal = std::move(refusal)};
}

http::Response respond(const http::Request& request, bool ready) {
  const std::string_view path = http::split_target(request.target).path;
  if (path == "/metrics") return {.body = metrics::render(), .content_type = metrics::content_type};
  if (path == "/healthz") return {.body = R"({"alive":true})"};
  if (ready) return {.body = R"({"ready":true})"};
  return http::error_response(make_error(
      ErrorCode::unavailable, "not ready: it has yet to join and load its shards, or is shutting down"));
}

}  // namespace

http::Server::WorkerSetup health_worker(EventLoop& loop, const std::atomic<bool>& ready,
                                        HealthAccess access) {
  std::erase_if(access.tokens, [](const Secret& token) { return token.empty(); });
  return {.loop = &loop,
          .handler = [&ready](const http::Request& request,
                              const http::Reply& reply) { reply(respond(request, ready)); },
          .admit = [access = std::move(access)](
                       const http::Request& request) { return admission_of(request, access); }};
}

}  // namespace bloomery::node
