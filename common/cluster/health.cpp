#include "common/cluster/health.hpp"

#include <algorithm>
#include <array>

namespace bloomery {
namespace {

bool settled(const ClusterView& view, const ShardRecord& record, const std::vector<NodeId>& target) {
  return record.epoch > 0 && target.size() == view.replicas && record.leader == target.front() &&
         std::ranges::is_permutation(record.in_sync, target) &&
         std::ranges::all_of(target, [&](NodeId node) { return view.alive.contains(node); });
}

bool needed(const ClusterView& view, NodeId node) {
  const auto lists = [&](const std::vector<NodeId>& nodes) { return std::ranges::count(nodes, node) > 0; };
  return std::ranges::any_of(view.records, lists, &ShardRecord::in_sync) ||
         std::ranges::any_of(view.target, lists);
}

}  // namespace

std::string_view to_string(MemberState state) {
  constexpr std::array names{"up", "down", "draining", "drained"};
  return names.at(static_cast<std::size_t>(state));
}

MemberState state_of(const ClusterView& view, const Member& member) {
  if (member.draining && !needed(view, member.id)) return MemberState::drained;
  if (!view.alive.contains(member.id)) return MemberState::down;
  return member.draining ? MemberState::draining : MemberState::up;
}

bool healthy(const ClusterView& view) {
  return view.founded() && !view.store_lost &&
         std::ranges::equal(view.records, view.target, [&](const auto& record, const auto& target) {
           return settled(view, record, target);
         });
}

}  // namespace bloomery
