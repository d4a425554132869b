#include "common/cluster/health.hpp"
#include "common/metrics/metrics.hpp"
#include "router/http/handlers.hpp"
#include "router/http/json_response.hpp"

namespace bloomery::api {
namespace {

std::string id_text(NodeId id) { return fmt::format("{:016x}", id); }

// A record can still name a node that has left, and then its id has to do.
Json node_name(const ClusterView& view, NodeId node) {
  if (node == 0) return nullptr;
  const Member* member = view.member(node);
  return member == nullptr ? id_text(node) : member->name;
}

Json nodes(const ClusterView& view) {
  Json list = Json::array();
  for (const Member& member : view.members) {
    list.push_back({{"id", id_text(member.id)},
                    {"name", member.name},
                    {"address", member.address},
                    {"zone", member.zone},
                    {"state", to_string(state_of(view, member))}});
  }
  return list;
}

Json shards(const ClusterView& view) {
  Json list = Json::array();
  for (const ShardRecord& record : view.records) {
    Json in_sync = Json::array();
    for (const NodeId node : record.in_sync) in_sync.push_back(node_name(view, node));
    list.push_back({{"id", list.size()},
                    {"epoch", record.epoch},
                    {"leader", node_name(view, record.leader)},
                    {"in_sync", std::move(in_sync)}});
  }
  return list;
}

}  // namespace

Started show_health(Call& call) {
  call.reply({.body = R"({"alive":true})"});
  return {};
}

Started show_readiness(Call& call) {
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
  const Json cluster{{"healthy", healthy(*view)}, {"nodes", nodes(*view)}, {"shards", shards(*view)}};
  call.reply({.body = cluster.dump(-1, ' ', false, Json::error_handler_t::replace)});
  return {};
}

}  // namespace bloomery::api
