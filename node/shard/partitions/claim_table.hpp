#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/protocol/lease.hpp"

namespace bloomery::node {

// The claims on one partition's keys (R26). When those that have lapsed go is each replica's own affair: an
// answer depends only on the time that it is asked at.
//
// `hashes` has one or two items for each key, and `answers` one slot.
class ClaimTable {
 public:
  using Hashes = std::span<const filter::KeyHash>;

  // A key that nobody holds is granted unless it is `present`. One that this lease holds is granted again,
  // and for no less time than it had.
  void claim(Lease lease, ShardTime now, Hashes hashes, std::span<const filter::Answer> present,
             std::span<ClaimAnswer> answers);

  // Takes the keys that are unsettled: `yes` ended this lease's claim, and `no` changed nothing.
  void release(LeaseId lease, ShardTime now, Hashes hashes, std::span<filter::Answer> answers);

  // Ends the claims on the keys that an add has settled, whoever holds them.
  void end(Hashes hashes, std::span<const filter::Answer> added);

  // From a checkpoint or a parent, whose times are counted from `origin`.
  void insert(std::span<const ClaimedKey> claims, ShardTime origin = {});

  void sweep(ShardTime now);

  // These count and list those that have lapsed too, until they are swept.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool contains(filter::KeyHash hash) const { return slots_[place_of(hash)].lease != 0; }
  [[nodiscard]] std::vector<ClaimedKey> all() const;

  // For a checkpoint: the numbers of the pages that have claims, and one of them. Any change moves them.
  [[nodiscard]] std::vector<std::uint32_t> pages() const;
  [[nodiscard]] std::vector<ClaimedKey> page(std::uint32_t number) const;

  [[nodiscard]] std::uint64_t footprint() const { return sizeof *this + slots_.size() * sizeof(ClaimedKey); }

 private:
  static constexpr std::size_t least_slots = 4;

  [[nodiscard]] static std::size_t slots_for(std::size_t claims);
  [[nodiscard]] std::size_t home_of(filter::KeyHash hash) const;
  [[nodiscard]] std::size_t place_of(filter::KeyHash hash) const;  // or the empty slot where it would be
  [[nodiscard]] std::span<const ClaimedKey> slots_of_page(std::size_t number) const;
  void prefetch(Hashes hashes, std::size_t at) const;
  void resize(std::size_t slots);
  void erase(std::size_t place);

  // Linear probing, in a power of two that is at most three quarters full. An empty slot has the lease 0.
  std::vector<ClaimedKey> slots_ = std::vector<ClaimedKey>(least_slots);
  std::size_t size_ = 0;
  ShardTime soonest_ = ShardTime::max();  // none lapses before it
};

}  // namespace bloomery::node
