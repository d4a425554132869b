#include "router/service/shard_calls.hpp"

namespace bloomery {
namespace {

constexpr Duration rebalance_pause = 100ms;

Error unfounded(const ClusterView& view) {
  if (view.store_lost) {
    return make_error(ErrorCode::unavailable,
                      "etcd has lost the cluster's data; run `bloomery cluster recover`");
  }
  return make_error(ErrorCode::unavailable,
                    "the cluster has no shards yet: too few nodes have joined, or etcd has not answered");
}

}  // namespace

// The lookups on the way to a write must not go under its id.
void ShardCalls::call(ShardId shard, Request request, const RequestContext& context,
                      ShardClient::Callback done) {
  const RetryId id = traits_of(request).needs_ticket() ? context.retry_id : std::nullopt;
  client_.call(shard, std::move(request), id, context.deadline, std::move(done));
}

void ShardCalls::rebalance(const std::string& name) {
  if (view_->version == oldest_version) return;
  if (!rebalanced_at_.try_emplace(name, clock_.now()).second) {
    rebalance_later_.insert(name);
    return;
  }
  to_home(name, request::Rebalance{name}, context(Access::full()), [](const auto& /*heard*/) {});
}

void ShardCalls::on_view(SharedView view) {
  view_ = std::move(view);
  if (!view_->founded()) return;
  for (const Waiter& waiter : std::exchange(waiters_, {})) waiter.done({});
}

void ShardCalls::on_tick() {
  const Instant now = clock_.now();
  std::erase_if(rebalanced_at_, [now](const auto& told) { return now - told.second >= rebalance_pause; });
  for (const std::string& name : std::exchange(rebalance_later_, {})) rebalance(name);
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    if (now < waiter.deadline) {
      waiters_.push_back(std::move(waiter));
    } else {
      waiter.done(fail(unfounded(*view_)));
    }
  }
}

}  // namespace bloomery
