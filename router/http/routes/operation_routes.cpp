#include <algorithm>

#include "common/metrics/metrics.hpp"
#include "router/cluster/cluster_requests.hpp"
#include "router/cluster/health_monitor.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

std::string id_text(NodeId id) { return fmt::format("{:016x}", id); }

// A record can still name a node that has left, and then its id has to do.
Json node_name(const ClusterView& view, NodeId node) {
  if (node == 0) return nullptr;
  const Member* member = view.member(node);
  return member == nullptr ? id_text(node) : member->name;
}

Json milliseconds(const Health::Age& age) { return age ? Json(*age / 1ms) : Json(nullptr); }

const HealthMonitor* monitor_of(const Call& call) {
  const ClusterRequests* cluster = call.service.cluster();
  return cluster == nullptr ? nullptr : cluster->monitor();
}

Json etcd_health(const ClusterView& view, const Health& health) {
  if (!health.etcd) return nullptr;
  return {{"reachable", health.etcd->reachable},
          {"age_ms", milliseconds(health.etcd->age)},
          {"alarms", health.etcd->alarms},
          {"lost", view.store_lost}};
}

// Those that speak less than this router or another node does.
Json nodes_to_upgrade(const Health& health) {
  ProtocolVersion newest = newest_version;
  for (const Health::Node& node : health.nodes) newest = std::max(newest, node.member.version);
  Json names = Json::array();
  for (const Health::Node& node : health.nodes) {
    if (node.member.version < newest) names.push_back(node.member.name);
  }
  return names;
}

Json nodes(const Health& health) {
  Json list = Json::array();
  for (const auto& [member, state, is_drained, age] : health.nodes) {
    list.push_back({{"id", id_text(member.id)},
                    {"name", member.name},
                    {"address", member.address},
                    {"zone", member.zone},
                    {"state", to_string(state)},
                    {"drained", is_drained},
                    {"version", member.version},
                    {"age_ms", milliseconds(age)}});
  }
  return list;
}

Json shards(const ClusterView& view, const Health& health) {
  Json list = Json::array();
  for (const ShardRecord& record : view.records) {
    Json in_sync = Json::array();
    for (const NodeId node : record.in_sync) in_sync.push_back(node_name(view, node));
    const Health::Shard& seen = health.shards.at(list.size());
    list.push_back({{"id", list.size()},
                    {"epoch", record.epoch},
                    {"leader", node_name(view, record.leader)},
                    {"in_sync", std::move(in_sync)},
                    {"available", seen.available},
                    {"age_ms", milliseconds(seen.age)}});
  }
  return list;
}

}  // namespace

Started show_health(Call& call) {
  call.reply({.body = R"({"alive":true})"});
  return {};
}

Started show_readiness(Call& call) {
  if (const HealthMonitor* monitor = monitor_of(call)) {
    if (const Result<void> reached = monitor->reaches_a_shard(*call.service.view()); !reached) {
      return fail(ErrorCode::unavailable, "not ready: {}; `bloomery cluster status` says why",
                  reached.error().message);
    }
  }
  if (!call.service.ready()) {
    return fail(ErrorCode::unavailable, "not ready: it has yet to reach the shards, or is shutting down");
  }
  call.reply({.body = R"({"ready":true})"});
  return {};
}

Started show_metrics(Call& call) {
  call.reply({.body = metrics::render(), .content_type = metrics::content_type});
  return {};
}

Started show_cluster(Call& call) {
  const SharedView view = call.service.view();
  const HealthMonitor* monitor = monitor_of(call);
  const Health health = monitor != nullptr ? monitor->health(*view) : assess(*view, {}, {}, {});
  const Json cluster{{"healthy", health.healthy},
                     {"problems", health.problems},
                     {"version", view->founded() ? Json(view->version) : Json(nullptr)},
                     {"upgrade", nodes_to_upgrade(health)},
                     {"etcd", etcd_health(*view, health)},
                     {"nodes", nodes(health)},
                     {"shards", shards(*view, health)}};
  call.reply({.body = cluster.dump(-1, ' ', false, Json::error_handler_t::replace)});
  return {};
}

}  // namespace bloomery::api
