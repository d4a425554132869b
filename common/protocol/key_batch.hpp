#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"
#include "common/protocol/ids.hpp"
#include "common/protocol/lease.hpp"

namespace bloomery {

struct PartitionSlice {
  std::uint32_t partition = 0;
  std::uint32_t keys = 0;
};

// The keys of one request that fall in one shard, grouped by ascending partition.
struct KeyBatch {
  FilterRef filter;
  std::vector<PartitionSlice> slices;
  std::vector<filter::KeyHash> hashes;
  std::uint8_t width = 1;  // hashes for each key

  // Of a write to a kind that splits. A client's id comes as it is, and each partition binds it to its own
  // keys, since those stay the same when another splits.
  bool id_is_unbound = false;
  std::vector<filter::Answer>
      earlier;  // for each key or none: what a partition that has split answered (R24)

  Lease lease;  // of a claim or a release

  // For each key of an add or none. Only one with `yes` may be called new, now or to a repeat (R25).
  std::vector<filter::Answer> may_be_new;

  std::optional<std::uint64_t> quota_left;  // of an add: the bytes by which it may make the filter grow

  [[nodiscard]] std::size_t size() const { return width == 1 ? hashes.size() : hashes.size() / width; }
  [[nodiscard]] std::span<const filter::KeyHash> hashes_of(std::size_t first_key, std::size_t keys) const {
    return std::span{hashes}.subspan(first_key * width, keys * width);
  }
  [[nodiscard]] std::uint64_t hash_bytes() const { return hashes.size() * sizeof(filter::KeyHash); }
  [[nodiscard]] bool valid() const;
};

// The id under which a shard gets these keys of a client's request. One header and body can be read as other
// keys, under another encoding, and those must not get these answers. Binding the result again gives `id`
// back, which is how a shard finds what all shares of a request have in common.
[[nodiscard]] RequestId bound_to(const RequestId& id, std::span<const filter::KeyHash> hashes);

// Names the same reply as bound_to(id, hashes) does, to one who is given no hashes.
[[nodiscard]] RequestId recall_id(const RequestId& id, std::span<const filter::KeyHash> hashes);

}  // namespace bloomery
