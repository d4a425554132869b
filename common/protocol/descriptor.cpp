#include "common/protocol/descriptor.hpp"

#include <xxhash.h>

namespace bloomery {

ShardId home_shard(std::string_view name, std::uint32_t shards) {
  return static_cast<ShardId>(XXH3_64bits(name.data(), name.size()) % shards);
}

}  // namespace bloomery
