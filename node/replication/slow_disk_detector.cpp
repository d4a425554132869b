#include "node/replication/slow_disk_detector.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

constexpr Duration report_lifetime = 5 * SlowDiskDetector::round;
constexpr unsigned telling_rounds = 3;  // so that one or two long stalls are not a slow disk

}  // namespace

SlowDiskDetector::Actions SlowDiskDetector::on_round(std::optional<Duration> sync_time,
                                                     const ClusterView& view, Instant now) {
  std::erase_if(peers_, [&](const auto& peer) {
    return now - peer.second.heard_at > report_lifetime || view.member(peer.first) == nullptr;
  });
  // Version 1 cannot say it (R21), and a shard of one or two replicas can spare none (R12).
  if (view.version == oldest_version || view.replicas == view.majority()) return {};
  if (sync_time) {
    sync_time_ = *sync_time;
    judge(compare(view), now);
  }
  const bool in_doubt = slow_ || streak_.rounds > 0;
  const bool asks = in_doubt && sync_time_ > tolerable;
  const bool asked = std::ranges::any_of(peers_, [](const auto& peer) { return peer.second.report.asks; });
  Actions actions{.probe = !sync_time && (in_doubt || asked)};
  if (sync_time || asks) actions.report = SyncReport{self_, sync_time_, asks, slow_};
  return actions;
}

SlowDiskDetector::Comparison SlowDiskDetector::compare(const ClusterView& view) const {
  if (sync_time_ <= tolerable) return Comparison::fine;
  const auto is_faster = [this](const auto& peer) {
    return peer.second.report.sync_time <= sync_time_ / times_slower;
  };
  const auto faster = static_cast<std::size_t>(std::ranges::count_if(peers_, is_faster));
  const std::size_t alike = peers_.size() + 1 - faster;
  // As many as one busy shard would slow down: their load is to blame, and the others may only be idle.
  if (alike >= view.replicas) return Comparison::fine;
  if (faster >= view.majority()) return Comparison::slower;
  return peers_.size() + 1 >= view.alive.size() ? Comparison::fine : Comparison::unknown;
}

void SlowDiskDetector::judge(Comparison comparison, Instant now) {
  if (comparison == (slow_ ? Comparison::slower : Comparison::fine)) {
    streak_ = {};
    return;
  }
  if (streak_.rounds++ == 0) streak_.since = now;
  if (streak_.rounds < telling_rounds || now - streak_.since < (slow_ ? recovery : persistence)) return;
  if (slow_ && now - changed_at_ < wait_) return;
  streak_ = {};
  if (!slow_) {
    if (comparison != Comparison::slower) return;
    wait_ = now - changed_at_ > forgiven_after ? first_wait : std::clamp(2 * wait_, first_wait, longest_wait);
  }
  slow_ = !slow_;
  changed_at_ = now;
}

}  // namespace bloomery::node
