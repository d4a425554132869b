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

  Outcome serve(auto& leader) const { return read_keys(leader.shard(), *this); }

  static void read(const filter::PartitionState& state, Hashes hashes, std::span<filter::Answer> answers) {
    state.check(hashes, answers);
  }
};

}  // namespace bloomery::request
