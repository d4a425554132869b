#pragma once

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Sums over some of the filter's partitions in this shard.
struct Measure {
  FilterRef filter;
  std::vector<std::uint32_t> partitions;  // ascending; if none is named, its origins
  bool stays_cold = false;                // its stored headers will do, and the reply has no `each`
  bool only_checks = false;               // none of its partitions here answers any more
  bool skips_rate = false;                // which costs more than all the rest

  using Reply = response::Measurement;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return std::ranges::is_sorted(partitions); }
  void needs(auto& need) const {
    if (!stays_cold) need.filter(filter.id, Use::layers);
  }

  Outcome serve(auto& leader) const {
    const auto& table = leader.shard().partitions();
    if (!table.knows(filter.id)) return leader.measure_anywhere(*this);
    Reply total = measure(table, *this, leader.now());
    for (response::PartitionSize& size : total.each)
      size.oversized = leader.is_oversized({filter.id, size.partition});
    return answer({{std::move(total)}});
  }

  [[nodiscard]] std::span<const Measure> measures() const { return {this, 1}; }
  [[nodiscard]] Response answer(response::Measurements found) const {
    if (found.each.front().partitions == 0 && !only_checks) return response::NoPartition{};
    return std::move(found.each.front());
  }
};

// It brings no filter into memory.
struct MeasureMany {
  std::vector<Measure> filters;

  using Reply = response::Measurements;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return filters.size() <= limits::page_filters && std::ranges::all_of(filters, &Measure::valid);
  }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return leader.measure_anywhere(*this); }

  [[nodiscard]] std::span<const Measure> measures() const { return filters; }
  static Response answer(Reply found) { return found; }
};

}  // namespace bloomery::request
