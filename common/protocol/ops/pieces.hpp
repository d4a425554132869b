#pragma once

#include "common/protocol/operation.hpp"

// A partition's pages on their way out of a shard, and into one.
namespace bloomery {

// About what it takes in a call or an entry.
[[nodiscard]] inline std::uint64_t weight_of(const filter::Piece& piece) {
  std::uint64_t bytes = piece.layers.size() * sizeof(filter::LayerState);
  for (const filter::Page& page : piece.pages) bytes += sizeof page.id + page.bytes.size();
  return bytes;
}

}  // namespace bloomery

namespace bloomery::request {

struct ReadPiece {
  FilterRef filter;
  std::uint32_t partition = 0;
  filter::PageId from;
  std::uint32_t max_pages = 0;

  using Reply = filter::Cut;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.filter(filter.id, Use::bits); }

  Outcome serve(auto& leader) const {
    const auto* held = leader.shard().partitions().find(filter, partition);
    if (held == nullptr || !held->has_bits()) return response::NoPartition{};
    Reply cut = held->state->cut(from, std::clamp(max_pages, 1U, filter::max_piece_pages));
    cut.piece.partition = partition;
    cut.piece.earlier = held->earlier_settings();
    if (const auto due = held->rotation_due()) {
      cut.piece.rotates_in = std::max(std::chrono::ceil<std::chrono::milliseconds>(*due - leader.now()), 1ms);
    }
    return cut;
  }
};

struct LoadPiece {
  FilterRef filter;
  filter::Piece piece;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, idempotent, with_pages, refused_in_loss};

  [[nodiscard]] PartitionId target() const { return {filter.id, piece.partition}; }
  [[nodiscard]] bool valid() const { return piece.valid(); }
  void needs(auto& need) const { need.filter(filter.id, Use::bits); }
  [[nodiscard]] std::uint64_t weight() const { return weight_of(piece); }

  // Empty if no partition here can take it.
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const auto& shard) const {
    const auto* partition = shard.partitions().find(filter, piece.partition);
    if (partition == nullptr || !partition->has_bits()) return std::nullopt;
    return partition->state->bytes_to_load(piece);
  }

  Outcome serve(auto& leader) const {
    const std::optional<std::uint64_t> bytes = bytes_to_load(leader.shard());
    if (!bytes) return response::NoPartition{};
    return leader.propose(*this, *bytes, target());
  }

  Response apply(auto& shard) const {
    if (!bytes_to_load(shard)) return response::NoPartition{};
    shard.partitions().alter(target(), shard.applied().index, [&](auto& partition) {
      partition.load(shard.time(), piece);
      shard.partitions().count_loaded(weight());
    });
    return Reply{};
  }
};

}  // namespace bloomery::request
