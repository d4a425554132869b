#pragma once

#include "common/protocol/key_operation.hpp"
#include "common/protocol/ops/add_absent.hpp"

namespace bloomery::request {

struct Add {
  KeyBatch keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_keys, refused_in_loss};
  static constexpr std::string_view name = "add";
  static constexpr std::string_view answer_field = "added";
  static constexpr filter::Capability capability{};
  static constexpr bool ends_idleness = true;

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  void needs(auto& need) const { need.filter(keys.filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    if (Outcome obstacle = obstacle_to(client_write, leader.shard(), keys)) return obstacle;
    if (leader.ticket().deadline <= leader.now()) return response::Expired{};
    return leader.propose_keys(*this);
  }

  static void apply(auto& partition, const auto& attempt, Hashes hashes, std::span<filter::Answer> answers) {
    if (attempt.lease == only_absent_keys && counts_whole_hashes(partition.goal.kind()))
      return add_absent(partition, attempt, hashes, answers);
    partition.add(attempt, hashes, answers);
  }
};

}  // namespace bloomery::request

namespace bloomery::command {

using Add = KeyWrite<request::Add>;

struct NewLayers {
  PartitionId partition;
  std::uint32_t first = 0;  // ignored unless the partition has exactly this many
  std::vector<filter::LayerGeometry> layers;
  std::uint64_t generation = 0;  // likewise, unless this is its newest
};

// Makes room for the keys that an add has left unsettled (R2).
struct Grow {
  std::vector<NewLayers> growths;

  [[nodiscard]] bool valid() const {
    return std::ranges::all_of(growths, [](const NewLayers& growth) {
      return std::ranges::all_of(growth.layers, &filter::LayerGeometry::valid);
    });
  }
  void needs(auto& need) const {
    for (const NewLayers& growth : growths) need.filter(growth.partition.filter, Use::bits);
  }

  Response apply(auto& shard) const {
    for (const NewLayers& growth : growths) {
      const auto* partition = shard.partitions().find(growth.partition);
      const auto of_its_type = [&](const filter::LayerGeometry& layer) {
        return layer.kind_id == partition->goal.kind_id;
      };
      if (partition == nullptr || !partition->has_bits() ||
          partition->state->generation() != growth.generation ||
          partition->state->newest_layers().size() != growth.first ||
          !(partition->goal.kind().can(filter::Capability::grow) ||
            partition->goal.kind().can(filter::Capability::resize)) ||
          !std::ranges::all_of(growth.layers, of_its_type)) {
        continue;
      }
      shard.partitions().alter(growth.partition, shard.applied().index, [&](auto& grown) {
        for (const filter::LayerGeometry& geometry : growth.layers) grown.state->grow({geometry});
      });
    }
    return response::Success{};
  }
};

}  // namespace bloomery::command
