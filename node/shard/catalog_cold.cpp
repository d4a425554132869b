// How listings leave memory, come back, and are listed meanwhile.
#include <xxhash.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/base/codec.hpp"
#include "common/base/invariant.hpp"
#include "node/shard/catalog.hpp"

namespace bloomery::node {

std::uint64_t digest_of(const Listing& listing) {
  const std::string bytes = codec::encode(listing);
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::uint64_t Catalog::digest() const {
  std::uint64_t digest = cold_.digest;
  for (const auto& [name, listing] : listings_) digest += digest_of(listing);
  return digest;
}

bool Catalog::knows(const std::string& name) const {
  return cold_.listings == 0 || listings_.contains(name) || erased_.contains(name) || unused_.contains(name);
}

bool Catalog::touch(const std::string& name) {
  if (const auto ranked = by_rank_.find({scan_rank(name), name}); ranked != by_rank_.end()) {
    ranked->second = now_;
  } else if (const auto unused = unused_.find(name); unused != unused_.end()) {
    unused->second = now_;
  }
  return knows(name);
}

void Catalog::on_tick(Instant now) {
  now_ = now;
  std::erase_if(unused_, [now](const auto& name) { return now - name.second > absence_memory; });
}

void Catalog::on_saved() {
  std::erase_if(erased_, [this](const std::string& name) { return !changed_.contains(name); });
}

void Catalog::admit(const std::string& name, std::optional<Listing> stored) {
  INVARIANT(!knows(name));
  if (!stored) {
    unused_[name] = now_;
    return;
  }
  cold_.listings -= 1;
  cold_.digest -= digest_of(*stored);
  index(*listings_.emplace(name, *std::move(stored)).first);
}

Listing Catalog::evict(const std::string& name) {
  const auto named = listings_.find(name);
  INVARIANT(named != listings_.end() && !named->second.intent && !changed_.contains(name));
  cold_.listings += 1;
  cold_.digest += digest_of(named->second);
  unindex(*named);
  return std::move(listings_.extract(named).mapped());
}

void Catalog::sample(std::size_t count, std::vector<Resident>& sample) {
  auto next = by_rank_.lower_bound({sampled_rank_, {}});
  for (count = std::min(count, by_rank_.size()); count > 0; --count, ++next) {
    if (next == by_rank_.end()) next = by_rank_.begin();
    const std::string name{next->first.second};
    sampled_rank_ = next->first.first + 1;
    if (!unfinished_.contains(name))
      sample.push_back({name, next->second, listing_bytes, changed_.contains(name)});
  }
}

std::optional<Catalog> Catalog::cold_part(StoredPage stored, std::uint32_t limit) const {
  Listings cold;
  std::size_t visible = 0;
  for (Listing& listing : stored.listings) {
    std::string name = listing.descriptor.name;
    if (knows(name)) {
      visible += find(name) != nullptr ? 1 : 0;
    } else {
      visible += 1;
      cold.emplace_hint(cold.end(), std::move(name), std::move(listing));
    }
  }
  if (stored.more && visible < limit) return std::nullopt;
  return Catalog{std::move(cold), {}};
}

Response Catalog::list(const request::List& page, StoredPage stored) const {
  const std::optional<Catalog> cold = cold_part(std::move(stored), page.limit);
  if (!cold) return response::Busy{};
  response::Filters all;
  std::ranges::merge(list(page), cold->list(page), std::back_inserter(all.descriptors), {}, &Descriptor::name,
                     &Descriptor::name);
  if (all.descriptors.size() > page.limit) all.descriptors.resize(page.limit);
  return all;
}

Response Catalog::scan(const request::Scan& scan, StoredPage stored) const {
  const std::optional<Catalog> cold = cold_part(std::move(stored), scan.limit);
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
