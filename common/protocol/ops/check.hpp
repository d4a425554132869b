#pragma once

#include "common/protocol/key_operation.hpp"

namespace bloomery::request {

struct Check {
  KeyBatch keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, read_only, idempotent, with_keys, refused_in_loss};
  static constexpr std::string_view name = "check";
  static constexpr std::string_view answer_field = "present";
  static constexpr filter::Capability capability{};

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  // Starts to load the blocks of the first keys, if their filter is in memory.
  void prefetch(const auto& shard) const {
    if (keys.slices.empty()) return;
    const auto& resident = shard.partitions().resident();
    const auto found = resident.find({keys.filter.id, keys.slices.front().partition});
    if (found != resident.end()) found->second.state->prefetch(keys.hashes_of(0, keys.slices.front().keys));
  }

  Outcome serve(auto& leader) const {
    if (!holds(leader.shard(), keys)) return response::NoPartition{};
    const auto bits_of = [&](const PartitionSlice& slice) -> const auto& {
      return *leader.shard().partitions().find({keys.filter.id, slice.partition})->state;
    };
    Reply result{std::vector<filter::Answer>(keys.size())};
    std::size_t first = 0;
    for (auto slice = keys.slices.begin(); slice != keys.slices.end(); first += slice->keys, ++slice) {
      if (const auto next = slice + 1; next != keys.slices.end()) {
        bits_of(*next).prefetch(keys.hashes_of(first + slice->keys, next->keys));
      }
      bits_of(*slice).check(keys.hashes_of(first, slice->keys),
                            std::span{result.answers}.subspan(first, slice->keys));
    }
    return result;
  }
};

}  // namespace bloomery::request
