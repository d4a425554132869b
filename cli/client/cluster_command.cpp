#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <thread>
#include <utility>

#include "cli/client/clients.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/recovery_report.hpp"
#include "cli/client/router_client.hpp"

namespace bloomery {
namespace {

using Names = std::vector<std::string>;

constexpr Duration reply_timeout = 30s;
constexpr Duration verify_timeout = 10min;  // the router gives up on each shard well before
constexpr Duration poll_period = 200ms;
constexpr std::size_t shards_per_verify = 8;

bool lists(const Json& names, const std::string& name) { return std::ranges::count(names, Json(name)) > 0; }

Result<Json> ask(const ClusterCommand& command, std::string_view method, std::string_view target,
                 Duration timeout = reply_timeout) {
  return RouterClient{command}
      .ask({method, std::string{target}}, {}, timeout)
      .map([](const std::string& body) { return body.empty() ? Json{} : Json::parse(body); });
}

// Empty for a node that is no member.
std::string state_of(const Json& cluster, const std::string& name) {
  for (const Json& node : cluster.at("nodes")) {
    if (node.at("name") == name) return node.at("state");
  }
  return {};
}

// An unavailable shard answers with errors. An under-replicated one serves, from fewer copies than it should.
void count_unhealthy_shards(Json& cluster) {
  const auto is_up = [&](const Json& name) {
    const std::string state = name.is_string() ? state_of(cluster, name) : "";
    return state == "up" || state == "draining" || state == "drained";
  };
  const std::ptrdiff_t replicas = cluster.at("replicas");
  std::size_t unavailable = 0;
  std::size_t under_replicated = 0;
  for (const Json& shard : cluster.at("shards")) {
    const auto up = std::ranges::count_if(shard.at("in_sync"), is_up);
    // A router of the first release does not say whether a shard answers.
    if (!shard.value("available", is_up(shard.at("leader")) && up > replicas / 2)) {
      ++unavailable;
    } else if (up < replicas) {
      ++under_replicated;
    }
  }
  cluster["unavailable"] = unavailable;
  cluster["under_replicated"] = under_replicated;
}

// GET /v1/cluster, with the fields of GET /v1/cluster/moves and the counts of unhealthy shards.
Result<Json> fetch_cluster(const ClusterCommand& command) {
  return ask(command, "GET", "/v1/cluster").and_then([&](Json cluster) {
    return ask(command, "GET", "/v1/cluster/moves").map([&](const Json& moves) {
      cluster.update(moves);
      count_unhealthy_shards(cluster);
      return cluster;
    });
  });
}

std::string nodes_down(const Json& cluster) {
  Names down;
  for (const Json& node : cluster.at("nodes")) {
    if (node.at("state") == "down") down.push_back(node.at("name"));
  }
  return down.empty() ? "" : fmt::format(" (down: {})", fmt::join(down, ", "));
}

std::string verdict(const Json& cluster) {
  const Json& shards = cluster.at("shards");
  if (cluster.at("etcd_lost"))
    return "Not healthy: etcd's data was lost or rolled back; run `bloomery cluster recover`.";
  if (shards.empty()) {
    const Json etcd = cluster.value("etcd", Json{});
    if (etcd.is_null()) return "Not founded: too few nodes have joined, or etcd has not answered.";
    return etcd.at("reachable") ? "Not founded: too few nodes have joined."
                                : "Not known: the router cannot read etcd.";
  }
  const std::size_t replicas = cluster.at("replicas");
  if (cluster.at("healthy"))
    return fmt::format("Healthy. Shards: {}. Replicas of each: {}.", shards.size(), replicas);
  const std::size_t unavailable = cluster.at("unavailable");
  const std::size_t lacking = cluster.at("under_replicated");
  const std::size_t moves = cluster.at("moves").size();
  if (unavailable + lacking + moves == 0) {
    if (!cluster.value("problems", Json::array()).empty()) {
      return fmt::format("Not healthy. Shards: {}, all serving.", shards.size());
    }
    return fmt::format("Not healthy. Shards: {}. Some are about to change their leader{}.", shards.size(),
                       nodes_down(cluster));
  }
  return fmt::format(
      "Not healthy. Unavailable shards: {} of {}. Serving with fewer than {} replicas: {}. Due to move: {}.",
      unavailable, shards.size(), replicas, lacking, moves);
}

// The lines below the verdict. A router of the first release gives none.
std::string findings(const Json& cluster) {
  std::string text;
  for (const char* list : {"problems", "notes"}) {
    for (const std::string& sentence : cluster.value(list, Names{})) text += "\n- " + sentence;
  }
  if (cluster.value("version", Json{}).is_null()) return text;
  text += fmt::format("\nCluster version: {}.", cluster.at("version").dump());
  if (const auto old = cluster.at("upgrade").get<Names>(); !old.empty()) {
    text += fmt::format(" Nodes to upgrade: {}.", fmt::join(old, ", "));
  }
  if (!cluster.at("healthy")) return text;
  std::int64_t oldest_ms = 0;
  for (const Json& shard : cluster.at("shards"))
    oldest_ms = std::max<std::int64_t>(oldest_ms, shard.at("age_ms").get<std::int64_t>());
  return text + fmt::format(" Every shard answered in the last {} s.", oldest_ms / 1000 + 1);
}

std::string node_table(const Json& cluster) {
  constexpr std::size_t columns = 6;
  std::vector<std::array<std::string, columns>> rows{{"NODE", "STATE", "ZONE", "ADDRESS", "SHARDS", "LEADS"}};
  const Json& shards = cluster.at("shards");
  for (const Json& node : cluster.at("nodes")) {
    const std::string name = node.at("name");
    const std::string zone = node.at("zone");
    const auto holds =
        std::ranges::count_if(shards, [&](const Json& shard) { return lists(shard.at("in_sync"), name); });
    const auto leads =
        std::ranges::count_if(shards, [&](const Json& shard) { return shard.at("leader") == name; });
    std::string state = node.at("state");
    for (const char* mark : {"absent", "slow"}) {
      if (node.value(mark, false)) state += fmt::format(",{}", mark);
    }
    rows.push_back({name, state, zone.empty() ? "-" : zone, node.at("address"), std::to_string(holds),
                    std::to_string(leads)});
  }
  std::array<std::size_t, columns> widths{};
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < columns; ++column) {
      widths.at(column) = std::max(widths.at(column), row.at(column).size() + 2);
    }
  }
  std::string table;
  for (const auto& row : rows) {
    table += '\n';
    for (std::size_t column = 0; column < columns; ++column)
      table += fmt::format("{:{}}", row.at(column), widths.at(column));
  }
  return table;
}

