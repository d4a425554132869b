#include "router/cluster/lost_shards.hpp"

#include <algorithm>
#include <tuple>

#include "router/cluster/node_name.hpp"

namespace bloomery {
namespace {

struct Offer {
  const Member* node = nullptr;
  const response::Report* report = nullptr;
};

bool usable(const Offer& offer) { return offer.report->standing <= Standing::behind; }

// Not by another replica's mark: under load that may be from a later moment than this report.
bool is_current(const Offer& offer, const ShardRecord& record, LogPosition mark) {
  const response::Report& report = *offer.report;
  return record.includes(offer.node->id) && report.standing <= Standing::suspect &&
         report.last >= std::max(mark, report.mark);
}

void choose_among_losses(ShardCopy& copy, std::vector<Offer> offers, const ClusterView& view) {
  const bool stopped = std::ranges::any_of(offers, [](const Offer& offer) {
    return offer.report->mark.epoch > 0 && offer.report->mark.index == 0;
  });
  const auto is_target = [&](const Offer& offer) {
    return copy.shard < view.target.size() && std::ranges::count(view.target[copy.shard], offer.node->id) > 0;
  };
  // Of two histories the longer has more keys. Within one, a longer log may end in entries that were cut.
  const Offer whole = std::ranges::max(offers, {}, [&](const Offer& offer) {
    const LogPosition last = offer.report->last;
    return std::tuple{usable(offer), stopped ? 0 : last.epoch, last.index, is_target(offer)};
  });
  const Offer furthest = std::ranges::max(
      offers, {}, [](const Offer& offer) { return std::tuple{!usable(offer), offer.report->reach}; });
  if (!usable(furthest) && furthest.report->reach > (usable(whole) ? whole.report->last.index : 0)) {
    copy.node = *furthest.node;
    copy.state = ShardCopy::State::damaged;
    return;
  }
  copy.node = *whole.node;
  if (usable(whole) && whole.report->last.index > 0) {
    copy.state = stopped ? ShardCopy::State::conflicting : ShardCopy::State::older;
  } else if (!whole.report->damage.empty()) {
    copy.state = ShardCopy::State::damaged;
  }
}

ShardCopy best_copy(ShardId shard, const ClusterView& view, const ClusterView& next,
                    const std::vector<Testimony>& testimonies) {
  ShardCopy copy{.shard = shard, .record = next.records[shard]};
  std::vector<Offer> offers;
  for (const Testimony& testimony : testimonies) {
    if (const auto found = testimony.reports.find(shard); found != testimony.reports.end()) {
      offers.push_back({&testimony.node, &found->second});
    } else if (view.cluster_of.contains(testimony.node.id)) {
      copy.busy.push_back(testimony.node.name);
    }
  }
  for (const NodeId node : copy.record.in_sync) {
    if (std::ranges::none_of(offers, [node](const Offer& offer) { return offer.node->id == node; })) {
      copy.silent.push_back(node_name(next, node));
    }
  }
  if (offers.empty()) return copy;

  const auto current = [&](const Offer& offer) { return is_current(offer, copy.record, view.mark(shard)); };
  const Offer best = std::ranges::max(
      offers, {}, [&](const Offer& offer) { return std::pair{current(offer), offer.report->last}; });
  if (!current(best)) {
    choose_among_losses(copy, std::move(offers), view);
    return copy;
  }
  copy.node = *best.node;
  copy.open_loss = best.report->open_loss;
  copy.state = copy.open_loss == 0 ? ShardCopy::State::current : ShardCopy::State::unmarked;
  return copy;
}

}  // namespace

std::vector<ShardCopy> best_copies(const ClusterView& view, const ClusterView& next,
                                   const std::vector<Testimony>& testimonies) {
  std::vector<ShardCopy> copies;
  copies.reserve(next.shards);
  for (ShardId shard = 0; shard < next.shards; ++shard)
    copies.push_back(best_copy(shard, view, next, testimonies));
  return copies;
}

}  // namespace bloomery
