#include <spdlog/spdlog.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "cli/server/history_files.hpp"
#include "cli/server/memory_plan.hpp"
#include "cli/server/runtime.hpp"
#include "cli/server/servers.hpp"
#include "common/base/quote.hpp"
#include "common/cluster/etcd/etcd_store.hpp"
#include "common/net/http/server.hpp"
#include "node/server/health_handler.hpp"
#include "node/server/node_server.hpp"

namespace bloomery {
namespace {

// Null if it is cancelled first.
SharedView wait_until_founded(ConfigStore& store, const std::stop_token& cancelled) {
  struct Latest {
    std::mutex mutex;
    std::condition_variable_any changed;
    SharedView founded;
  };
  const auto latest = std::make_shared<Latest>();
  store.subscribe([latest](SharedView view) {
    const std::scoped_lock lock{latest->mutex};
    if (view->founded()) latest->founded = std::move(view);
    latest->changed.notify_all();
  });
  std::unique_lock lock{latest->mutex};
  latest->changed.wait(lock, cancelled, [&latest] { return latest->founded != nullptr; });
  return latest->founded;
}

// Afterwards the directory knows its cluster, unless this was cancelled.
Result<void> join(const NodeOptions& options, EtcdStore& store, node::DataDirectory& directory,
                  const std::stop_token& cancelled) {
  const node::Identity& identity = directory.identity();
  const Member self{identity.node, options.name, to_string(options.advertise), options.zone};
  const Result<SharedView> joined =
      store.join(self, identity.cluster, options.replicas, options.shards, cancelled);
  if (cancelled.stop_requested()) return {};
  if (!joined) return fail(joined.error());
  if (identity.cluster != 0) return {};

  if (!(*joined)->founded()) spdlog::info("waiting until {} nodes have joined", (*joined)->replicas);
  const SharedView view = wait_until_founded(store, cancelled);
  return view ? directory.set_cluster(view->id, view->shards) : Result<void>{};
}

EtcdOptions etcd_options(const NodeOptions& options) {
  return {.urls = options.etcd,
          .cluster = options.cluster,
          .access = options.security.etcd,
          // A name that someone chose shows which cluster the node was meant for. The default one does not.
          .node = {.join = options.join || options.cluster != default_cluster,
                   .replace = options.replace,
                   .secret = options.security.peers.secret,
                   .allow_anonymous = options.security.allow_anonymous,
                   .remembered = read_history(options.data),
                   .replace_after = options.replace_after}};
}

}  // namespace

Result<void> run(const NodeOptions& options) {
  Runtime runtime{options};
  Result<Acceptor> acceptor = Acceptor::listen(options.listen);
  if (!acceptor) return fail(acceptor.error());
  std::atomic<bool> ready = false;
  std::optional<http::Server> health;
  if (options.http_listen) {
    Result<Acceptor> port = Acceptor::listen(*options.http_listen);
    if (!port) return fail(port.error());
    const Security& security = options.security;
    const node::HealthAccess access{
        {security.token, security.read_token}, security.allowed_hosts, is_loopback(*options.http_listen)};
    health.emplace(*std::move(port), std::vector{node::health_worker(*runtime.loops()[0], ready, access)},
                   http::Options{.tls = security.peers.listening_tls});
  }
  const auto store = EtcdStore::open(etcd_options(options));
  if (!store) return fail(store.error());
  const auto opened = node::DataDirectory::open({options.data, node::Mode::node, options.max_memory_bytes});
  if (!opened) return fail(opened.error());
  node::DataDirectory& directory = **opened;
  if (!directory.damage().empty()) spdlog::warn("{}", directory.damage());

  std::unique_ptr<node::NodeServer> node;
  {
    const Runtime::Running running{runtime};
    Result<void> outcome = join(options, **store, directory, runtime.stop_token());
    if (outcome && !runtime.stop_token().stop_requested()) {
      (*store)->follow_history([&options](const History& history) { write_history(options.data, history); });
      MemoryPlan memory{options.max_memory_bytes, options};
      memory.tuning.split_bytes = options.split_bytes;
      memory.tuning.scrub_period = options.scrub_period;
      outcome = node::NodeServer::start({runtime.loops(), **store, directory, memory.filter_bytes,
                                         exit_at_once, options.security.peers, memory.tuning})
                    .map([&node](auto started) { node = std::move(started); });
    }
    if (!node) {
      // No log was touched, so a stop that was clean still is.
      return outcome.and_then([&] { return directory.stopped_cleanly() ? directory.mark_clean() : outcome; });
    }
    node->listen(*std::move(acceptor));
    ready = true;
    spdlog::info("node {} is on {}, with data in {}", quote(options.name), to_string(options.advertise),
                 quote(options.data.string()));
    runtime.wait_for_signal();
    ready = false;
    node->hand_over();
    (*store)->stop();
  }
  return node->close();
}

}  // namespace bloomery
