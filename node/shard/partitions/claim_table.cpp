#include "node/shard/partitions/claim_table.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

namespace bloomery::node {
namespace {

constexpr std::size_t slots_per_page = 2048;
constexpr std::size_t prefetched_hashes = 8;
constexpr std::size_t cached_slots = 8192;  // a table of so many stays near the processor

// Stands for a claim's end while its batch is under way, so that a repeat in the batch can tell.
constexpr ShardTime granted_in_this_batch = ShardTime::max();

bool is_taken(const ClaimedKey& slot) { return slot.lease != 0; }
bool lasts(const ClaimedKey& slot, ShardTime now) { return is_taken(slot) && slot.until > now; }

std::vector<ClaimedKey> claims_in(std::span<const ClaimedKey> slots, std::size_t at_most) {
  std::vector<ClaimedKey> claims;
  claims.reserve(at_most);
  std::ranges::copy_if(slots, std::back_inserter(claims), is_taken);
  return claims;
}

std::size_t hashes_per_key(ClaimTable::Hashes hashes, std::size_t keys) {
  return keys == 0 ? 1 : hashes.size() / keys;
}

}  // namespace

std::size_t ClaimTable::slots_for(std::size_t claims) {
  return std::bit_ceil(std::max(least_slots, (claims * 4 + 2) / 3));
}

// A partition's hashes may share their top bits or their low ones. And each size has an order of its own,
// since claims that came in the order of a larger table would pile up in a smaller one.
std::size_t ClaimTable::home_of(filter::KeyHash hash) const {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15U;
  const std::uint64_t mixed = (hash + slots_.size()) * golden;
  return ((mixed ^ (mixed >> 32U)) * golden) >> (std::countl_zero(slots_.size()) + 1);
}

std::size_t ClaimTable::place_of(filter::KeyHash hash) const {
  std::size_t place = home_of(hash);
  while (is_taken(slots_[place]) && slots_[place].hash != hash) place = (place + 1) & (slots_.size() - 1);
  return place;
}

void ClaimTable::prefetch(Hashes hashes, std::size_t at) const {
  if (slots_.size() > cached_slots && at + prefetched_hashes < hashes.size())
    __builtin_prefetch(&slots_[home_of(hashes[at + prefetched_hashes])]);
}

void ClaimTable::resize(std::size_t slots) {
  for (const ClaimedKey& claim : std::exchange(slots_, std::vector<ClaimedKey>(slots))) {
    if (is_taken(claim)) slots_[place_of(claim.hash)] = claim;
  }
}

// Moves up those that the gap would cut off from their homes.
void ClaimTable::erase(std::size_t place) {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t next = (place + 1) & mask; is_taken(slots_[next]); next = (next + 1) & mask) {
    if (((next - home_of(slots_[next].hash)) & mask) >= ((next - place) & mask))
      slots_[std::exchange(place, next)] = slots_[next];
  }
  slots_[place] = {};
  --size_;
}

void ClaimTable::claim(Lease lease, ShardTime now, Hashes hashes, std::span<const filter::Answer> present,
                       std::span<ClaimAnswer> answers) {
  const std::size_t width = hashes_per_key(hashes, answers.size());
  const ShardTime until = now + lease.length;
  struct Grant {
    filter::KeyHash hash;
    ClaimedKey* slot;
    ShardTime until;
  };
  std::vector<Grant> granted;
  granted.reserve(answers.size());
  for (std::size_t key = 0; key < answers.size(); ++key) {
    prefetch(hashes, key * width);
    const filter::KeyHash hash = hashes[key * width];
    ClaimedKey* slot = &slots_[place_of(hash)];
    if (lasts(*slot, now) && (slot->lease != lease.id || slot->until == granted_in_this_batch)) {
      answers[key] = ClaimAnswer::held;
      continue;
    }
    if (!lasts(*slot, now) && present[key] == filter::Answer::yes) {
      answers[key] = ClaimAnswer::seen;
      continue;
    }
    if (!is_taken(*slot) && ++size_ * 4 > slots_.size() * 3) {
      const auto may_follow = std::ranges::count(present.subspan(key + 1), filter::Answer::no);
      resize(slots_for(size_ + static_cast<std::size_t>(may_follow)));
      slot = &slots_[place_of(hash)];
      for (Grant& moved : granted) moved.slot = &slots_[place_of(moved.hash)];
    }
    answers[key] = ClaimAnswer::granted;
    granted.push_back({hash, slot, std::max(slot->until, until)});
    *slot = {hash, lease.id, granted_in_this_batch};
  }
  for (const Grant& grant : granted) grant.slot->until = grant.until;
  if (!granted.empty()) soonest_ = std::min(soonest_, until);
}

void ClaimTable::release(LeaseId lease, ShardTime now, Hashes hashes, std::span<filter::Answer> answers) {
  const std::size_t width = hashes_per_key(hashes, answers.size());
  for (std::size_t key = 0; key < answers.size(); ++key) {
    if (answers[key] != filter::Answer::unsettled) continue;
    prefetch(hashes, key * width);
    const std::size_t place = place_of(hashes[key * width]);
    const bool its_own = lasts(slots_[place], now) && slots_[place].lease == lease;
    if (its_own) erase(place);
    answers[key] = its_own ? filter::Answer::yes : filter::Answer::no;
  }
}

void ClaimTable::end(Hashes hashes, std::span<const filter::Answer> added) {
  const std::size_t width = hashes_per_key(hashes, added.size());
  for (std::size_t key = 0; key < added.size() && size_ > 0; ++key) {
    prefetch(hashes, key * width);
    const std::size_t place = place_of(hashes[key * width]);
    if (is_taken(slots_[place]) && added[key] != filter::Answer::unsettled) erase(place);
  }
}

void ClaimTable::insert(std::span<const ClaimedKey> claims, ShardTime origin) {
  if (const std::size_t slots = slots_for(size_ + claims.size()); slots > slots_.size()) resize(slots);
  for (const ClaimedKey& claim : claims) {
    ClaimedKey& slot = slots_[place_of(claim.hash)];
    if (!is_taken(slot)) ++size_;
    slot = {claim.hash, claim.lease, origin + claim.until};
    soonest_ = std::min(soonest_, slot.until);
  }
}

void ClaimTable::sweep(ShardTime now) {
  if (soonest_ <= now) {
    soonest_ = ShardTime::max();
    for (std::size_t place = 0; place < slots_.size(); ++place) {
      while (is_taken(slots_[place]) && slots_[place].until <= now) erase(place);
      if (is_taken(slots_[place])) soonest_ = std::min(soonest_, slots_[place].until);
    }
  }
  if (slots_for(size_) < slots_.size() / 2) resize(slots_for(size_));
}

std::vector<ClaimedKey> ClaimTable::all() const { return claims_in(slots_, size_); }

std::span<const ClaimedKey> ClaimTable::slots_of_page(std::size_t number) const {
  return std::span{slots_}.subspan(number * slots_per_page, std::min(slots_per_page, slots_.size()));
}

std::vector<std::uint32_t> ClaimTable::pages() const {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number * slots_per_page < slots_.size(); ++number) {
    if (std::ranges::any_of(slots_of_page(number), is_taken)) numbers.push_back(number);
  }
  return numbers;
}

std::vector<ClaimedKey> ClaimTable::page(std::uint32_t number) const {
  return claims_in(slots_of_page(number), std::min(size_, slots_per_page));
}

}  // namespace bloomery::node
