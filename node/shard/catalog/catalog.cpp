#include "node/shard/catalog/catalog.hpp"

#include <xxhash.h>

#include <algorithm>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint64_t expiry_bytes = 64;  // of its node in the set

std::uint64_t digest_of_encoded(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

std::uint64_t digest_of(const CatalogEntry& entry) { return digest_of_encoded(codec::encode(entry)); }

Catalog::Catalog(MemoryBudget& budget, CatalogTable resident, ColdEntries cold)
    : resident_(std::move(resident)), charge_(budget), cold_(cold) {
  for (const CatalogTable::Row& row : resident_.by_name()) index(row, row.entry());
}

std::optional<CatalogEntry> Catalog::entry(const std::string& name) const {
  if (const CatalogTable::Row* row = resident_.find(name)) return row->entry();
  INVARIANT(knows(name));
  return std::nullopt;
}

std::optional<Descriptor> Catalog::find(const std::string& name) const {
  const std::optional<CatalogEntry> found = entry(name);
  const Descriptor* filter = found ? found->visible() : nullptr;
  return filter != nullptr ? std::optional{*filter} : std::nullopt;
}

std::optional<Intent> Catalog::intent(const std::string& name) const {
  return entry(name).value_or(CatalogEntry{}).intent;
}

void Catalog::put(const CatalogEntry& entry) {
  const std::string& name = entry.descriptor.name;
  INVARIANT(knows(name));
  newly_erased_.erase(name);
  tombstones_.erase(name);
  absent_.erase(name);
  if (const CatalogTable::Row* earlier = resident_.find(name)) remove(*earlier);
  const CatalogTable::Row& row = resident_.insert(entry);
  row.changed = any_changed_ = true;
  index(row, entry);
}

void Catalog::erase(const std::string& name) {
  newly_erased_.insert(name);
  tombstones_.insert(name);
  remove(*resident_.find(name));
}

void Catalog::index(const CatalogTable::Row& row, const CatalogEntry& entry) {
  row.used_at = now_;
  if (entry.intent) unfinished_.emplace(row.name());
  if (const auto due = entry.expires()) expiries_.emplace(*due, row.name());
  recharge();
}

void Catalog::remove(const CatalogTable::Row& row) {
  const CatalogEntry entry = row.entry();
  unfinished_.erase(entry.descriptor.name);
  if (const auto due = entry.expires()) expiries_.erase({*due, row.name()});
  resident_.erase(row);
  recharge();
}

void Catalog::recharge() { charge_.set(resident_.bytes() + expiries_.size() * expiry_bytes); }

std::uint64_t Catalog::digest() const {
  std::uint64_t digest = cold_.digest;
  for (const CatalogTable::Row& row : resident_.by_name()) digest += digest_of_encoded(row.encoded());
  return digest;
}

bool Catalog::knows(const std::string& name) const {
  return all_resident() || absent_.contains(name) || tombstones_.contains(name) ||
         resident_.find(name) != nullptr;
}

bool Catalog::touch(const std::string& name) {
  if (const CatalogTable::Row* row = resident_.find(name)) {
    row->used_at = now_;
    return true;
  }
  if (const auto absent = absent_.find(name); absent != absent_.end()) absent->second = now_;
  return knows(name);
}

void Catalog::on_tick(Instant now) {
  now_ = now;
  std::erase_if(absent_, [now](const auto& name) { return now - name.second > absence_memory; });
}

void Catalog::admit(const std::string& name, const std::optional<CatalogEntry>& stored, Schedule& schedule) {
  INVARIANT(!knows(name));
  if (!stored) {
    absent_[name] = now_;
    return;
  }
  cold_.count -= 1;
  cold_.digest -= digest_of(*stored);
  if (const auto due = stored->expires()) schedule.erase({*due, name});
  index(resident_.insert(*stored), *stored);
}

void Catalog::evict(const std::string& name, Schedule& schedule) {
  const CatalogTable::Row* row = resident_.find(name);
  INVARIANT(row != nullptr && !row->changed && !unfinished_.contains(name));
  cold_.count += 1;
  cold_.digest += digest_of_encoded(row->encoded());
  if (const auto due = row->entry().expires()) schedule.add({*due, name});
  remove(*row);
}

std::vector<EvictionCandidate> Catalog::sample(std::size_t count) {
  std::vector<EvictionCandidate> sample;
  const CatalogTable::ByRank& rows = resident_.by_rank();
  auto next = rows.lower_bound(next_sampled_rank_);
  for (count = std::min(count, rows.size()); count > 0; --count, ++next) {
    if (next == rows.end()) next = rows.begin();
    const std::string name{next->name()};
    next_sampled_rank_ = next->rank() + 1;
    if (!unfinished_.contains(name)) sample.push_back({name, next->used_at, next->bytes(), next->changed});
  }
  return sample;
}

std::set<std::string> Catalog::take_changes() {
  std::set<std::string> names = std::exchange(newly_erased_, {});
  if (!std::exchange(any_changed_, false)) return names;
  for (const CatalogTable::Row& row : resident_.by_name()) {
    if (std::exchange(row.changed, false)) names.emplace(row.name());
  }
  return names;
}

void Catalog::on_saved() {
  std::erase_if(tombstones_, [this](const std::string& name) { return !newly_erased_.contains(name); });
}

}  // namespace bloomery::node
