#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "tests/support/daemon.hpp"
#include "tests/support/etcd.hpp"

namespace bloomery::test {

// `bloomery node`. Its port() is the one for /readyz.
class ClusterNode final : public Daemon {
 public:
  ClusterNode(std::string name, std::string etcd_url, Args args);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const FreePort& frame_port() const { return frame_port_; }

 private:
  [[nodiscard]] Args command() const override;

  std::string name_;
  std::string etcd_url_;
  FreePort frame_port_;
};

// `bloomery router`.
class ClusterRouter final : public Daemon {
 public:
  ClusterRouter(std::string etcd_url, Args args);

 private:
  [[nodiscard]] Args command() const override;

  std::string etcd_url_;
};

struct ClusterShape {
  int nodes = 3;
  int routers = 1;
  int replicas = 3;
  int shards = 16;
  Args node_args;
  Args router_args;
  Args etcd_args;
  std::string token;    // what the routers ask for, if `router_args` gives them one
  std::string program;  // of the nodes and routers, if not the one under test
};

// An etcd, nodes named n0, n1…, and routers. It is healthy once it is constructed, unless it has no router
// or fewer nodes than replicas.
class Cluster {
 public:
  explicit Cluster(ClusterShape shape = {});

  // These start a process and do not wait for it.
  ClusterNode& add_node(Args args = {});
  ClusterRouter& add_router(Args args = {});

  // Of the nodes and routers; etcd stays up. start_all() starts those that do not run.
  void kill_all();
  void start_all();

  // Until every node and router that is up answers /readyz.
  void wait_until_ready();

  // Until, besides, each of those routers calls the cluster healthy and none of those nodes `down`.
  void wait_until_healthy();

  // As the first router that is up sees it.
  ClusterNode& leader_of(std::size_t shard);

  Etcd& etcd() { return etcd_; }
  ClusterNode& node(std::size_t index) { return nodes_.at(index); }
  ClusterRouter& router(std::size_t index = 0) { return routers_.at(index); }
  std::deque<ClusterNode>& nodes() { return nodes_; }
  std::deque<ClusterRouter>& routers() { return routers_; }

 private:
  std::vector<Daemon*> daemons();

  ClusterShape shape_;
  Etcd etcd_;
  std::deque<ClusterNode> nodes_;
  std::deque<ClusterRouter> routers_;
};

}  // namespace bloomery::test
