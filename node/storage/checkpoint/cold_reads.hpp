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
#include "node/storage/database.hpp"

// Reads single subjects from a shard's checkpoint. Each checks what it gives, and its error says what is
// damaged (R16).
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

// For the first of a job's subjects, in their order.
struct Fetch {
  std::vector<std::variant<StoredName, StoredFilter, LargeFilter, StoredReply>> found;
  std::map<FilterId, std::string> damaged;  // those of them that lack a page, and why
};

// A partition for which `doomed` holds comes as a stand-in, which takes no room.
[[nodiscard]] Result<Fetch> fetch(Database& pages, ShardId shard, const job::ReadSubjects& job,
                                  const std::function<bool(PartitionId)>& doomed = {});

[[nodiscard]] Result<StoredPage> browse(Database& pages, ShardId shard, const job::ReadCatalog& job);
[[nodiscard]] Result<Schedule> survey(Database& pages, ShardId shard, const job::ReadSchedule& job);

// Every record but the pages, in key order, until `visit` gives an error.
[[nodiscard]] Result<void> read_outline(Database& pages, ShardId shard,
                                        const std::function<Result<void>(const Record&)>& visit);

}  // namespace bloomery::node
