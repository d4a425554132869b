#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "node/storage/checkpoint/checkpoint_format.hpp"
#include "node/storage/database.hpp"

namespace bloomery::node {

// Visits every record of `range` that can be read, and tells `lost` of each stretch that cannot.
void scan_past_damage(Snapshot& snapshot, const KeyRange& range, const Snapshot::Visit& visit,
                      std::string& skip_to,
                      const std::function<void(KeyRange, const std::string& cause)>& lost);

struct PageDamage {
  std::string cause;
  bool lost_bits = false;
};

// If a partition's pages cannot all be read, adds the changes after which they can. A bad page becomes zeros,
// unless what was read of it is still of use.
[[nodiscard]] std::optional<PageDamage> mend_pages(Snapshot& pages, ShardId shard, checkpoint::Header header,
                                                   Batch& changes);

// The readable records of a shard's checkpoint, but for its pages. It leaves them with a summary that fits.
class CheckpointEditor {
 public:
  CheckpointEditor(Database& pages, ShardId shard);

  // As they were found.
  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }
  [[nodiscard]] const std::vector<std::string>& lost_names() const { return lost_names_; }

  [[nodiscard]] const std::map<std::string, CatalogEntry>& catalog_entries() const {
    return catalog_entries_;
  }
  [[nodiscard]] const std::map<PartitionId, checkpoint::Header>& headers() const { return headers_; }
  [[nodiscard]] checkpoint::Summary& summary() { return summary_; }

  void put(const CatalogEntry& entry);
  void erase(const std::string& name);
  void put(checkpoint::Header header);     // which forgets the partition's replies
  void retire(checkpoint::Header header);  // likewise, and erases its bits
  void erase(PartitionId id);
  [[nodiscard]] std::optional<PageDamage> mend(PartitionId id);

  // One write, which is not synced.
  [[nodiscard]] Stored<void> commit();

 private:
  void take(std::string_view key, std::string_view value);

  Database* pages_;
  ShardId shard_;
  std::string prefix_;
  std::map<std::string, CatalogEntry> catalog_entries_;
  std::map<PartitionId, checkpoint::Header> headers_;
  checkpoint::Summary summary_;
  std::vector<std::string> damage_;
  std::vector<std::string> lost_names_;
  Batch changes_;
};

}  // namespace bloomery::node
