#include "node/replication/in_sync_set.hpp"

#include <algorithm>

namespace bloomery::node {

bool InSyncSet::blocked() const {
  return std::ranges::any_of(required_, [&](NodeId node) { return followers_.at(node).failing(); });
}

bool InSyncSet::cannot_swap() const {
  return trying_since_ && context_.time.since(*trying_since_) >= timing::drop_follower;
}

bool InSyncSet::lacks_majority() const {
  const auto writes = [&](NodeId node) {
    if (node == context_.self) return context_.condition.can_write();
    const FollowerProgress& progress = followers_.at(node);
    return progress.condition().can_write() && !progress.failing();
  };
  return std::ranges::count_if(group_.record().in_sync, writes) < context_.view->majority();
}

void InSyncSet::update(LogIndex committed, LogIndex epoch_start) {
  choose_joining(committed);
  if (swap_ || context_.time.awake() < not_before_) return;

  // Earlier epochs may have committed anything before the start of this one.
  ShardRecord next = group_.record();
  next.in_sync = next_set(std::max(committed, epoch_start));

  // With nothing to change, rewriting the record still ends the doubt.
  if (next.in_sync == group_.record().in_sync && in_doubt_.empty()) return trying_since_.reset();
  for (const NodeId node : next.in_sync) {
    if (!group_.record().includes(node)) proposed_.insert(node);
  }
  trying_since_ = trying_since_.value_or(context_.time.awake());
  swap_ = group_.swap(std::move(next));
}

void InSyncSet::choose_joining(LogIndex committed) {
  bool changed = false;
  for (const auto& [node, progress] : followers_) {
    if (group_.record().includes(node)) continue;
    const Condition& condition = progress.condition();
    const bool able = group_.targets(node) && progress.completeness() == Completeness::whole &&
                      condition.can_write() && !progress.failing() && (!condition.slow || lacks_majority());
    if (!able) {
      changed = joining_.erase(node) > 0 || changed;
    } else if (progress.streaming() && progress.next() > committed &&
               (progress.past_probation() || blocked() || condition.slow)) {
      changed = joining_.insert(node).second || changed;
    }
  }
  if (changed) refresh();
}

std::vector<NodeId> InSyncSet::next_set(LogIndex committed) const {
  std::vector<NodeId> set = group_.record().in_sync;
  for (const NodeId node : joining_) {
    if (followers_.at(node).acknowledged() >= committed)
      set.insert(std::ranges::upper_bound(set, node), node);
  }
  const auto remove_where = [&](auto unwanted) {
    for (const auto& [node, progress] : followers_) {
      if (set.size() > context_.view->majority() && unwanted(node, progress)) std::erase(set, node);
    }
  };
  remove_where([&](NodeId, const FollowerProgress& progress) { return progress.silent(); });
  remove_where([&](NodeId, const FollowerProgress& progress) { return progress.failing(); });
  remove_where([&](NodeId, const FollowerProgress& progress) { return !progress.condition().can_write(); });
  remove_where([&](NodeId, const FollowerProgress& progress) { return progress.condition().slow; });
  if (std::ranges::all_of(group_.target(),
                          [&](NodeId node) { return std::ranges::binary_search(set, node); })) {
    remove_where([&](NodeId node, const FollowerProgress&) { return !group_.targets(node); });
  }
  return set;
}

void InSyncSet::on_record() {
  // The revision has moved, so no earlier swap can land any more.
  proposed_.clear();
  in_doubt_.clear();
  trying_since_.reset();
  std::erase_if(joining_, [&](NodeId node) { return group_.record().includes(node); });
  refresh();
}

void InSyncSet::on_swap(std::uint64_t serial, SwapOutcome outcome) {
  if (swap_ != serial) return;
  swap_.reset();
  if (outcome != SwapOutcome::refused) in_doubt_.merge(proposed_);
  if (outcome != SwapOutcome::swapped) not_before_ = context_.time.awake() + timing::retry;
  proposed_.clear();
  refresh();
}

void InSyncSet::refresh() {
  required_ = {group_.record().in_sync.begin(), group_.record().in_sync.end()};
  for (const auto* more : {&joining_, &proposed_, &in_doubt_}) required_.insert(more->begin(), more->end());
  required_.erase(context_.self);
}

}  // namespace bloomery::node
