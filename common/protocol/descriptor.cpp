#include "common/protocol/descriptor.hpp"

#include <xxhash.h>

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/partition_tree.hpp"

namespace bloomery {
namespace {

bool has_valid_splits(const Descriptor& filter) {
  std::vector<std::uint32_t> parents = filter.split_parents();
  if (filter.is_splitting()) parents.back() = filter.splits.back().parent;
  const auto timely = [](const Split& split) {
    return split.recall_until >= 0s && split.recall_until <= limits::span;
  };
  return filter.goal.kind().can(filter::Capability::split) &&
         filter.splits.back().parent != filter::PartitionTree::no_parent &&
         std::ranges::all_of(filter.splits, timely) &&
         filter::PartitionTree::valid(filter.goal.partitions, parents);
}

}  // namespace

ShardId home_shard(std::string_view name, std::uint32_t shards) {
  return static_cast<ShardId>(XXH3_64bits(name.data(), name.size()) % shards);
}

std::uint64_t scan_rank(std::string_view name) {
  return XXH3_64bits(name.data(), name.size()) >> (64 - scan_rank_bits);
}

bool is_known_in(ProtocolVersion version, filter::KindId id) {
  return version == oldest_version ? id <= filter::KindId::classic : is_known(id);
}

bool Descriptor::valid() const {
  return (!expiry || expiry->valid()) && first_layer.valid() && first_layer.kind_id == goal.kind_id &&
         (!goal.kind().can(filter::Capability::rotate) || goal.window_seconds > 0) && goal.partitions >= 1 &&
         goal.partitions <= limits::partitions && name.size() <= limits::name_bytes &&
         first_layer.depth == 0 && (splits.empty() || has_valid_splits(*this));
}

std::vector<std::uint32_t> Descriptor::split_parents() const {
  std::vector<std::uint32_t> parents(splits.size());
  std::ranges::transform(splits, parents.begin(), [](const Split& split) {
    return split.status == Split::Status::done ? split.parent : filter::PartitionTree::no_parent;
  });
  return parents;
}

bool ExpiryChange::applies_to(std::optional<UnixTime> present) const {
  const UnixTime before = present.value_or(UnixTime::max());
  const UnixTime after = at.value_or(UnixTime::max());
  return !(present ? only_if_unset : only_if_set) && (!only_if_later || after > before) &&
         (!only_if_sooner || after < before);
}

}  // namespace bloomery
