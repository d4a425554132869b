#include "tests/support/cluster.hpp"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

Args joined(Args first, const Args& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool shows_health(const HttpReply& reply, const std::deque<ClusterNode>& nodes) {
  if (reply.status != 200) return false;
  const auto status = nlohmann::json::parse(reply.body);
  const auto is_seen = [&](const ClusterNode& node) {
    return std::ranges::any_of(status.at("nodes"), [&](const nlohmann::json& listed) {
      return listed.at("name") == node.name() && listed.at("state") != "down";
    });
  };
  return status.at("healthy") == true &&
         std::ranges::all_of(nodes, [&](const ClusterNode& node) { return !node.is_up() || is_seen(node); });
}

}  // namespace

ClusterNode::ClusterNode(std::string name, std::string etcd_url, Args args)
    : Daemon("/readyz", std::move(args)), name_(std::move(name)), etcd_url_(std::move(etcd_url)) {
  // As variables, which a binary of the first release ignores.
  environment = {"BLOOMERY_JOIN=true", "BLOOMERY_REPLACE=true"};
}

Args ClusterNode::command() const {
  return {bloomery_binary,
          "node",
          "--name=" + name_,
          "--etcd=" + etcd_url_,
          "--listen=" + frame_port_.address(),
          "--http-listen=" + address(),
          "--data=" + data().string()};
}

ClusterRouter::ClusterRouter(std::string etcd_url, Args args)
    : Daemon("/readyz", std::move(args)), etcd_url_(std::move(etcd_url)) {}

Args ClusterRouter::command() const {
  return {bloomery_binary, "router", "--etcd=" + etcd_url_, "--listen=" + address()};
}

Cluster::Cluster(ClusterShape shape) : shape_(std::move(shape)), etcd_(shape_.etcd_args) {
  for (int node = 0; node < shape_.nodes; ++node) add_node();
  for (int router = 0; router < shape_.routers; ++router) add_router();
  if (shape_.routers > 0 && shape_.nodes >= shape_.replicas) wait_until_healthy();
}

ClusterNode& Cluster::add_node(Args args) {
  const Args layout{"--replicas", std::to_string(shape_.replicas), "--shards", std::to_string(shape_.shards)};
  ClusterNode& node = nodes_.emplace_back("n" + std::to_string(nodes_.size()), etcd_.url(),
                                          joined(joined(std::move(args), layout), shape_.node_args));
  node.program = shape_.program;
  node.start();
  return node;
}

ClusterRouter& Cluster::add_router(Args args) {
  ClusterRouter& router = routers_.emplace_back(etcd_.url(), joined(std::move(args), shape_.router_args));
  router.program = shape_.program;
  router.start();
  return router;
}

void Cluster::kill_all() {
  // All are signalled before any is waited for, so that none has time to react to another's death.
  for (const Daemon* daemon : daemons()) daemon->process().signal(SIGKILL);
  for (Daemon* daemon : daemons()) daemon->kill();
}

void Cluster::start_all() {
  for (Daemon* daemon : daemons()) {
    if (!daemon->process().running()) daemon->start();
  }
}

void Cluster::wait_until_ready() {
  for (Daemon* daemon : daemons()) {
    if (daemon->is_up()) daemon->wait_until_ready();
  }
}

void Cluster::wait_until_healthy() {
  wait_until_ready();
  for (const ClusterRouter& router : routers_) {
    if (!router.is_up()) continue;
    HttpClient http = router.client();
    http.use_token(shape_.token);
    HttpReply reply;
    if (!wait_until([&] { return shows_health(reply = http.get("/v1/cluster"), nodes_); })) {
      throw std::runtime_error{"the cluster did not become healthy: " + reply.body};
    }
  }
}

ClusterNode& Cluster::leader_of(std::size_t shard) {
  const auto router = std::ranges::find_if(routers_, &Daemon::is_up);
  if (router == routers_.end()) throw std::runtime_error{"no router is up"};
  HttpClient http = router->client();
  http.use_token(shape_.token);
  const std::string status = http.get("/v1/cluster").body;
  const std::string leader = nlohmann::json::parse(status).at("shards").at(shard).at("leader");
  const auto node = std::ranges::find(nodes_, leader, &ClusterNode::name);
  if (node == nodes_.end()) throw std::runtime_error{"the leader is none of the nodes: " + status};
  return *node;
}

std::vector<Daemon*> Cluster::daemons() {
  std::vector<Daemon*> all;
  for (Daemon& node : nodes_) all.push_back(&node);
  for (Daemon& router : routers_) all.push_back(&router);
  return all;
}

}  // namespace bloomery::test
