#include "node/replication/roster.hpp"

#include <algorithm>

namespace bloomery::node {

bool Roster::blocked(const Core& core, const Feeds& feeds) const {
  return std::ranges::any_of(required_, [&](NodeId node) { return feeds.at(node).failing(core.site); });
}

bool Roster::cannot_swap(const Site& site) const {
  return trying_since_ && site.since(*trying_since_) >= timing::drop_follower;
}

void Roster::steer(Core& core, const Feeds& feeds, LogIndex committed) {
  choose_joining(core, feeds);
  if (swap_ || core.site.awake < not_before_) return;
  ShardRecord next = core.record;
  next.in_sync = next_set(core, feeds, committed);

  // With nothing to change, rewriting the record still ends the doubt.
  if (next.in_sync == core.record.in_sync && in_doubt_.empty()) return trying_since_.reset();
  for (const NodeId node : next.in_sync) {
    if (!core.record.includes(node)) proposed_.insert(node);
  }
  trying_since_ = trying_since_.value_or(core.site.awake);
  swap_ = core.swap(std::move(next));
}

void Roster::choose_joining(const Core& core, const Feeds& feeds) {
  const Site& site = core.site;
  bool changed = false;
  for (const auto& [node, feed] : feeds) {
    if (core.record.includes(node)) continue;
    const bool able = core.targets(node) && feed.standing() == Standing::whole && feed.condition().fine() &&
                      !feed.failing(site);
    if (!able) {
      changed = joining_.erase(node) > 0 || changed;
    } else if (feed.streaming() && feed.next() > core.log.commit() &&
               (feed.steady(site) || blocked(core, feeds))) {
      changed = joining_.insert(node).second || changed;
    }
  }
  if (changed) refresh(core);
}

std::vector<NodeId> Roster::next_set(const Core& core, const Feeds& feeds, LogIndex committed) const {
  const Site& site = core.site;
  std::vector<NodeId> set = core.record.in_sync;
  for (const NodeId node : joining_) {
    if (feeds.at(node).acknowledged() >= committed) set.insert(std::ranges::upper_bound(set, node), node);
  }
  const auto remove_where = [&](auto unwanted) {
    for (const auto& [node, feed] : feeds) {
      if (set.size() > site.view->majority() && unwanted(node, feed)) std::erase(set, node);
    }
  };
  remove_where([&](NodeId, const Feed& feed) { return feed.silent(site); });
  remove_where([&](NodeId, const Feed& feed) { return feed.failing(site); });
  remove_where([&](NodeId, const Feed& feed) { return !feed.condition().fine(); });
  if (std::ranges::all_of(core.target(),
                          [&](NodeId node) { return std::ranges::binary_search(set, node); })) {
    remove_where([&](NodeId node, const Feed&) { return !core.targets(node); });
  }
  return set;
}

void Roster::on_record(const Core& core) {
  // The revision has moved, so no earlier swap can land any more.
  proposed_.clear();
  in_doubt_.clear();
  trying_since_.reset();
  std::erase_if(joining_, [&](NodeId node) { return core.record.includes(node); });
  refresh(core);
}

void Roster::on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome) {
  if (swap_ != serial) return;
  swap_.reset();
  if (outcome != SwapOutcome::refused) in_doubt_.merge(proposed_);
  if (outcome != SwapOutcome::swapped) not_before_ = core.site.awake + timing::retry;
  proposed_.clear();
  refresh(core);
}

void Roster::refresh(const Core& core) {
  required_ = {core.record.in_sync.begin(), core.record.in_sync.end()};
  for (const auto* more : {&joining_, &proposed_, &in_doubt_}) required_.insert(more->begin(), more->end());
  required_.erase(core.site.self);
}

}  // namespace bloomery::node
