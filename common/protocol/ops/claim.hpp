#pragma once

#include "common/protocol/key_operation.hpp"

// A claim keeps other consumers from a key until it is added or released, or its lease ends (R26).
namespace bloomery::request {

// A repeat comes under the same lease and is granted again, so no reply is remembered. The ticket only bounds
// how late it can come.
struct Claim {
  KeyBatch keys;

  using Reply = response::Claims;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_keys, refused_in_loss};
  static constexpr std::string_view name = "claim";
  static constexpr std::string_view answer_field = "claims";
  static constexpr filter::Capability capability{};

  [[nodiscard]] static bool takes(const KeyBatch& batch) {
    return batch.valid() && batch.lease.id != 0 && is_lease_length(batch.lease.length);
  }
  [[nodiscard]] bool valid() const { return takes(keys); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    // As for a read, a partition that is retired has nothing to tell.
    if (Outcome obstacle = obstacle_to(read_only, leader.shard(), keys)) return obstacle;
    return leader.propose_claim(*this);
  }
};

// Its reply is remembered, since a late repeat would end a claim that its lease has made again.
struct Release {
  KeyBatch keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_keys, refused_in_loss};
  static constexpr std::string_view name = "release";
  static constexpr std::string_view answer_field = "released";
  static constexpr filter::Capability capability{};

  [[nodiscard]] bool valid() const { return keys.valid() && keys.lease.id != 0; }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    if (Outcome obstacle = obstacle_to(client_write, leader.shard(), keys)) return obstacle;
    return leader.propose_keys(*this);
  }

  static void apply(auto& partition, const auto& attempt, Hashes hashes, std::span<filter::Answer> answers) {
    partition.release(attempt, hashes, answers);
  }
};

}  // namespace bloomery::request

namespace bloomery::command {

using Release = KeyWrite<request::Release>;

// Each partition takes its share whatever the others do. If one cannot, the router sends all again.
struct Claim {
  ShardTime deadline{};
  std::shared_ptr<const KeyBatch> keys;

  [[nodiscard]] bool valid() const { return request::Claim::takes(*keys); }
  void needs(auto& need) const { need.filter(keys->filter.id, Use::bits); }

  Response apply(auto& shard) const {
    if (deadline <= shard.time()) return response::Expired{};
    response::Claims result{std::vector(keys->size(), ClaimAnswer::unsettled)};
    Outcome obstacle;
    std::size_t end = 0;
    for (const PartitionSlice& slice : keys->slices) {
      const std::size_t first = std::exchange(end, end + slice.keys);
      const auto* partition = shard.partitions().find(keys->filter, slice.partition);
      if (partition == nullptr || !partition->has_bits() || !hashes_match(*partition, *keys)) {
        obstacle = response::NoPartition{};
      } else if (partition->handover().sealed) {
        obstacle = response::Busy{};
      } else {
        shard.partitions().alter({keys->filter.id, slice.partition}, shard.applied().index, [&](auto& asked) {
          asked.claim(keys->lease, shard.time(), keys->hashes_of(first, slice.keys),
                      std::span{result.answers}.subspan(first, slice.keys));
        });
      }
    }
    if (obstacle) return *std::move(obstacle);
    return result;
  }
};

}  // namespace bloomery::command
