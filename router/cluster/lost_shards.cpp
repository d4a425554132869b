#include "router/cluster/lost_shards.hpp"

#include <algorithm>
#include <tuple>

namespace bloomery {
namespace {

struct Candidate {
  const Member* node = nullptr;
  const response::Report* report = nullptr;
};

bool usable(const Candidate& candidate) { return candidate.report->completeness <= Completeness::behind; }

// Not by another replica's mark: under load that may be from a later moment than this report.
bool is_current(const Candidate& candidate, const ShardRecord& record, LogPosition mark) {
  const response::Report& report = *candidate.report;
  return record.includes(candidate.node->id) && report.completeness <= Completeness::suspect &&
         report.last >= std::max(mark, report.mark);
}

void choose_among_losses(ShardCopy& copy, std::vector<Candidate> candidates, const ClusterView& view) {
  const bool stopped = std::ranges::any_of(candidates, [](const Candidate& candidate) {
    return candidate.report->mark.epoch > 0 && candidate.report->mark.index == 0;
  });
  const auto is_target = [&](const Candidate& candidate) {
    return copy.shard < view.target.size() &&
           std::ranges::count(view.target[copy.shard], candidate.node->id) > 0;
  };
  // Of two histories the longer has more keys. Within one, a longer log may end in entries that were cut.
  const Candidate whole = std::ranges::max(candidates, {}, [&](const Candidate& candidate) {
    const LogPosition last = candidate.report->last;
    return std::tuple{usable(candidate), stopped ? 0 : last.epoch, last.index, is_target(candidate)};
  });
  const Candidate furthest = std::ranges::max(candidates, {}, [](const Candidate& candidate) {
    return std::tuple{!usable(candidate), candidate.report->reach};
  });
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
                    const std::vector<NodeSurvey>& surveys) {
  ShardCopy copy{.shard = shard, .record = next.records[shard]};
  std::vector<Candidate> candidates;
  for (const NodeSurvey& survey : surveys) {
    if (const auto found = survey.reports.find(shard); found != survey.reports.end()) {
      candidates.push_back({&survey.node, &found->second});
    } else if (view.cluster_of.contains(survey.node.id)) {
      copy.busy.push_back(survey.node.name);
    }
  }
  for (const NodeId node : copy.record.in_sync) {
    if (std::ranges::none_of(candidates,
                             [node](const Candidate& candidate) { return candidate.node->id == node; })) {
      copy.silent.push_back(next.name_of(node));
    }
  }
  if (candidates.empty()) return copy;

  const auto current = [&](const Candidate& candidate) {
    return is_current(candidate, copy.record, view.mark(shard));
  };
  const Candidate best = std::ranges::max(candidates, {}, [&](const Candidate& candidate) {
    return std::pair{current(candidate), candidate.report->last};
  });
  if (!current(best)) {
    choose_among_losses(copy, std::move(candidates), view);
    return copy;
  }
  copy.node = *best.node;
  copy.open_loss = best.report->open_loss;
  copy.state = copy.open_loss == 0 ? ShardCopy::State::current : ShardCopy::State::unmarked;
  return copy;
}

}  // namespace

std::vector<ShardCopy> best_copies(const ClusterView& view, const ClusterView& next,
                                   const std::vector<NodeSurvey>& surveys) {
  std::vector<ShardCopy> copies;
  copies.reserve(next.shards);
  for (ShardId shard = 0; shard < next.shards; ++shard)
    copies.push_back(best_copy(shard, view, next, surveys));
  return copies;
}

}  // namespace bloomery
