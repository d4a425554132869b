#include "node/replication/in_sync_set.hpp"

#include <algorithm>

namespace bloomery::node {

bool InSyncSet::blocked(const Core& core, const ProgressByNode& followers) const {
  return std::ranges::any_of(required_,
                             [&](NodeId node) { return followers.at(node).failing(core.context); });
}

bool InSyncSet::cannot_swap(const ThreadContext& context) const {
  return trying_since_ && context.since(*trying_since_) >= timing::drop_follower;
}

void InSyncSet::steer(Core& core, const ProgressByNode& followers, LogIndex committed) {
  choose_joining(core, followers);
  if (swap_ || core.context.awake < not_before_) return;
  ShardRecord next = core.record;
  next.in_sync = next_set(core, followers, committed);

  // With nothing to change, rewriting the record still ends the doubt.
  if (next.in_sync == core.record.in_sync && in_doubt_.empty()) return trying_since_.reset();
  for (const NodeId node : next.in_sync) {
    if (!core.record.includes(node)) proposed_.insert(node);
  }
  trying_since_ = trying_since_.value_or(core.context.awake);
  swap_ = core.swap(std::move(next));
}

void InSyncSet::choose_joining(const Core& core, const ProgressByNode& followers) {
  const ThreadContext& context = core.context;
  bool changed = false;
  for (const auto& [node, progress] : followers) {
    if (core.record.includes(node)) continue;
    const bool able = core.targets(node) && progress.standing() == Standing::whole &&
                      progress.condition().fine() && !progress.failing(context);
    if (!able) {
      changed = joining_.erase(node) > 0 || changed;
    } else if (progress.streaming() && progress.next() > core.log.commit() &&
               (progress.steady(context) || blocked(core, followers))) {
      changed = joining_.insert(node).second || changed;
    }
  }
  if (changed) refresh(core);
}

std::vector<NodeId> InSyncSet::next_set(const Core& core, const ProgressByNode& followers,
                                        LogIndex committed) const {
  const ThreadContext& context = core.context;
  std::vector<NodeId> set = core.record.in_sync;
  for (const NodeId node : joining_) {
    if (followers.at(node).acknowledged() >= committed) set.insert(std::ranges::upper_bound(set, node), node);
  }
  const auto remove_where = [&](auto unwanted) {
    for (const auto& [node, progress] : followers) {
      if (set.size() > context.view->majority() && unwanted(node, progress)) std::erase(set, node);
    }
  };
  remove_where([&](NodeId, const FollowerProgress& progress) { return progress.silent(context); });
  remove_where([&](NodeId, const FollowerProgress& progress) { return progress.failing(context); });
  remove_where([&](NodeId, const FollowerProgress& progress) { return !progress.condition().fine(); });
  if (std::ranges::all_of(core.target(),
                          [&](NodeId node) { return std::ranges::binary_search(set, node); })) {
    remove_where([&](NodeId node, const FollowerProgress&) { return !core.targets(node); });
  }
  return set;
}

void InSyncSet::on_record(const Core& core) {
  // The revision has moved, so no earlier swap can land any more.
  proposed_.clear();
  in_doubt_.clear();
  trying_since_.reset();
  std::erase_if(joining_, [&](NodeId node) { return core.record.includes(node); });
  refresh(core);
}

void InSyncSet::on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome) {
  if (swap_ != serial) return;
  swap_.reset();
  if (outcome != SwapOutcome::refused) in_doubt_.merge(proposed_);
  if (outcome != SwapOutcome::swapped) not_before_ = core.context.awake + timing::retry;
  proposed_.clear();
  refresh(core);
}

void InSyncSet::refresh(const Core& core) {
  required_ = {core.record.in_sync.begin(), core.record.in_sync.end()};
  for (const auto* more : {&joining_, &proposed_, &in_doubt_}) required_.insert(more->begin(), more->end());
  required_.erase(core.context.self);
}

}  // namespace bloomery::node
