#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

// Brings pieces to the partitions of a filter that they overlap, and to the halves of one that splits first.
// The pieces for one shard share a call, and the shards are called together.
class PieceSender {
 public:
  // What is sent to one shard.
  struct Parcel {
    ShardId shard = 0;
    PieceBatch batch;
    std::vector<PieceIdentity> identities;  // of each piece, or none
  };

  // Makes the call, and tells what became of each piece. None stands for no partition found.
  using Fates = std::vector<response::PieceFate>;
  using Deliver = std::function<void(Parcel, const Done<Fates>&)>;

  explicit PieceSender(FollowedFilter filter) : filter_(std::move(filter)) {}

  [[nodiscard]] const FollowedFilter& filter() const { return filter_; }

  // The piece is of that origin. One with an identity goes first to each partition that has split and may
  // still know it (R24). All that are sent together have one, or none has.
  void add(std::uint32_t origin, filter::Piece piece, std::optional<PieceIdentity> identity = {});

  [[nodiscard]] bool is_full() const { return bytes_ > filter_.tools().round_bytes(); }

  // All that were added. One call at a time, and `done` must keep the sender alive.
  void send(const Deliver& deliver, const Done<void>& done);

  // Likewise, into a filter that is being imported.
  void load(const Done<void>& then);

 private:
  struct Waiting {
    filter::Piece piece;
    filter::Span span;  // in which its keys lie
    std::optional<PieceIdentity> identity;
  };

  void route(Waiting waiting, std::uint32_t number);
  void route_to_halves(const Waiting& waiting, std::uint32_t parent);
  void keep_outside(const Waiting& waiting, filter::HashRange had);
  [[nodiscard]] std::vector<std::vector<Waiting>> take_calls();
  void send_refused(const Deliver& deliver, const Done<void>& done);

  FollowedFilter filter_;
  std::vector<Waiting> waiting_;
  std::vector<Waiting> refused_;
  std::uint64_t bytes_ = 0;
};

}  // namespace bloomery
