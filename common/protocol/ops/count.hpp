#pragma once

#include "common/protocol/key_operation.hpp"

namespace bloomery::request {

// How many times each key is held.
struct Count {
  KeyBatch keys;

  using Reply = response::Counts;
  static constexpr Traits traits{leader_only, read_only, idempotent, with_keys, refused_in_loss};
  static constexpr std::string_view name = "count";
  static constexpr std::string_view answer_field = "counts";
  static constexpr filter::Capability capability = filter::Capability::count;

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const { return read_keys(leader.shard(), *this); }

  static void read(const filter::PartitionState& state, Hashes hashes, std::span<std::uint32_t> counts) {
    state.counts(hashes, counts);
  }
};

}  // namespace bloomery::request
