#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "node/shard/catalog/catalog_table.hpp"
#include "node/shard/cold.hpp"
#include "node/shard/memory/memory_budget.hpp"

namespace bloomery::node {

[[nodiscard]] std::uint64_t digest_of(const CatalogEntry& entry);

struct ColdEntries {
  std::uint64_t count = 0;
  std::uint64_t digest = 0;  // the sum of theirs
};

// The names whose home is this shard. To ask about one that it does not know() is a bug, and stops the
// process. A name with an intent is never cold.
class Catalog {
 public:
  explicit Catalog(MemoryBudget& budget, CatalogTable resident = {}, ColdEntries cold = {});

  [[nodiscard]] std::optional<CatalogEntry> entry(const std::string& name) const;
  [[nodiscard]] std::optional<Descriptor> find(const std::string& name) const;  // the visible filter
  [[nodiscard]] std::optional<Intent> intent(const std::string& name) const;

  void put(const CatalogEntry& entry);
  void erase(const std::string& name);

  // The names in memory that will expire, soonest first, and those that have an intent.
  using Expiries = std::set<std::pair<ShardTime, std::string_view>>;
  [[nodiscard]] const Expiries& expiries() const { return expiries_; }
  [[nodiscard]] const std::set<std::string>& unfinished() const { return unfinished_; }

  [[nodiscard]] const CatalogTable& resident() const { return resident_; }
  [[nodiscard]] std::uint64_t bytes() const { return charge_.bytes(); }
  [[nodiscard]] bool all_resident() const { return cold_.count == 0; }
  [[nodiscard]] std::uint64_t size() const { return resident_.size() + cold_.count; }
  [[nodiscard]] std::uint64_t digest() const;

  // For names, what PartitionTable's functions of the same names are for filters.
  [[nodiscard]] bool knows(const std::string& name) const;
  [[nodiscard]] bool touch(const std::string& name);
  void on_tick(Instant now);
  void admit(const std::string& name, const std::optional<CatalogEntry>& stored, Schedule& schedule);
  void evict(const std::string& name, Schedule& schedule);
  [[nodiscard]] std::vector<EvictionCandidate> sample(std::size_t count);

  // The names that were put or erased since this was last called.
  [[nodiscard]] std::set<std::string> take_changes();
  void on_saved();

  // The erased names that the checkpoint may still hold.
  [[nodiscard]] const std::set<std::string>& tombstones() const { return tombstones_; }

  // Set aside for a new entry. One with a short name then takes 160.
  static constexpr std::uint64_t entry_bytes = 512;

 private:
  void index(const CatalogTable::Row& row, const CatalogEntry& entry);
  void remove(const CatalogTable::Row& row);
  void recharge();

  CatalogTable resident_;
  Expiries expiries_;  // the names lie in `resident_`
  std::set<std::string> unfinished_;
  MemoryBudget::Charge charge_;

  bool any_changed_ = false;  // of the rows
  std::set<std::string> newly_erased_;

  ColdEntries cold_;
  std::set<std::string> tombstones_;
  std::map<std::string, Instant> absent_;  // from the checkpoint, and when each was last touched
  Instant now_;
  std::uint64_t next_sampled_rank_ = 0;
};

}  // namespace bloomery::node
