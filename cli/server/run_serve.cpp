#include <spdlog/spdlog.h>

#include <functional>
#include <utility>

#include "cli/server/front.hpp"
#include "cli/server/history_files.hpp"
#include "cli/server/memory_plan.hpp"
#include "cli/server/runtime.hpp"
#include "cli/server/servers.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"
#include "common/cluster/embedded_store.hpp"
#include "node/server/node_server.hpp"
#include "router/http/front.hpp"
#include "router/router_server.hpp"

namespace bloomery {

Result<void> run(const ServeOptions& options) {
  Runtime runtime{options};
  Result<Acceptor> acceptor = Acceptor::listen(options.listen);
  if (!acceptor) return fail(acceptor.error());
  auto resp_port = open_resp_port(options.resp_listen);
  if (!resp_port) return fail(resp_port.error());
  const auto opened = node::DataDirectory::open({options.data, node::Mode::serve, options.max_memory_bytes});
  if (!opened) return fail(opened.error());
  node::DataDirectory& directory = **opened;
  if (directory.identity().cluster == 0) {
    if (Result<void> set = directory.set_cluster(random_id(), node::serve_shards); !set) return set;
  }

  const node::Identity& identity = directory.identity();
  if (Result<void> kept = keep_tokens(options); !kept) {
    return directory.stopped_cleanly() ? directory.mark_clean().and_then([&] { return kept; }) : kept;
  }
  const std::string address = to_string(acceptor->address());
  EmbeddedStore store{identity.cluster, {identity.node, "local", address}, identity.shards};
  MemoryPlan memory{options.max_memory_bytes, options};
  memory.tuning.split_bytes = options.split_bytes;
  memory.tuning.scrub_period = options.scrub_period;
  memory.tuning.longest_start = 200ms;  // no peer answers meanwhile
  const auto on_fatal = [&directory](const std::string& cause) { exit_at_once(cause + directory.advice()); };
  const auto started = node::NodeServer::start(
      {runtime.loops(), store, directory, memory.filter_bytes, on_fatal, {}, memory.tuning});
  if (!started) return fail(started.error());
  node::NodeServer& node = **started;
  RouterServer::Options front = front_options(options);
  front.router.cached_filters = memory.cached_filters;
  front.http.buffered_bytes = memory.request_bytes;
  front.http.working_bytes = api::working_bytes;
  front.http.connections = memory.connections;
  front.http.body_bytes = memory.body_bytes;
  RouterServer router{runtime.loops(), store,
                      nullptr,         *std::move(acceptor),
                      front,           std::bind_front(&node::NodeServer::make_direct_transport, &node)};
  serve_resp_port(router, *std::move(resp_port), options.security);
  {
    const Runtime::Running running{runtime};
    spdlog::info("serving on {}, with data in {}", url_of(router.address(), options.security),
                 quote(options.data.string()));
    runtime.wait_for_signal();
    wait_for([&router](auto done) { router.stop(std::move(done)); });
    node.hand_over();
  }
  return node.close();
}

}  // namespace bloomery
