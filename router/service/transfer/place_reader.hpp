#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

// Reads the places of a filter's partitions, in ascending number, wherever each lies by then. A page has the
// same name in a partition and in its halves, so these go on where it stopped, and no count is read twice.
//
// Shards keep nothing for it, so it goes on through a failover: a key keeps its bits while the filter holds
// it, and each read is under a lease (R10).
class PlaceReader {
 public:
  // The places are the partitions that it knows of at the start, or else the origins, whose hashes ascend.
  enum class Places : std::uint8_t { partitions, origins };

  PlaceReader(FollowedFilter filter, Places places) : filter_(std::move(filter)), places_(places) {
    start_again();
  }

  // Goes on, with other tools, where `idle` has stopped, and leaves that unusable.
  PlaceReader(const TransferTools& tools, PlaceReader& idle)
      : filter_(idle.filter_.with(tools)),
        places_(idle.places_),
        cursors_(std::move(idle.cursors_)),
        window_(idle.window_),
        within_partition_(idle.within_partition_) {}

  void start_again();

  [[nodiscard]] const FollowedFilter& filter() const { return filter_; }
  [[nodiscard]] bool ended() const { return cursors_.empty(); }

  // The next pieces, at least one, until it has ended(). Each has the number of its place, and the span of
  // the partition that it was read from. One call at a time, and `done` must keep the reader alive.
  void read(const Done<std::vector<filter::Piece>>& done);

  // Leaves out what is left of the partition that the last piece was read from.
  void skip_rest();

 private:
  struct Cursor {
    std::uint32_t place = 0;
    request::ReadPieces::Start start;
    std::optional<filter::Cut> cut;  // read, and waiting for those before it
  };

  // What the calls of one round have brought.
  struct Round {
    std::size_t cuts = 0;
    std::uint64_t bytes = 0;
    bool met_long = false;  // a partition of several pieces
    bool met_gone = false;
  };

  void go_to_halves();
  void ask(ShardId shard, const std::vector<std::size_t>& asked, const Done<void>& done);
  void end_round(const Done<std::vector<filter::Piece>>& done);

  FollowedFilter filter_;
  Places places_;
  std::deque<Cursor> cursors_;
  std::size_t window_ = 1;  // how many of them a round asks for
  Round round_;
  bool within_partition_ = false;
};

}  // namespace bloomery
