#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "common/protocol/ids.hpp"

namespace bloomery {

// Who holds a shard. It changes only by compare-and-swap in the ConfigStore, and each swap raises `version`.
struct ShardRecord {
  std::uint64_t version = 0;  // 0: the founders' record, which is implied and not stored
  Epoch epoch = 0;
  NodeId leader = 0;
  std::vector<NodeId> in_sync;  // ascending; includes the leader

  [[nodiscard]] bool includes(NodeId node) const { return std::ranges::find(in_sync, node) != in_sync.end(); }

  [[nodiscard]] bool newer_than(const ShardRecord& other) const {
    return std::tie(epoch, version) > std::tie(other.epoch, other.version);
  }

  bool operator==(const ShardRecord&) const = default;
};

// How far a replica's data can be trusted, best first. It is wire format.
enum class Completeness : std::uint8_t {
  whole,       // it holds all that it has acknowledged
  suspect,     // it stopped uncleanly, and its log may have lost a tail (R9)
  behind,      // it knows that it lacks entries, and is fetching them
  incomplete,  // it has a snapshot, but not yet the log that follows (R13)
  empty,       // it needs a snapshot
};

}  // namespace bloomery
