#include "router/cluster/health_monitor.hpp"

#include <algorithm>

namespace bloomery {
namespace {

constexpr Duration probe_period = 1s;
constexpr Duration probe_timeout = contact_lifetime - probe_period;
constexpr Instant while_in_flight = Instant::max();

}  // namespace

void HealthMonitor::probe(ShardClient& client, const ClusterView& view) {
  if (!view.founded()) return;
  const Instant now = clock_.now();
  for (const Member& member : view.members) {
    Instant& due = node_due_[member.id];
    if (now < due) continue;
    due = while_in_flight;
    client.ask(member, 0, request::Inspect{}, now + probe_timeout,
               [this, &due, now, node = member.id](const Response& response) {
                 due = now + probe_period;
                 const std::lock_guard lock{mutex_};
                 if (std::holds_alternative<response::Report>(response)) contacts_.nodes[node] = clock_.now();
               });
  }
  for (ShardId shard = 0; shard < view.shards; ++shard) {
    Instant& due = shard_due_[shard];
    if (now < due) continue;
    due = while_in_flight;
    client.call(shard, request::Ping{}, std::nullopt, now + probe_timeout,
                [this, &due, now, shard](const Response& response) {
                  due = now + probe_period;
                  const std::lock_guard lock{mutex_};
                  if (const auto* error = std::get_if<Error>(&response)) {
                    contacts_.failures[shard] = error->message;
                  } else {
                    contacts_.shards[shard] = clock_.now();
                    contacts_.failures.erase(shard);
                  }
                });
  }
}

Health HealthMonitor::health(const ClusterView& view) const {
  const std::optional<StoreStatus> store = store_.status();
  const std::lock_guard lock{mutex_};
  return assess(view, contacts_, store, clock_.now());
}

Result<void> HealthMonitor::reaches_a_shard(const ClusterView& view) const {
  const std::lock_guard lock{mutex_};
  const Instant now = clock_.now();
  // So that a router which has just become ready does not report shards that it is still asking.
  for (ShardId shard = 0; shard < view.shards; ++shard) {
    if (contacts_.shards.contains(shard) || contacts_.failures.contains(shard)) continue;
    return fail(ErrorCode::unavailable, "it has yet to hear from shard {}", shard);
  }
  const auto recent = [now](const auto& contact) { return now - contact.second < contact_lifetime; };
  if (std::ranges::any_of(contacts_.shards, recent)) return {};
  return fail(ErrorCode::unavailable, "no shard has answered in the last {} s", contact_lifetime / 1s);
}

}  // namespace bloomery
