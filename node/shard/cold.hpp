#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/filter/core/sizing.hpp"
#include "common/protocol/ids.hpp"
#include "node/shard/replies/paged_replies.hpp"

// What a shard keeps in memory about all that is only in its checkpoint. None of it grows with that.
namespace bloomery::node {

// What leaves memory and comes back as one: a filter's partitions in this shard, or the entry of a name.
// A reply is only fetched, and soon forgotten again.
using CacheKey = std::variant<FilterId, std::string, ColdReply>;
using CacheKeys = std::vector<CacheKey>;

struct EvictionCandidate {
  CacheKey key;
  Instant used_at;
  std::uint64_t bytes = 0;
  bool changed = false;   // since the last round began
  bool borrowed = false;  // some of it lies in scratch files
};

// Sums over partitions, to which each can be added and from which it can be taken again.
struct PartitionSums {
  std::uint64_t partitions = 0;
  std::uint64_t bytes = 0;
  std::uint64_t past_capacity = 0;  // filters
  std::uint64_t digest = 0;

  [[nodiscard]] static PartitionSums of(PartitionId id, std::span<const filter::LayerState> layers,
                                        std::uint64_t state_digest);
  // Only this one counts `past_capacity`.
  [[nodiscard]] static PartitionSums of(PartitionId id, const filter::Goal& goal,
                                        std::span<const filter::LayerState> layers,
                                        std::uint64_t state_digest);
  void operator+=(const PartitionSums& other);
  void operator-=(const PartitionSums& other);
};

// The soonest expiries and rotations of cold names and filters. It holds every one that comes before its
// horizon.
class Schedule {
 public:
  struct Item {
    ShardTime due{};
    CacheKey key;

    auto operator<=>(const Item&) const = default;
  };

  Schedule() = default;
  explicit Schedule(std::size_t capacity) : capacity_(capacity) {}

  void add(Item item) {
    if (horizon_ && item >= *horizon_) return;
    items_.insert(std::move(item));
    if (items_.size() > capacity_) horizon_ = items_.extract(std::prev(items_.end())).value();
  }
  void erase(const Item& item) { items_.erase(item); }

  // Goes on with a schedule that begins at this one's horizon.
  template <class IsCold>
  void extend(const Schedule& later, IsCold is_cold) {
    horizon_ = later.horizon_;
    for (const Item& item : later.items_) {
      if (is_cold(item.key)) add(item);
    }
  }

  [[nodiscard]] const std::set<Item>& items() const { return items_; }
  [[nodiscard]] const std::optional<Item>& horizon() const { return horizon_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] ShardTime next_due() const {
    if (!items_.empty()) return items_.begin()->due;
    return horizon_ ? horizon_->due : ShardTime::max();
  }

 private:
  std::size_t capacity_ = 1;
  std::set<Item> items_;
  std::optional<Item> horizon_;
};

// That a filter or a name does not exist is remembered for this long after it was last asked for.
constexpr Duration absence_memory = 200ms;

}  // namespace bloomery::node
