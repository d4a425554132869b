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

std::string successor_name(RebuildId id) { return fmt::format("{}{:016x}", hidden_name_start, id); }

Error rebuild_under_way(const Descriptor& filter) {
  return make_error(ErrorCode::rebuilding,
                    "the rebuild {:016x} of \"{}\" is under way; wait for its commit, or abandon it",
                    filter.rebuild_id(), filter.name);
}

Error still_filling(const Descriptor& filter) {
  if (!filter.rebuild) {
    return make_error(
        ErrorCode::filling,
        "\"{}\" does not have all its keys yet: BF.LOADCHUNK is loading it; send the rest of its "
        "chunks, or delete it",
        filter.name);
  }
  return make_error(ErrorCode::filling, "\"{}\" does not have all its keys yet: {}", filter.name,
                    filter.is_rebuilding() ? "its first build is under way; try again after the commit"
                                           : "its first build was abandoned; rebuild it, or drop it");
}

std::optional<Error> rebuild_is_over(std::string_view name, const std::optional<Descriptor>& filter,
                                     RebuildId id) {
  if (!filter || !filter->rebuild || filter->rebuild->id != id) {
    return make_error(ErrorCode::not_found,
                      "\"{}\" has no rebuild {:016x}; it may have been committed or abandoned", name, id);
  }
  if (const std::optional<std::string>& cause = filter->rebuild->ended)
    return make_error(ErrorCode::not_found, "the rebuild {:016x} of \"{}\" has ended, as {}", id, name,
                      *cause);
  return std::nullopt;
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
