#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "common/protocol/ops/merge.hpp"

// The requests of pieces.hpp and merge.hpp for many partitions at once, so that small ones share a call, an
// entry and a sync. Each piece fares as it would alone. They need version 2.
namespace bloomery {

// Of one filter, and one for each partition, in ascending order.
struct PieceBatch {
  std::vector<request::LoadPiece> loads;

  [[nodiscard]] bool valid() const {
    const auto fits = [this](const request::LoadPiece& load) {
      const FilterRef& filter = loads.front().filter;
      return load.valid() && load.filter.id == filter.id && load.filter.generation == filter.generation;
    };
    return !loads.empty() && std::ranges::all_of(loads, fits) &&
           std::ranges::adjacent_find(loads, std::greater_equal{}, &request::LoadPiece::target) ==
               loads.end();
  }
  void needs(auto& need) const { loads.front().needs(need); }

  [[nodiscard]] std::uint64_t weight() const {
    std::uint64_t bytes = 0;
    for (const request::LoadPiece& load : loads) bytes += load.weight();
    return bytes;
  }

  // With the memory for those pieces that a partition can take.
  Outcome propose(auto& leader, auto command) const {
    std::uint64_t all = 0;
    std::optional<std::pair<std::uint64_t, PartitionId>> most;
    for (const request::LoadPiece& load : loads) {
      const std::optional<std::uint64_t> bytes = load.bytes_to_load(leader.shard());
      if (!bytes) continue;
      all += *bytes;
      if (!most || *bytes > most->first) most = {*bytes, load.target()};
    }
    if (!most) return leader.propose(std::move(command));
    return leader.propose(std::move(command), all, most->second, most->first);
  }
};

// What a partition knows a piece by, if a client may repeat its merge.
struct PieceIdentity {
  RequestId id;

  // Where pieces can be cut anywhere: the hashes that it stands for. All of the merge's then have one id.
  std::optional<filter::HashRange> range;
};

namespace command {

struct MergePieces {
  Ticket ticket;
  PieceBatch batch;
  std::vector<PieceIdentity> identities;  // of each piece, or none

  [[nodiscard]] Ticket ticket_of(std::size_t at) const {
    return identities.empty() ? ticket : Ticket{identities[at].id, ticket.deadline, true};
  }

  [[nodiscard]] bool valid() const {
    return batch.valid() && (identities.empty() || identities.size() == batch.loads.size());
  }
  void needs(auto& need) const {
    batch.needs(need);
    for (std::size_t at = 0; at < batch.loads.size(); ++at)
      need.earlier_reply(ticket_of(at), {}, batch.loads[at].target());
  }

  // A checkpoint may be ahead for some partitions, so no piece's fate may depend on another's (R15).
  Response apply(auto& shard) const {
    response::PieceFates all;
    std::optional<Response> failure;
    for (std::size_t at = 0; at < batch.loads.size(); ++at) {
      Response one = MergePiece{ticket_of(at), batch.loads[at]}.apply(
          shard, identities.empty() ? std::nullopt : identities[at].range);
      const auto* known = std::get_if<response::PieceFates>(&one);
      const bool found = known != nullptr || std::holds_alternative<response::Success>(one);
      all.fates.push_back(known != nullptr ? known->fates.front() : response::PieceFate{found});
      if (!found && !failure && !std::holds_alternative<response::NoPartition>(one)) failure = std::move(one);
    }
    return std::move(failure).value_or(std::move(all));
  }
};

}  // namespace command

namespace request {

// Cuts for the first few of `starts`, at least one. It stops before a partition that is not here.
struct ReadPieces {
  struct Start {
    std::uint32_t partition = 0;
    filter::PageId from;
  };

  FilterRef filter;
  std::vector<Start> starts;
  std::uint32_t max_pages = 0;  // of each piece; it stops once it has read twice as much

  using Reply = response::Cuts;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return !starts.empty(); }
  void needs(auto& need) const { need.filter(filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    // Pages with no key are left out, but it takes time to look at them.
    constexpr std::uint64_t least_share = 8;
    const std::uint64_t enough = 2 * std::clamp(max_pages, 1U, filter::max_piece_pages) * filter::page_bytes;
    Reply read;
    std::uint64_t bytes = 0;
    for (const auto& [partition, from] : starts) {
      Outcome one = ReadPiece{filter, partition, from, max_pages}.serve(leader);
      auto* cut = one ? std::get_if<filter::Cut>(&*one) : nullptr;
      if (cut == nullptr && read.cuts.empty()) return one;
      if (cut == nullptr) break;
      const std::uint64_t held = leader.shard().partitions().find(filter, partition)->state->bytes();
      bytes += std::max(weight_of(cut->piece), held / least_share);
      read.cuts.push_back(std::move(*cut));
      if (bytes >= enough || read.cuts.back().next) break;
    }
    return read;
  }
};

struct LoadPieces {
  PieceBatch batch;

  using Reply = response::Success;
  static constexpr Traits traits = LoadPiece::traits;

  [[nodiscard]] bool valid() const { return batch.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return batch.weight(); }
  void needs(auto& need) const { batch.needs(need); }

  Outcome serve(auto& leader) const {
    for (const LoadPiece& load : batch.loads) {
      if (!load.bytes_to_load(leader.shard())) return response::NoPartition{};
    }
    return batch.propose(leader, *this);
  }

  Response apply(auto& shard) const {
    Response all = Reply{};
    for (const LoadPiece& load : batch.loads) {
      if (Response one = load.apply(shard); !std::holds_alternative<Reply>(one)) all = std::move(one);
    }
    return all;
  }
};

struct PreviewMerges {
  PieceBatch batch;

  using Reply = response::Gains;
  static constexpr Traits traits = PreviewMerge::traits;

  [[nodiscard]] bool valid() const { return batch.valid(); }
  [[nodiscard]] std::uint64_t weight() const { return batch.weight(); }
  void needs(auto& need) const { batch.needs(need); }

  Outcome serve(auto& leader) const {
    Reply all;
    for (const LoadPiece& load : batch.loads) {
      Outcome one = PreviewMerge{load}.serve(leader);
      auto* gain = one ? std::get_if<response::Gain>(&*one) : nullptr;
      if (gain == nullptr) return one;
      all.gains.push_back(std::move(*gain));
    }
    return all;
  }
};

// Fails with filter_full.
struct MergePieces {
  PieceBatch batch;
  std::vector<PieceIdentity> identities;

  using Reply = response::PieceFates;
  static constexpr Traits traits = MergePiece::traits;

  [[nodiscard]] bool valid() const {
    return batch.valid() && (identities.empty() || identities.size() == batch.loads.size());
  }
  [[nodiscard]] std::uint64_t weight() const { return batch.weight(); }
  void needs(auto& need) const { batch.needs(need); }

  Outcome serve(auto& leader) const {
    for (const LoadPiece& load : batch.loads) {
      const auto* held = leader.shard().partitions().find(load.filter, load.piece.partition);
      if (held != nullptr && held->handover().lower_half != 0) return response::Busy{};
      Outcome obstacle = obstacle_to_merge(leader.shard(), load);
      if (obstacle && !std::holds_alternative<response::NoPartition>(*obstacle)) return obstacle;
    }
    return batch.propose(leader, command::MergePieces{leader.ticket(), batch, identities});
  }
};

}  // namespace request
}  // namespace bloomery
