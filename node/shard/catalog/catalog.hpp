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
#include "node/shard/replies/reply_memory.hpp"

namespace bloomery::node {

[[nodiscard]] std::uint64_t digest_of(const CatalogEntry& listing);

struct ColdEntries {
  std::uint64_t listings = 0;
  std::uint64_t digest = 0;  // the sum of theirs
};

// The listings in a checkpoint that a list or a scan meets first.
struct StoredPage {
  std::vector<CatalogEntry> listings;
  bool more = false;
};

// The filters whose home is this shard. To ask about a name that it does not know() is a bug, and stops the
// process. A name with an intent is never cold.
class Catalog {
 public:
  Catalog() = default;
  Catalog(CatalogTable listings, ReplyMemory replies, ColdEntries cold = {});
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  // Empty unless the filter is visible.
  [[nodiscard]] std::optional<Descriptor> find(const std::string& name) const;

  // Of a name that is in use, visible or not.
  [[nodiscard]] CatalogEntry listing(const std::string& name) const;

  // Of the names in memory, but the count is of all.
  [[nodiscard]] std::vector<Descriptor> list(const request::List& page) const;
  [[nodiscard]] response::Names scan(const request::Scan& scan) const;

  // Of all names, given a page that was read with overread() added to the limit. Busy if that was too few.
  [[nodiscard]] Response list(const request::List& page, const StoredPage& stored) const;
  [[nodiscard]] Response scan(const request::Scan& scan, const StoredPage& stored) const;
  [[nodiscard]] std::uint32_t overread() const {
    return static_cast<std::uint32_t>(erased_.size() + unfinished_.size());
  }

  // The filter with the time that it has left at `now`, which another shard can go on from.
  [[nodiscard]] Response look_up(const std::string& name, ShardTime now) const;

  // The names in memory that are not locked and will expire, soonest first.
  using Expiries = std::set<std::pair<ShardTime, std::string_view>>;
  [[nodiscard]] const Expiries& expiries() const { return expiries_; }
  [[nodiscard]] bool has_expired(const std::string& name, ShardTime now) const;

  // Whether the filter that find() gives may be sealed. Whoever looks the name up must wait.
  [[nodiscard]] bool in_flux(const std::string& name) const;
  [[nodiscard]] Response import_status(const std::string& name, FilterId filter) const;

  // What a command would answer at `now`, if it would change no listing.
  [[nodiscard]] std::optional<Response> precheck(const command::Create& create, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const command::Drop& drop, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const command::BeginImport& begin, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const command::EndImport& end, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const command::Replace& replace, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const command::SetExpiry& set, ShardTime now) const;
  [[nodiscard]] std::optional<Response> precheck(const request::ClaimName& claim) const;

  // For those that precheck() let through. Each answers Busy if it leaves an intent. A filter that is `local`
  // lies wholly in this shard, and needs none.
  Response create(const command::Create& create, LogIndex index, ShardTime now);
  Response drop(const std::string& name, const Ticket& ticket, LogIndex index, bool local);
  Response begin_import(const command::BeginImport& begin, LogIndex index);
  Response end_import(const command::EndImport& end, LogIndex index);
  Response replace(const command::Replace& replace, const Claimant& claimant, ShardTime now);
  Response set_expiry(const request::SetExpiry& set, ShardTime now);
  Response claim(const request::ClaimName& claim, LogIndex index);

  Response release(const request::ReleaseName& release);
  void conclude(const command::Conclude& outcome, LogIndex index);
  void mark_lost(const request::MarkLost& mark);

  void remember(const Ticket& ticket, const Response& response);
  void sweep(ShardTime now) { replies_.sweep(now); }

  [[nodiscard]] const CatalogTable& listings() const { return listings_; }  // those in memory
  [[nodiscard]] std::uint64_t size() const { return listings_.size() + cold_.listings; }
  [[nodiscard]] bool all_resident() const { return cold_.listings == 0; }
  [[nodiscard]] std::uint64_t digest() const;
  [[nodiscard]] const std::set<std::string>& unfinished() const { return unfinished_; }
  [[nodiscard]] const ReplyMemory& replies() const { return replies_; }
  [[nodiscard]] std::uint64_t bytes() const;

  // The names that were listed, changed or erased since this was last called.
  [[nodiscard]] std::set<std::string> take_changed();

  // For names, what ShardState's functions of the same names are for all subjects.
  [[nodiscard]] bool knows(const std::string& name) const;
  [[nodiscard]] bool touch(const std::string& name);
  void on_tick(Instant now);
  void on_saved();
  void admit(const std::string& name, const std::optional<CatalogEntry>& stored);
  [[nodiscard]] CatalogEntry evict(const std::string& name);
  void sample(std::size_t count, std::vector<Resident>& sample);

  // Set aside for a new listing. One with a short name then takes 160.
  static constexpr std::uint64_t catalog_entry_bytes = 512;

 private:
  // The reply to a repeat, or the refusal of a write that is late.
  [[nodiscard]] std::optional<Response> recall(const Ticket& ticket, ShardTime now) const;

  // The same, or what a write gets while the name is locked.
  [[nodiscard]] std::optional<Response> precheck(const Ticket& ticket, const std::string& name,
                                                 ShardTime now) const;
  [[nodiscard]] std::optional<CatalogEntry> catalog_entry_of(const std::string& name) const;
  [[nodiscard]] std::optional<Catalog> cold_part(const StoredPage& stored, std::uint32_t limit) const;
  [[nodiscard]] std::optional<Intent> intent_of(const std::string& name) const;
  void give_up(const std::string& name, const Intent& intent);
  void put(const CatalogEntry& listing);
  void erase(const std::string& name);
  void index(const CatalogTable::Row& row, const CatalogEntry& listing);
  void remove(const CatalogTable::Row& row);

  CatalogTable listings_;
  ReplyMemory replies_;
  std::set<std::string> unfinished_;
  bool any_changed_ = false;  // of the rows
  std::set<std::string> newly_erased_;

  ColdEntries cold_;
  std::set<std::string> erased_;           // which the checkpoint may still list
  std::map<std::string, Instant> unused_;  // which it was found not to list, and when each was last touched
  Instant now_;
  std::uint64_t sampled_rank_ = 0;

  Expiries expiries_;  // the names lie in `listings_`
};

}  // namespace bloomery::node