Result<Outcome> status(const ClusterCommand& command) {
  return fetch_cluster(command).map([](const Json& cluster) {
    return Outcome{cluster, verdict(cluster) + findings(cluster) +
                                (cluster.at("nodes").empty() ? "" : "\n" + node_table(cluster))};
  });
}

// Polls until `left` gives nothing. Till then it gives the shards still to move.
template <class Left>
Result<Json> await_moves(const ClusterCommand& command, Left left) {
  for (std::string shown;; std::this_thread::sleep_for(poll_period)) {
    Result<Json> cluster = fetch_cluster(command);
    if (!cluster)
      return fail(ErrorCode::unavailable, "the change is recorded, but {}", cluster.error().message);
    if (!command.wait) return cluster;
    const Result<std::optional<std::ptrdiff_t>> count = left(*cluster);
    if (!count) return fail(count.error());
    if (!count->has_value()) return cluster;
    if (cluster->at("etcd_lost")) return fail(ErrorCode::unavailable, "{}", verdict(*cluster));
    std::string progress = fmt::format("shards left to move: {}{}\n", **count, nodes_down(*cluster));
    if (**count > 0 && progress != shown) std::fputs(progress.c_str(), stderr);
    shown = std::move(progress);
  }
}

std::string node_path(const ClusterCommand& command) {
  return "/v1/cluster/nodes/" + path_segment(command.node);
}

Result<Outcome> drain(const ClusterCommand& command) {
  if (const auto begun = ask(command, "POST", node_path(command) + "/drain"); !begun)
    return fail(begun.error());
  bool seen_draining = false;  // the router's view may be a moment behind
  const auto left = [&](const Json& cluster) -> Result<std::optional<std::ptrdiff_t>> {
    const std::string state = state_of(cluster, command.node);
    const auto is_drained = [&](const Json& node) {
      return node.at("name") == command.node && node.value("drained", state == "drained");
    };
    if (std::ranges::any_of(cluster.at("nodes"), is_drained)) return std::nullopt;
    if (state.empty() || (state == "up" && seen_draining)) {
      return fail(ErrorCode::unavailable, "node {} was undrained or removed meanwhile", command.node);
    }
    seen_draining = seen_draining || state == "draining";
    return std::ranges::count_if(cluster.at("moves"),
                                 [&](const Json& move) { return lists(move.at("leaving"), command.node); });
  };
  return await_moves(command, left).map([&](const Json& cluster) {
    return Outcome{cluster,
                   fmt::format("Node {} is {}.", command.node,
                               command.wait ? "drained, and can be stopped and removed" : "draining")};
  });
}

Result<Outcome> undrain(const ClusterCommand& command) {
  if (const auto done = ask(command, "POST", node_path(command) + "/undrain"); !done)
    return fail(done.error());
  return fetch_cluster(command).map([&](const Json& cluster) {
    return Outcome{cluster, fmt::format("Node {} takes shards again.", command.node)};
  });
}

