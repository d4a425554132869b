#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/protocol/ops/add.hpp"

// Checks and adds for many small filters of one shard, in one call and one entry.
namespace bloomery {

// The keys for filters that have only ever had one partition, and one hash for each key.
struct FilterShares {
  struct Share {
    FilterId filter = 0;
    std::uint32_t generation = 0;
    std::uint32_t keys = 0;
    std::uint32_t number = 0;  // within its client's request
  };

  std::vector<Share> shares;                // an add has one at most for each filter
  std::vector<filter::KeyHash> hashes;      // share after share
  std::optional<std::uint64_t> quota_left;  // as a KeyBatch's

  [[nodiscard]] bool valid() const {
    std::uint64_t total = 0;
    for (const Share& share : shares) total += share.keys;
    return total == hashes.size() && total <= limits::request_keys;
  }
  [[nodiscard]] std::uint64_t hash_bytes() const { return hashes.size() * sizeof(filter::KeyHash); }

  // visit(index, first), where `first` is the place of that share's first key.
  template <class Visit>
  void for_each(Visit visit) const {
    std::size_t first = 0;
    for (std::size_t index = 0; index < shares.size(); first += shares[index++].keys) visit(index, first);
  }
  [[nodiscard]] Hashes hashes_of(std::size_t index, std::size_t first) const {
    return std::span{hashes}.subspan(first, shares[index].keys);
  }

  // Likewise, for those whose `partitions` are not null. Their blocks are loaded ahead.
  template <class Visit>
  void for_each_in(const auto& partitions, Visit visit) const {
    // Far more than within one filter, as these lie in small pages, whose addresses are slow to look up.
    constexpr std::size_t keys_ahead = 256;
    std::size_t next = 0;
    std::size_t next_first = 0;
    for_each([&](std::size_t index, std::size_t first) {
      for (; next < shares.size() && next_first < first + keys_ahead; next_first += shares[next++].keys) {
        if (partitions[next] != nullptr) partitions[next]->state->prefetch(hashes_of(next, next_first));
      }
      if (partitions[index] != nullptr) visit(index, first);
    });
  }
};

// What a part of a client's request is known by, whether it goes alone or with others.
[[nodiscard]] inline RequestId id_of_part(const RequestId& whole, std::uint32_t number) {
  return {whole.high, whole.low + number};
}

// The ticket that an add of just this share would have, so that either is a repeat of the other.
[[nodiscard]] inline Ticket ticket_of_share(const Ticket& call, const FilterShares::Share& share,
                                            Hashes hashes) {
  return call.kept ? Ticket{bound_to(id_of_part(call.id, share.number), hashes), call.deadline, true} : call;
}

// Whether it answers for all of the share, and no split concerns it.
bool is_whole_filter(const auto& partition, const FilterShares::Share& share) {
  return partition.generation == share.generation && partition.goal.partitions == 1 &&
         partition.handover() == Handover{} && partition.has_bits() &&
         partition.goal.kind().hashing().width == 1;
}

namespace request {

// The keys of a filter that cannot be read at once are left unsettled, for a Check of their own.
struct CheckMany {
  FilterShares keys;

  using Reply = response::Answers;
  static constexpr Traits traits{leader_only, read_only, idempotent, with_shares, refused_in_loss};
  static constexpr std::string_view name = "check";

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  static void needs(auto& /*need*/) {}

  Outcome serve(auto& leader) const {
    Reply result{std::vector(keys.hashes.size(), filter::Answer::unsettled)};
    const auto partitions = leader.ready_partitions(keys);
    keys.for_each_in(partitions, [&](std::size_t index, std::size_t first) {
      const Hashes hashes = keys.hashes_of(index, first);
      const auto answers = std::span{result.answers}.subspan(first, hashes.size());
      partitions[index]->state->check(hashes, answers);
      leader.shard().partitions().checks().count({keys.shares[index].filter, 0}, *partitions[index], answers);
    });
    return result;
  }
};

// A share that one entry cannot settle becomes an Add at the leader, under the same ticket (R14).
struct AddMany {
  FilterShares keys;

  using Reply = response::ManyAnswers;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_shares, refused_in_loss};
  static constexpr std::string_view name = "add";

  [[nodiscard]] bool valid() const { return keys.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return keys.hash_bytes(); }
  static void needs(auto& /*need*/) {}

  Outcome serve(auto& leader) const {
    if (leader.ticket().deadline <= leader.now()) return response::Expired{};
    return leader.propose_shares();
  }
};

}  // namespace request

namespace command {

// Each filter takes its share or leaves it unsettled, whatever the others do. One that is being rebuilt
// leaves it, since only the reply to an Add names the rebuild (R25).
struct AddMany {
  Ticket ticket;
  std::shared_ptr<const FilterShares> keys;

  [[nodiscard]] bool valid() const { return keys->valid(); }

  void needs(auto& need) const {
    keys->for_each([&](std::size_t index, std::size_t first) {
      const FilterShares::Share& share = keys->shares[index];
      const Hashes hashes = keys->hashes_of(index, first);
      need.filter(share.filter, Use::bits);
      need.earlier_reply(ticket_of_share(ticket, share, hashes), hashes, {share.filter, 0});
    });
  }

  Response apply(auto& shard) const {
    if (ticket.deadline <= shard.time()) return response::Expired{};
    auto& table = shard.partitions();
    std::vector<decltype(table.find(PartitionId{}))> takers;
    takers.reserve(keys->shares.size());
    for (const FilterShares::Share& share : keys->shares) {
      auto* held = table.find(PartitionId{share.filter, 0});
      takers.push_back(held != nullptr && is_whole_filter(*held, share) && held->rebuild() == 0 ? held
                                                                                                : nullptr);
    }
    response::Answers result{std::vector(keys->hashes.size(), filter::Answer::unsettled)};
    keys->for_each_in(takers, [&](std::size_t index, std::size_t first) {
      const FilterShares::Share& share = keys->shares[index];
      const Hashes hashes = keys->hashes_of(index, first);
      auto attempt = table.replies().attempt(ticket_of_share(ticket, share, hashes), hashes, shard.time(),
                                             shard.version());
      attempt.partition = {share.filter, 0};
      table.alter(attempt.partition, shard.applied().index, [&](auto& partition) {
        partition.add(attempt, hashes, std::span{result.answers}.subspan(first, hashes.size()));
        note_add(partition, shard);
      });
    });
    return result;
  }
};

}  // namespace command
}  // namespace bloomery
