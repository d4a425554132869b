#include <algorithm>

#include "common/metrics/metrics.hpp"
#include "router/cluster/health_monitor.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

Json milliseconds(const Health::Age& age) { return age ? Json(*age / 1ms) : Json(nullptr); }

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
  for (const auto& [member, state, is_drained, age, is_slow] : health.nodes) {
    list.push_back({{"id", id_text(member.id)},
                    {"name", member.name},
                    {"address", member.address},
                    {"zone", member.zone},
                    {"state", to_string(state)},
                    {"drained", is_drained},
                    {"absent", member.absent},
                    {"slow", is_slow},
                    {"version", member.version},
                    {"age_ms", milliseconds(age)}});
  }
  return list;
}

Json shards(const ClusterView& view, const Health& health) {
  Json list = Json::array();
  for (const ShardRecord& record : view.records) {
    Json in_sync = Json::array();
    for (const NodeId node : record.in_sync) in_sync.push_back(view.name_of(node));
    const Health::Shard& seen = health.shards.at(list.size());
    list.push_back({{"id", list.size()},
                    {"epoch", record.epoch},
                    {"leader", record.leader == 0 ? Json{} : Json(view.name_of(record.leader))},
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
  if (const HealthMonitor* monitor = call.router.cluster().monitor()) {
    if (const Result<void> reached = monitor->reaches_a_shard(call.router.view()); !reached) {
      return fail(ErrorCode::unavailable, "not ready: {}; `bloomery cluster status` says why",
                  reached.error().message);
    }
  }
  if (!call.router.ready()) {
    return fail(ErrorCode::unavailable, "not ready: it has yet to reach the shards, or is shutting down");
  }
  call.reply({.body = R"({"ready":true})"});
  return {};
}

Started show_metrics(Call& call) {
  call.router.template_meters().before_scrape([reply = std::move(call.reply), access = call.context.access] {
    const auto is_shown = [&access](std::string_view label, std::string_view value) {
      return (label != "filter" && label != "template") || access.sees(value);
    };
    reply({.body = metrics::render(is_shown), .content_type = metrics::content_type});
  });
  return {};
}

Started show_cluster(Call& call) {
  const ClusterView& view = call.router.view();
  const HealthMonitor* monitor = call.router.cluster().monitor();
  const Health health = monitor != nullptr ? monitor->health(view) : assess(view, {}, {}, {});
  const Json cluster{{"healthy", health.healthy},
                     {"problems", health.problems},
                     {"notes", health.notes},
                     {"version", view.founded() ? Json(view.version) : Json(nullptr)},
                     {"upgrade", nodes_to_upgrade(health)},
                     {"etcd", etcd_health(view, health)},
                     {"nodes", nodes(health)},
                     {"shards", shards(view, health)}};
  call.reply(json_response(cluster));
  return {};
}

}  // namespace bloomery::api