Result<Outcome> remove(const ClusterCommand& command) {
  const Result<Json> before = fetch_cluster(command);
  if (!before) return fail(before.error());
  if (const auto gone = ask(command, "DELETE", node_path(command)); !gone) return fail(gone.error());

  const auto left = [&](const Json& cluster) -> Result<std::optional<std::ptrdiff_t>> {
    // A copy that is due on a node that is down or slow would be waited for without end.
    const auto under_way = [&](const Json& move) {
      return std::ranges::any_of(move.at("joining"), [&](const Json& name) {
        const auto is_slow = [&](const Json& node) {
          return node.at("name") == name && node.value("slow", false);
        };
        return state_of(cluster, name) != "down" && std::ranges::none_of(cluster.at("nodes"), is_slow);
      });
    };
    // By id, since a new node may take the name at once.
    const auto removed = [&](const Json& node) {
      return node.at("name") == command.node &&
             std::ranges::any_of(before->at("nodes"),
                                 [&](const Json& old) { return old.at("id") == node.at("id"); });
    };
    const auto count = std::ranges::count_if(cluster.at("moves"), under_way);
    if (count == 0 && std::ranges::none_of(cluster.at("nodes"), removed)) return std::nullopt;
    return count;
  };
  return await_moves(command, left).map([&](const Json& cluster) {
    const bool too_few =
        command.wait && cluster.at("nodes").size() < cluster.at("replicas").get<std::size_t>();
    return Outcome{cluster, fmt::format("Node {} is removed.{}", command.node,
                                        too_few ? " There are now fewer nodes than replicas; add one." : "")};
  });
}

std::string describe_verification(const Json& total) {
  std::string text;
  for (const Json& shard : total.at("differing")) {
    text +=
        fmt::format("Shard {} differs at log entry {}:", shard.at("shard").dump(), shard.at("index").dump());
    for (const auto& [node, digest] : shard.at("digests").items())
      text += fmt::format(" {}={}", node, digest.get<std::string>());
    text += '\n';
  }
  for (const Json& shard : total.at("unreachable")) {
    text += fmt::format("Shard {} was not compared: {}\n", shard.at("shard").dump(),
                        shard.at("message").get<std::string>());
  }
  if (total.at("consistent")) {
    return fmt::format("Consistent. Shards: {}. Replicas compared: {}.", total.at("shards").dump(),
                       total.at("replicas").dump());
  }
  return text + fmt::format("Not verified. Shards: {}. Differing: {}. Not compared: {}.",
                            total.at("shards").dump(), total.at("differing").size(),
                            total.at("unreachable").size());
}

Result<Outcome> verify(const ClusterCommand& command) {
  const Result<Json> cluster = fetch_cluster(command);
  if (!cluster) return fail(cluster.error());
  const std::size_t shards = cluster->at("shards").size();
  if (shards == 0) return fail(ErrorCode::unavailable, "{}", verdict(*cluster));

  Json total{{"consistent", true},
             {"shards", shards},
             {"replicas", 0},
             {"differing", Json::array()},
             {"unreachable", Json::array()}};
  for (std::size_t first = 0; first < shards; first += shards_per_verify) {
    const auto part =
        ask(command, "POST", fmt::format("/v1/cluster/verify?first={}&count={}", first, shards_per_verify),
            verify_timeout);
    if (!part) return fail(part.error());
    if (!part->at("consistent")) total["consistent"] = false;
    total["replicas"] = total["replicas"].get<std::size_t>() + part->at("replicas").get<std::size_t>();
    for (const char* list : {"differing", "unreachable"}) {
      for (const Json& shard : part->at(list)) total[list].push_back(shard);
    }
    fmt::print(stderr, "shards checked: {} of {}\n", std::min(first + shards_per_verify, shards), shards);
  }
  return Outcome{total, describe_verification(total), total.at("consistent") ? 0 : 1};
}

Result<Outcome> recover(const ClusterCommand& command) {
  std::fputs("asking every node for its records\n", stderr);
  std::string target = fmt::format("/v1/cluster/recover?force={}", command.force);
  if (command.replicas) target += fmt::format("&replicas={}", *command.replicas);
  if (command.accept_loss) target += "&accept_loss=true";
  return ask(command, "POST", target, verify_timeout).map(report_recovery);
}

}  // namespace

int run(const ClusterCommand& command) {
  constexpr std::array actions{status, drain, undrain, remove, verify, recover};  // in ClusterAction's order
  return report_outcome(command, stdout,
                        [&] { return actions.at(static_cast<std::size_t>(command.action))(command); });
}

}  // namespace bloomery
