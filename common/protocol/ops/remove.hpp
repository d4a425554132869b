#pragma once

#include "common/protocol/key_operation.hpp"

namespace bloomery::request {

struct Remove {
  KeyBatch keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, client_write, at_most_once, with_keys, refused_in_loss};
  static constexpr std::string_view name = "remove";
  static constexpr std::string_view answer_field = "removed";
  static constexpr filter::Capability capability = filter::Capability::remove;

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    if (Outcome obstacle = obstacle_to(client_write, leader.shard(), keys)) return obstacle;
    return leader.propose_keys(*this);
  }

  static void apply(auto& partition, const auto& attempt, Hashes hashes, std::span<filter::Answer> answers) {
    partition.remove(attempt, hashes, answers);
  }
};

}  // namespace bloomery::request
