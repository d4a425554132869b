#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/checkpoint_format.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/database.hpp"

// Reads single filters, names and replies from a shard's checkpoint. Each checks what it gives, and its error
// says what is damaged (R16).
namespace bloomery::node {

struct StoredName {
  std::string name;
  std::optional<CatalogEntry> entry;
};

// With no partitions if the shard has none of this filter.
struct StoredFilter {
  FilterId id = 0;
  std::vector<checkpoint::Header> headers;
  std::map<PartitionId, Partition> partitions;
  std::vector<std::string> dead_pages;  // the keys of those that a crash left, and no header names
};

struct StoredReply {
  ColdReply id;
  std::optional<ReplyMemory::Remembered> found;
};

struct LargeFilter {
  FilterId id = 0;
  std::uint64_t bytes = 0;
  std::vector<checkpoint::Header> headers;  // never empty
};

// For the first of a job's keys, in their order.
struct Fetch {
  using Found = std::variant<StoredName, StoredFilter, LargeFilter, StoredReply>;
  std::vector<Found> found;
  std::map<FilterId, std::string> damaged;  // those of them that lack a page, and why
};

// A partition for which `is_stub` holds comes without its layers, and takes no room.
using IsStub = std::function<bool(PartitionId)>;
[[nodiscard]] Result<Fetch> fetch(Database& pages, ShardId shard, const job::FetchCold& job,
                                  const IsStub& is_stub = {});

[[nodiscard]] Result<StoredPage> read_catalog(Database& pages, ShardId shard, const job::ReadCatalog& job);
[[nodiscard]] Result<response::Measurements> measure_cold(Database& pages, ShardId shard,
                                                          const job::MeasureCold& job);
[[nodiscard]] Result<Schedule> read_schedule(Database& pages, ShardId shard, const job::ReadSchedule& job);

// Every record but the pages and the counts of checks, in key order, until `visit` gives an error.
[[nodiscard]] Result<void> read_metadata(Database& pages, ShardId shard,
                                         const std::function<Result<void>(const Record&)>& visit,
                                         const OnChecks& on_checks = {});

}  // namespace bloomery::node
