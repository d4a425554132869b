#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/filter/core/geometry.hpp"
#include "common/filter/core/sizing.hpp"
#include "common/protocol/ids.hpp"
#include "common/protocol/rebuild.hpp"
#include "common/wire/version.hpp"

namespace bloomery {

// When a filter is to be dropped. Only `left` decides, so no wall clock can make that early.
struct Expiry {
  UnixTime at;  // what users are told
  Duration left{};
  ShardTime as_of{};  // when that much was left, by the shard that holds or last held this

  [[nodiscard]] ShardTime due() const { return as_of + left; }
  [[nodiscard]] bool valid() const { return left >= -limits::span && left <= limits::span; }
};

// With its conditions, for which no expiry counts as an infinitely late one.
struct ExpiryChange {
  std::optional<UnixTime> at;  // empty: never
  bool only_if_unset = false;
  bool only_if_set = false;
  bool only_if_later = false;
  bool only_if_sooner = false;

  [[nodiscard]] bool applies_to(std::optional<UnixTime> present) const;
};

// Filters are reviewed for idleness at these times only, so that many share an entry.
[[nodiscard]] constexpr ShardTime next_review(ShardTime earliest) {
  return std::chrono::ceil<std::chrono::duration<std::int64_t, std::ratio<1, 2>>>(earliest);
}

// Whether members that speak `version` have this kind (R21).
[[nodiscard]] bool is_known_in(ProtocolVersion version, filter::KindId id);

// An attempt to divide a partition. filter::PartitionTree says which numbers its halves have.
struct Split {
  enum class Status : std::uint8_t { done, under_way, abandoned };

  std::uint32_t parent = 0;
  ShardId lower_shard = 0;
  ShardId upper_shard = 0;
  Status status = Status::done;

  // Until then the parent may know a reply that a client asks for again (R24); 0 once it cannot. It is the
  // home shard's time, and in what a lookup gives, the time that is left.
  ShardTime recall_until{};

  [[nodiscard]] bool may_recall() const { return status == Status::done && recall_until > ShardTime{}; }
};

// A filter's entry in the catalog.
struct Descriptor {
  std::string name;
  FilterId id = 0;
  std::uint32_t generation = 0;  // of the name; a partition refuses requests made under another
  filter::Goal goal;             // with `partitions` resolved
  std::uint64_t seed = 0;
  ShardId first_shard = 0;
  filter::LayerGeometry first_layer;
  std::optional<Expiry> expiry;
  std::optional<UnixTime> lost_keys_at;  // when an operator last accepted that it may lack keys (R20)
  std::vector<Split> splits;             // oldest first; only the last can be under way
  std::optional<Rebuild> rebuild;
  bool filling = false;      // its first build or its load has not ended, so no key is known to be absent
  bool only_loaded = false;  // all its keys came from the loader of its build
  FilterId succeeds = 0;     // the first filter of its line of rebuilds, unless it is that itself
  std::optional<UnixTime> created_at;   // empty if version 1 made it
  std::optional<UnixTime> last_add_at;  // before it was imported; its partitions know of later ones
  std::uint32_t idle_seconds = 0;       // 0: it is never dropped for lack of adds
  ShardTime idle_due{};                 // not before then, by the home shard, which then looks at its adds
  std::uint64_t dump = 0;               // that it was loaded from, if that was in our own format

  // With some time for an add's reply to reach its client, as an add counts from when it is logged (R27).
  [[nodiscard]] Duration idle_span() const {
    const Duration idle = std::chrono::seconds{idle_seconds};
    return idle + std::clamp<Duration>(idle / 8, 2s, 1min);
  }
  void count_idle_from(ShardTime now) {
    idle_due = idle_seconds > 0 ? next_review(now + idle_span()) : ShardTime{};
  }

  [[nodiscard]] FilterId lineage() const { return succeeds != 0 ? succeeds : id; }
  [[nodiscard]] RebuildId rebuild_id() const { return rebuild ? rebuild->id : 0; }
  [[nodiscard]] bool is_rebuilding() const { return rebuild && !rebuild->ended; }

  // What its partitions name, whether that has ended or not; and whether adds must reach its successor now.
  [[nodiscard]] RebuildId rebuild_mark() const { return rebuild && !rebuild->loads_here ? rebuild->id : 0; }
  [[nodiscard]] bool mirrors_adds() const { return rebuild_mark() != 0 && is_rebuilding(); }

  // Whether it is dropped when its rebuild's lease ends. A first build that has acknowledged adds is not.
  [[nodiscard]] bool lives_by_lease() const {
    return rebuild && rebuild->loads_here && (only_loaded || is_hidden(name));
  }

  [[nodiscard]] std::vector<std::uint32_t> split_parents() const;  // as filter::PartitionTree takes them
  [[nodiscard]] const Split& split_that_made(std::uint32_t half) const {
    return splits[(half - goal.partitions) / 2];
  }
  [[nodiscard]] bool is_splitting() const {
    return !splits.empty() && splits.back().status == Split::Status::under_way;
  }

  // Rises whenever a split begins or ends.
  [[nodiscard]] std::uint64_t map_version() const { return 2 * splits.size() - (is_splitting() ? 1 : 0); }

  // Whether it has never had a partition but one, in this shard.
  [[nodiscard]] bool lies_only_in(ShardId shard) const {
    return goal.partitions == 1 && splits.empty() && first_shard == shard;
  }

  [[nodiscard]] bool valid() const;
  [[nodiscard]] bool has_known_kind(ProtocolVersion version = newest_version) const {
    return is_known_in(version, goal.kind_id) && is_known_in(version, first_layer.kind_id);
  }

  [[nodiscard]] std::optional<UnixTime> expires_at() const {
    return expiry ? std::optional{expiry->at} : std::nullopt;
  }
};

// For a request that would meet a rebuild, and for one that needs all of a `filling` filter's keys.
[[nodiscard]] Error rebuild_under_way(const Descriptor& filter);
[[nodiscard]] Error still_filling(const Descriptor& filter);

// Why the rebuild cannot go on, given what `name` leads to. Empty while it can.
[[nodiscard]] std::optional<Error> rebuild_is_over(std::string_view name,
                                                   const std::optional<Descriptor>& filter, RebuildId id);

// The shard whose catalog holds `name`.
[[nodiscard]] ShardId home_shard(std::string_view name, std::uint32_t shards);

// Where a scan of its home shard meets `name`. With any shard's number above it, it fits in 52 bits.
constexpr unsigned scan_rank_bits = 42;
[[nodiscard]] std::uint64_t scan_rank(std::string_view name);

}  // namespace bloomery
