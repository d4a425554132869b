#include "router/cluster/replica_watch.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "common/base/quote.hpp"

namespace bloomery {
namespace {

constexpr Duration shortest_turn = 200ms;
constexpr Duration longest_between_looks = 1s;
constexpr Duration longest_before_retry = 1min;
constexpr Duration longest_before_recheck = 5min;

// Routers often start because the cluster is changing, and that is no time for more work.
constexpr Duration longest_warm_up = 5min;

// Those that differ from a majority, or all if there is none.
std::vector<std::string> odd_nodes(const std::vector<ReplicaDigest>& replicas) {
  std::vector<std::string> odd;
  for (const ReplicaDigest& replica : replicas) {
    if (2 * std::ranges::count(replicas, replica.digest, &ReplicaDigest::digest) <= std::ssize(replicas))
      odd.push_back(replica.node);
  }
  return odd;
}

}  // namespace

ReplicaWatch::ReplicaWatch(const Clock& clock, std::optional<Duration> period, std::uint64_t seed)
    : clock_(clock), period_(period), random_(seed), started_at_(clock.now()) {}

void ReplicaWatch::on_tick(Verifier& verifier) {
  if (!period_ || busy_) return;
  view_ = verifier.view();
  // The digests of two versions differ (R21).
  if (!view_ || !view_->founded() || view_->replicas == 1 || view_->version != newest_version) return;
  turn_length_ = std::max(*period_ / view_->shards, shortest_turn);
  if (!begin_comparison(verifier) && !begin_turn(verifier)) begin_look(verifier);
}

std::function<void(Comparison)> ReplicaWatch::awaiting(std::function<void(const Comparison&)> then) {
  busy_ = true;
  return [this, then = std::move(then)](const Comparison& comparison) {
    busy_ = false;
    then(comparison);
  };
}

bool ReplicaWatch::begin_turn(Verifier& verifier) {
  const Duration time = clock_.unix_time().time_since_epoch();
  const std::int64_t present = time / turn_length_;
  const std::int64_t shards = view_->shards;
  std::int64_t turn = next_turn_.value_or(present);
  // It catches up in order, but with no more than one round; and the time of day may have been set back.
  turn = turn > present + 1 ? present : turn + (present - turn) / shards * shards;
  if (next_turn_ == present + 1) return false;
  next_turn_ = turn + 1;

  const Duration left = turn == present ? turn_length_ - time % turn_length_ : Duration{};
  const Duration wait{std::uniform_int_distribution<Duration::rep>{0, left.count()}(random_)};
  const Instant at = std::max(clock_.now() + wait, started_at_ + std::min(turn_length_ / 2, longest_warm_up));
  verifier.compare_latest(static_cast<ShardId>(turn % shards), awaiting([this, at](const Comparison& latest) {
                            due_.try_emplace(latest.shard, Due{at, latest.index});
                            on_looked(latest);
                          }));
  return true;
}

bool ReplicaWatch::begin_comparison(Verifier& verifier) {
  const auto soonest = std::ranges::min_element(due_, {}, [](const auto& due) { return due.second.at; });
  if (soonest == due_.end() || soonest->second.at > clock_.now()) return false;
  const ShardId shard = soonest->first;
  const Due due = soonest->second;
  due_.erase(soonest);
  if (shard >= view_->shards) return false;
  verifier.compare_after(shard, due.after,
                         awaiting([this, due](const Comparison& found) { on_compared(found, due); }));
  return true;
}

void ReplicaWatch::begin_look(Verifier& verifier) {
  if (clock_.now() < next_look_at_) return;
  next_look_at_ = clock_.now() + std::min(turn_length_, longest_between_looks);
  verifier.compare_latest(next_look_++ % view_->shards,
                          awaiting([this](const Comparison& latest) { on_looked(latest); }));
}

void ReplicaWatch::on_looked(const Comparison& latest) {
  const bool known = differing_.contains(latest.shard);
  if (latest.error) {
    // A replica that was refilled has no digest.
    if (known) due_[latest.shard] = {clock_.now(), latest.index, true};
  } else if (latest.equal()) {
    clear_alarm(latest);
  } else if (!known) {
    due_[latest.shard] = {clock_.now(), latest.index, true};
  }
}

void ReplicaWatch::on_compared(const Comparison& comparison, Due due) {
  const Instant now = clock_.now();
  const Duration period = period_.value_or(longest_before_recheck);
  if (comparison.error) {
    failed_.add();
    due.at = now + std::min(period, longest_before_retry);
    due_[comparison.shard] = due;
  } else if (comparison.equal()) {
    equal_.add();
    clear_alarm(comparison);
  } else {
    different_.add();
    // Only a difference that lasts is reported.
    if (due.confirms) raise_alarm(comparison);
    const Duration wait = due.confirms ? std::min(period, longest_before_recheck) : Duration{};
    due_[comparison.shard] = {now + wait, comparison.index, true};
  }
}

void ReplicaWatch::raise_alarm(const Comparison& comparison) {
  const std::vector<std::string> odd = odd_nodes(comparison.replicas);
  if (std::exchange(differing_[comparison.shard], odd) == odd) return;
  differing_shards_.set(differing_.size());
  std::vector<std::string> names;
  names.reserve(odd.size());
  for (const std::string& name : odd) names.push_back(quote(name));
  if (odd.size() == comparison.replicas.size()) {
    return spdlog::error(
        "shard {}: the replicas on nodes {} differ, and no majority shows which is right; bring another "
        "replica in sync, or rebuild the filters from their source",
        comparison.shard, fmt::join(names, ", "));
  }
  for (const std::string& name : names) {
    spdlog::error(
        "shard {}: the replica on node {} differs from the others, and may give wrong answers; stop that "
        "node, empty its data directory, and start it with --replace",
        comparison.shard, name);
  }
}

// An odd replica that is only down or out of sync may come back as it was.
void ReplicaWatch::clear_alarm(const Comparison& comparison) {
  const auto alarm = differing_.find(comparison.shard);
  if (alarm == differing_.end()) return;
  for (const NodeId node : view_->target.at(comparison.shard)) {
    const std::string name = view_->name_of(node);
    if (std::ranges::count(alarm->second, name) > 0 &&
        std::ranges::count(comparison.replicas, name, &ReplicaDigest::node) == 0)
      return;
  }
  differing_.erase(alarm);
  differing_shards_.set(differing_.size());
  spdlog::info("shard {}: its replicas are equal again", comparison.shard);
}

}  // namespace bloomery
