#include <spdlog/spdlog.h>

#include <utility>

#include "cli/server/front.hpp"
#include "cli/server/runtime.hpp"
#include "cli/server/servers.hpp"
#include "common/cluster/client/frame_transport.hpp"
#include "common/cluster/etcd/etcd_store.hpp"
#include "router/router_server.hpp"

namespace bloomery {

Result<void> run(const RouterOptions& options) {
  Runtime runtime{options};
  Result<Acceptor> acceptor = Acceptor::listen(options.listen);
  if (!acceptor) return fail(acceptor.error());
  auto resp_port = open_resp_port(options.resp_listen);
  if (!resp_port) return fail(resp_port.error());
  const Security& security = options.security;
  const RouterRole role{.has_tokens = security.has_token(),
                        .allow_anonymous = security.allow_anonymous,
                        .on_refused = [](const Error& error) { exit_at_once(error.message); }};
  const auto opened = EtcdStore::open(
      {.urls = options.etcd, .cluster = options.cluster, .access = security.etcd, .router = role});
  if (!opened) return fail(opened.error());
  EtcdStore& store = **opened;
  if (!role.has_tokens && !role.allow_anonymous) {
    store.follow_history([](const History& history) {
      if (history.had_tokens) spdlog::warn("another router requires tokens, and this one has none");
    });
  }

  RouterServer::Options front = front_options(options);
  front.verify_period = options.verify_period;
  RouterServer router{runtime.loops(),
                      store,
                      &store,
                      *std::move(acceptor),
                      front,
                      [&options](EventLoop& loop, ShardClient& client) {
                        return make_frame_transport(loop, client, options.security.peers);
                      }};
  serve_resp_port(router, *std::move(resp_port), options.security);
  const Runtime::Running running{runtime};
  spdlog::info("routing on {}", url_of(router.address(), options.security));
  runtime.wait_for_signal();
  wait_for([&router](auto done) { router.stop(std::move(done)); });
  store.stop();
  return {};
}

}  // namespace bloomery
