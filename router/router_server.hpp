#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "common/cluster/cluster_admin.hpp"
#include "common/cluster/config_store.hpp"
#include "common/net/http/server.hpp"
#include "router/cluster/cluster_meters.hpp"
#include "router/cluster/health_monitor.hpp"
#include "router/cluster/replica_watch.hpp"
#include "router/http/access_policy.hpp"
#include "router/service/router.hpp"
#include "router/service/usage/filter_watch.hpp"

namespace bloomery {

// What `bloomery router` and `bloomery serve` both run: on each loop a ShardClient, a Router and the HTTP
// API. Make it before the loops run, and destroy it after they have stopped. The loops must outlive it, and
// the store's callbacks.
class RouterServer {
 public:
  // Makes one loop's way to the nodes, such as make_frame_transport. Replies go to the client, on that loop.
  using MakeTransport = std::function<std::unique_ptr<ShardTransport>(EventLoop&, ShardClient&)>;

  struct Options {
    Router::Options router;
    http::Options http;
    api::AccessPolicy access;
    std::optional<Duration> verify_period = 24h;  // in which the replicas of every shard are compared
  };

  // `admin` is null where there is no cluster to change.
  RouterServer(const std::vector<EventLoop*>& loops, ConfigStore& store, ClusterAdmin* admin,
               Acceptor acceptor, const Options& options, const MakeTransport& make_transport);
  ~RouterServer();
  RouterServer(const RouterServer&) = delete;
  RouterServer& operator=(const RouterServer&) = delete;

  [[nodiscard]] const Address& address() const { return http_.address(); }

  // Speaks the Redis protocol on this port too. Call it once at most, before the loops run.
  void serve_resp(Acceptor acceptor);

  // Closes the ports and lets requests in flight finish. Call it once, from any thread. `stopped` runs on one
  // of the loops.
  void stop(std::function<void()> stopped);

 private:
  class Worker;

  std::vector<http::Server::WorkerSetup> open_workers(const std::vector<EventLoop*>& loops,
                                                      ClusterAdmin* admin, const Options& options,
                                                      const MakeTransport& make_transport);

  HealthMonitor monitor_;
  ClusterMeters meters_;
  FilterWatch watch_;
  ReplicaWatch replica_watch_;
  std::vector<std::unique_ptr<Worker>> workers_;
  http::Server http_;
};

}  // namespace bloomery
