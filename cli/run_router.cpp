#include <spdlog/spdlog.h>

#include <utility>

#include "cli/runtime.hpp"
#include "cli/servers.hpp"
#include "common/cluster/client/frame_transport.hpp"
#include "common/cluster/etcd/etcd_store.hpp"
#include "router/router_server.hpp"

namespace bloomery {

Result<void> run(const RouterOptions& options) {
  Runtime runtime{options.threads, options.log_level};
  Result<Acceptor> acceptor = Acceptor::listen(options.listen);
  if (!acceptor) return fail(acceptor.error());
  const auto opened = EtcdStore::open({options.etcd, options.cluster});
  if (!opened) return fail(opened.error());
  EtcdStore& store = **opened;

  RouterServer router{runtime.loops(),
                      store,
                      &store,
                      *std::move(acceptor),
                      {.router = {.request_timeout = options.request_timeout}},
                      make_frame_transport};
  const Runtime::Running running{runtime};
  spdlog::info("routing on http://{}", to_string(router.address()));
  runtime.wait_for_signal();
  wait_for([&router](auto done) { router.stop(std::move(done)); });
  store.stop();
  return {};
}

}  // namespace bloomery
