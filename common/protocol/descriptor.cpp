#include "common/protocol/descriptor.hpp"

#include <xxhash.h>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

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
         goal.partitions <= limits::partitions && name.size() <= limits::name_bytes;
}

bool ExpiryChange::applies_to(std::optional<UnixTime> present) const {
  const UnixTime before = present.value_or(UnixTime::max());
  const UnixTime after = at.value_or(UnixTime::max());
  return !(present ? only_if_unset : only_if_set) && (!only_if_later || after > before) &&
         (!only_if_sooner || after < before);
}

}  // namespace bloomery
