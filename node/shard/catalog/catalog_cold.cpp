// How listings leave memory, come back, and are listed meanwhile.
#include <xxhash.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"
#include "node/shard/catalog/catalog.hpp"

namespace bloomery::node {

namespace {

std::uint64_t digest_of_encoded(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

std::uint64_t digest_of(const CatalogEntry& listing) { return digest_of_encoded(codec::encode(listing)); }

std::uint64_t Catalog::digest() const {
  std::uint64_t digest = cold_.digest;
  for (const CatalogTable::Row& row : listings_.by_name()) digest += digest_of_encoded(row.encoded());
  return digest;
}

bool Catalog::knows(const std::string& name) const {
  return cold_.listings == 0 || unused_.contains(name) || erased_.contains(name) ||
         listings_.find(name) != nullptr;
}

bool Catalog::touch(const std::string& name) {
  if (const auto unused = unused_.find(name); unused != unused_.end()) {
    unused->second = now_;
    return true;
  }
  if (const CatalogTable::Row* row = listings_.find(name)) {
    row->used_at = now_;
    return true;
  }
  return cold_.listings == 0 || erased_.contains(name);
}

void Catalog::on_tick(Instant now) {
  now_ = now;
  std::erase_if(unused_, [now](const auto& name) { return now - name.second > absence_memory; });
}

void Catalog::on_saved() {
  std::erase_if(erased_, [this](const std::string& name) { return !newly_erased_.contains(name); });
}

void Catalog::admit(const std::string& name, const std::optional<CatalogEntry>& stored) {
  INVARIANT(!knows(name));
  if (!stored) {
    unused_[name] = now_;
    return;
  }
  cold_.listings -= 1;
  cold_.digest -= digest_of(*stored);
  index(listings_.insert(*stored), *stored);
}

CatalogEntry Catalog::evict(const std::string& name) {
  const CatalogTable::Row* row = listings_.find(name);
  INVARIANT(row != nullptr && !row->changed && !unfinished_.contains(name));
  CatalogEntry listing = row->listing();
  cold_.listings += 1;
  cold_.digest += digest_of_encoded(row->encoded());
  remove(*row);
  return listing;
}

void Catalog::sample(std::size_t count, std::vector<Resident>& sample) {
  const CatalogTable::ByRank& rows = listings_.by_rank();
  auto next = rows.lower_bound(sampled_rank_);
  for (count = std::min(count, rows.size()); count > 0; --count, ++next) {
    if (next == rows.end()) next = rows.begin();
    const std::string name{next->name()};
    sampled_rank_ = next->rank() + 1;
    if (!unfinished_.contains(name)) sample.push_back({name, next->used_at, next->bytes(), next->changed});
  }
}

std::optional<Catalog> Catalog::cold_part(const StoredPage& stored, std::uint32_t limit) const {
  CatalogTable cold;
  std::size_t visible = 0;
  for (const CatalogEntry& listing : stored.listings) {
    if (const std::string& name = listing.descriptor.name; knows(name)) {
      visible += find(name) ? 1 : 0;
    } else {
      visible += 1;
      cold.insert(listing);
    }
  }
  if (stored.more && visible < limit) return std::nullopt;
  return Catalog{std::move(cold), {}};
}

Response Catalog::list(const request::List& page, const StoredPage& stored) const {
  const std::optional<Catalog> cold = cold_part(stored, page.limit);
  if (!cold) return response::Busy{};
  response::Filters all;
  std::ranges::merge(list(page), cold->list(page), std::back_inserter(all.descriptors), {}, &Descriptor::name,
                     &Descriptor::name);
  if (all.descriptors.size() > page.limit) all.descriptors.resize(page.limit);
  return all;
}

Response Catalog::scan(const request::Scan& scan, const StoredPage& stored) const {
  const std::optional<Catalog> cold = cold_part(stored, scan.limit);
  if (!cold) return response::Busy{};
  const auto rank = [](const std::string& name) { return scan_rank(name); };
  const response::Names resident = this->scan(scan);
  response::Names all{.filters = resident.filters};
  std::ranges::merge(resident.names, cold->scan(scan).names, std::back_inserter(all.names), {}, rank, rank);
  if (all.names.size() > scan.limit) {
    all.names.erase(std::ranges::upper_bound(all.names, rank(all.names[scan.limit - 1]), {}, rank),
                    all.names.end());
  }
  return all;
}

}  // namespace bloomery::node
