#include <algorithm>
#include <array>

#include "common/base/limits.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

// A body would be ignored, and with it an option that the operator thinks is in force.
Result<void> check_no_body(const Call& call) {
  const Json body = Json::parse(call.request.body.substr(0, limits::kib), nullptr, false);
  if (call.request.body.find_first_not_of(" \t\r\n") != std::string_view::npos && body != Json::object()) {
    return fail(ErrorCode::invalid_request, "this route takes no body; its options go in the query");
  }
  return {};
}

Result<std::optional<std::uint32_t>> number(const Call& call, std::string_view name, std::uint32_t least,
                                            std::uint32_t most) {
  const std::string_view text = call.arguments.parameter(name).value_or("");
  if (text.empty()) return std::nullopt;
  return parse_whole_number(name, text, least, most).map([](std::uint64_t value) {
    return std::optional{static_cast<std::uint32_t>(value)};
  });
}

Started change_node(Call& call, void (ClusterRequests::*change)(std::string, Done<void>)) {
  return check_no_body(call).map(
      [&] { (call.router.cluster().*change)(call.arguments.name, call.answer_with<void>(no_content)); });
}

Json names_of(const ClusterView& view, const std::vector<NodeId>& nodes, const std::vector<NodeId>& except) {
  Json names = Json::array();
  for (const NodeId node : nodes) {
    if (std::ranges::count(except, node) == 0) names.push_back(view.name_of(node));
  }
  return names;
}

http::Response render_verification(const std::vector<Comparison>& comparisons) {
  Json differing = Json::array();
  Json unreachable = Json::array();
  std::size_t replicas = 0;
  for (const Comparison& comparison : comparisons) {
    replicas += comparison.replicas.size();
    if (comparison.error) {
      unreachable.push_back({{"shard", comparison.shard}, {"message", comparison.error->message}});
    } else if (!comparison.equal()) {
      Json digests;
      for (const auto& [node, digest] : comparison.replicas) digests[node] = id_text(digest);
      differing.push_back({{"shard", comparison.shard}, {"index", comparison.index}, {"digests", digests}});
    }
  }
  return json_response({{"consistent", differing.empty() && unreachable.empty()},
                        {"shards", comparisons.size()},
                        {"replicas", replicas},
                        {"differing", differing},
                        {"unreachable", unreachable}});
}

Json render_loss(const Loss& loss) {
  constexpr std::array states{"current", "unmarked", "older", "conflicting", "damaged", "none"};
  if (loss.shards.empty()) return nullptr;
  Json shards = Json::array();
  for (const ShardCopy& copy : loss.shards) {
    shards.push_back({{"shard", copy.shard},
                      {"copy", states.at(static_cast<std::size_t>(copy.state))},
                      {"node", copy.node.id == 0 ? Json{} : Json(copy.node.name)},
                      {"silent", copy.silent}});
  }
  return {{"accepted", loss.accepted},
          {"shards", shards},
          {"filters", loss.filters},
          {"unlisted", loss.unlisted}};
}

http::Response render_recovery(const Recovery& recovery) {
  Json nodes = Json::array();
  for (const Member& member : recovery.view.members) nodes.push_back(member.name);
  return json_response({{"restored", recovery.restored},
                        {"shards", recovery.view.shards},
                        {"replicas", recovery.view.replicas},
                        {"nodes", nodes},
                        {"loss", render_loss(recovery.loss)}});
}

}  // namespace

Started show_moves(Call& call) {
  const ClusterView& view = call.router.view();
  Json moves = Json::array();
  for (ShardId shard = 0; shard < std::min(view.records.size(), view.target.size()); ++shard) {
    const std::vector<NodeId>& holders = view.records[shard].in_sync;
    const std::vector<NodeId>& target = view.target[shard];
    if (std::ranges::is_permutation(holders, target)) continue;
    moves.push_back({{"shard", shard},
                     {"joining", names_of(view, target, holders)},
                     {"leaving", names_of(view, holders, target)}});
  }
  call.reply(json_response({{"replicas", view.replicas}, {"etcd_lost", view.store_lost}, {"moves", moves}}));
  return {};
}

Started drain_node(Call& call) { return change_node(call, &ClusterRequests::drain); }
Started undrain_node(Call& call) { return change_node(call, &ClusterRequests::undrain); }
Started remove_node(Call& call) { return change_node(call, &ClusterRequests::remove); }

Started verify_cluster(Call& call) {
  const auto first = number(call, "first", 0, limits::shards - 1);
  if (!first) return fail(first.error());
  const auto count = number(call, "count", 1, limits::shards);
  if (!count) return fail(count.error());
  return check_no_body(call).map([&] {
    call.router.cluster().verify(first->value_or(0), count->value_or(limits::shards),
                                 call.answer_with<std::vector<Comparison>>(render_verification));
  });
}

Started recover_cluster(Call& call) {
  const auto force = call.arguments.flag("force", false);
  if (!force) return fail(force.error());
  const auto accept_loss = call.arguments.flag("accept_loss", false);
  if (!accept_loss) return fail(accept_loss.error());
  const auto replicas = number(call, "replicas", 1, limits::replicas);
  if (!replicas) return fail(replicas.error());
  return check_no_body(call).map([&] {
    call.router.cluster().recover({*force, *replicas, *accept_loss},
                                  call.answer_with<Recovery>(render_recovery));
  });
}

}  // namespace bloomery::api
