#include "node/shard/entry.hpp"

#include "common/base/codec.hpp"

namespace bloomery::node {

std::uint64_t weight(const Entry& entry) {
  constexpr std::uint64_t overhead = 128;
  if (const auto* add = std::get_if<command::Add>(&entry.command)) {
    return overhead + add->keys->hashes.size() * sizeof(filter::KeyHash) +
           add->keys->slices.size() * sizeof(PartitionSlice);
  }
  return overhead + codec::encode(entry.command).size();
}

}  // namespace bloomery::node
