#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "node/replication/epoch_history.hpp"
#include "node/shard/catalog/catalog.hpp"
#include "node/shard/partitions/measurement.hpp"
#include "node/storage/disk_job.hpp"

// The records of a shard's checkpoint, described in docs/formats.md. All of it is stored and wire format.
namespace bloomery::node::checkpoint {

// A key's first byte.
constexpr char catalog_entry_tag = 'l';
constexpr char partition_tag = 'p';
constexpr char replies_tag = 'r';
constexpr char summary_tag = 's';

// The replies that a partition has from version 1 are the pages of this layer. Those of PagedReplies come
// just before it.
constexpr std::uint32_t replies_layer = std::numeric_limits<std::uint32_t>::max();

// A partition's claims, all written anew with each header.
constexpr std::uint32_t claims_layer = PagedReplies::routers_layer - 1;

// A page is written to the slot that its header does not name, so it counts only once the next header does.
struct PageRef {
  filter::PageId id;
  bool slot = false;
  std::uint64_t checksum = 0;
};

// Which state of a partition is stored.
struct Version {
  std::uint64_t round = 0;
  LogIndex position = 0;
  LogIndex before_round = 0;  // the position that was stored when that round began; 0 if none was
};

struct Header {
  PartitionId id;
  Version version;
  std::uint32_t generation = 0;
  filter::Goal goal;
  std::vector<filter::LayerState> layers;
  std::vector<PageRef> pages;  // ascending; any other page is zeros
  std::optional<ShardTime> rotation_due;
  std::uint64_t digest = 0;  // of its layers and bits
  Handover handover;         // if it is retired, it has no layers
  RebuildId rebuild = 0;
  LastAdd last_add;
  std::optional<PartitionTotals> totals;
  std::optional<filter::Transition> transition;

  // What it takes in memory beside its replies and claims.
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] Partition stub() const;                          // without its layers, replies and claims
  [[nodiscard]] PartitionFigures figures(bool with_rate) const;  // without its checks
};

// Ends a round.
struct Summary {
  std::uint64_t round = 0;
  LogPosition applied;
  ShardTime time{};
  LogIndex whole_at = 0;  // a partition that this entry or an earlier one removes may be stale or missing
  std::map<ShardId, LogPosition> fences;
  std::uint64_t catalog_entries = 0;
  std::uint32_t reply_records = 0;
  std::uint64_t partitions = 0;
  std::uint64_t partitions_digest = 0;  // of their ids and positions
  EpochHistory history;
  ClusterRecords records;
};

// Stored partitions as a Summary counts them. One at position 0 is not stored.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t digest = 0;

  void move(PartitionId id, LogIndex from, LogIndex to);
};

[[nodiscard]] std::string catalog_entry_key(const std::string& name);
[[nodiscard]] std::string header_key(PartitionId id);
[[nodiscard]] std::string page_key(PartitionId id, const PageRef& page);
[[nodiscard]] std::string replies_key(std::uint32_t number);
[[nodiscard]] std::string summary_key();
[[nodiscard]] bool is_page_key(std::string_view key);
[[nodiscard]] std::optional<PartitionId> partition_of_key(std::string_view key);

// A partition's counts of checks lie just before its header, and go with it. But they are written outside the
// rounds, and nothing vouches for them: they may be missing, or be there with no header.
[[nodiscard]] Record checks_record(const PartitionChecks& checks);
[[nodiscard]] bool is_checks_key(std::string_view key);
[[nodiscard]] std::optional<PartitionChecks> parse_checks(std::string_view key, std::string_view value);

[[nodiscard]] KeyRange only(const std::string& key);
[[nodiscard]] KeyRange partition_keys(PartitionId id);
[[nodiscard]] KeyRange filter_keys(FilterId filter);

// The first key past the header and the pages that `key` is one of.
[[nodiscard]] std::string after_partition_of(std::string_view key);

}  // namespace bloomery::node::checkpoint
