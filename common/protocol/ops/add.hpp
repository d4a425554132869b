#pragma once

#include "common/protocol/key_operation.hpp"

namespace bloomery::request {

struct Add {
  KeyBatch keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_keys, refused_in_loss};
  static constexpr std::string_view name = "add";
  static constexpr std::string_view answer_field = "added";
  static constexpr filter::Capability capability{};

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    if (!holds(leader.shard(), keys)) return response::NoPartition{};
    if (leader.ticket().deadline <= leader.now()) return response::Expired{};
    return leader.propose_add(*this);
  }

  static void apply(auto& partition, const auto& attempt, Hashes hashes, std::span<filter::Answer> answers) {
    partition.add(attempt, hashes, answers);
  }
};

}  // namespace bloomery::request

namespace bloomery::command {

using Add = KeyWrite<request::Add>;

}  // namespace bloomery::command
