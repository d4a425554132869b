#include "common/cluster/absence.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/health.hpp"

namespace bloomery {
namespace {

constexpr Duration longest_unwatched = 1s;
constexpr Duration longest_probation = 1min;

bool most_members_run(const ClusterView& view) {
  std::size_t running = 0;
  std::size_t missed = 0;
  for (const Member& member : view.members) {
    if (view.alive.contains(member.id)) {
      ++running;
    } else if (!member.absent && !drained(view, member)) {
      ++missed;
    }
  }
  return running > missed;
}

bool enough_take_shards(const ClusterView& view) {
  const auto takes_shards = [&](const Member& member) {
    return view.alive.contains(member.id) && !member.absent && !member.draining;
  };
  return std::ranges::count_if(view.members, takes_shards) >= view.replicas;
}

}  // namespace

std::optional<Hindrance> hindrance_to_replacing(const ClusterView& view) {
  if (view.replicas == 1) return Hindrance::one_replica;
  if (view.version == oldest_version) return Hindrance::old_version;
  if (!most_members_run(view)) return Hindrance::minority;
  if (!enough_take_shards(view)) return Hindrance::no_spare;
  return std::nullopt;
}

AbsenceWatch::AbsenceWatch(std::optional<Duration> replace_after)
    : replace_after_(replace_after),
      steady_after_(std::min(longest_probation, replace_after.value_or(longest_probation))) {}

std::optional<AbsenceWatch::Change> AbsenceWatch::observe(const ClusterView& view, Instant now) {
  if (!view.founded() || view.store_lost) return std::nullopt;
  const Duration elapsed = now - std::exchange(observed_at_, now);
  count(view, elapsed > longest_unwatched ? Duration{} : elapsed);

  for (const Member& member : view.members) {
    const Watched& watched = watched_.at(member.id);
    if (view.alive.contains(member.id)) {
      if (member.absent && (watched.up >= steady_after_ || !enough_take_shards(view)))
        return Change{member.id, false};
    } else if (!member.absent && !member.draining && replace_after_ && watched.down >= *replace_after_ &&
               !hindrance_to_replacing(view)) {
      return Change{member.id, true};
    }
  }
  return std::nullopt;
}

// A node that crashes soon after each start would never be replaced if a start wiped its slate.
void AbsenceWatch::count(const ClusterView& view, Duration elapsed) {
  std::erase_if(watched_, [&](const auto& entry) { return view.member(entry.first) == nullptr; });
  const bool outage = !most_members_run(view);
  for (const Member& member : view.members) {
    Watched& watched = watched_[member.id];
    if (view.alive.contains(member.id)) {
      watched.up += elapsed;
      if (watched.up >= steady_after_) watched.down = {};
    } else {
      watched.up = {};
      if (!outage) watched.down += elapsed;
    }
  }
}

}  // namespace bloomery
