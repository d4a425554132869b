#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "node/storage/checkpoint/cold_reads.hpp"

namespace bloomery::node {

// For a server that has no peer to be refilled from: confines a bad page to its filter (R16). That filter
// comes into memory without the page, so that the log can be applied and it can be dropped, and with the
// cause, so that nothing is answered from it. Any thread may call it.
class Quarantine {
 public:
  using Report = std::function<void(const std::string& cause)>;

  // `report` hears of each damaged filter that comes into memory.
  explicit Quarantine(Database& pages, Report report = {}) : pages_(&pages), report_(std::move(report)) {}

  // As node::fetch().
  [[nodiscard]] Result<Fetch> fetch(ShardId shard, const job::FetchCold& job, const IsStub& is_stub = {});

  // Comes before each write to the checkpoints, which may replace a bad page by one that only looks whole.
  [[nodiscard]] Stored<void> save();

  // Why this filter was confined, if that was ever saved.
  [[nodiscard]] Result<std::optional<std::string>> saved_cause(FilterId filter, ShardId shard) const;

 private:
  [[nodiscard]] Result<Fetch> fetch_mended(ShardId shard, const job::FetchCold& job, const IsStub& is_stub);

  Database* pages_;
  Report report_;
  std::mutex mutex_;
  std::map<std::string, std::string> unsaved_;  // causes, by their keys
};

}  // namespace bloomery::node
