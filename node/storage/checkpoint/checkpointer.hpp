#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "node/shard/shard_state.hpp"
#include "node/storage/checkpoint/checkpoint_format.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

// Turns a shard's changes into page writes, a slice at a time (R15). It does no I/O. A default one suits a
// shard with no checkpoint.
class Checkpointer {
 public:
  Checkpointer() = default;
  Checkpointer(checkpoint::Summary last, checkpoint::Tally stored)
      : stored_(stored), summary_(std::move(last)) {}

  // About how much a round would write now.
  [[nodiscard]] static std::uint64_t pending_bytes(const ShardState& state);

  // Begins a round. Once its last slice is written, the log up to the state's present position may go.
  void start(ShardState& state);
  [[nodiscard]] bool running() const { return round_.has_value(); }

  // The round's next slice, of about `max_bytes`. The last one, and no other, has `flush` set.
  [[nodiscard]] job::WritePages next_slice(ShardState& state, std::size_t max_bytes);

  // While true, a partition is half captured, and no entry may be applied.
  [[nodiscard]] bool holds_state() const { return capture_.has_value(); }

  // What a partition that is fetched must carry, for its next checkpoint.
  [[nodiscard]] static CheckpointInfo info_of(const checkpoint::Header& header);

  // Takes the keys of the dead pages of a filter that was just fetched. The next slice begins by erasing
  // them.
  void erase_soon(const std::vector<std::string>& keys) { dead_pages_.insert(keys.begin(), keys.end()); }

  // The next capture of this partition writes its header and this page, changed or not.
  void rewrite(PartitionId id, std::optional<filter::PageId> page) {
    std::set<filter::PageId>& pages = rewritten_[id];
    if (page) pages.insert(*page);
  }

  // Stops the process unless the filter is stored just as it is in memory.
  void expect_stored(const ShardState& state, FilterId filter) const;

 private:
  // A CheckpointInfo is the length and the encoding of this, or null if the partition has no header.
  struct StoredPartition {
    std::vector<checkpoint::PageRef> pages;
    checkpoint::Version version;

    [[nodiscard]] static StoredPartition unpack(const CheckpointInfo& info);
    [[nodiscard]] CheckpointInfo pack() const;
  };

  struct Round {
    PartitionTable::Changes left;
    job::WritePages ending;  // the catalog as it was at the start
  };

  struct Capture {
    PartitionId id;
    bool made_again = false;  // what is stored under this id was removed since
    StoredPartition stored;
    std::vector<filter::PageId> changed;
    std::optional<RequestId> next_reply;
    std::vector<checkpoint::PageRef> written;
  };

  void begin_capture(ShardState& state, Round& round);

  // Each adds one record to the slice. The first gives the size of the bits that it read.
  std::size_t continue_capture(Partition& partition, Capture& capture, job::WritePages& slice);
  static void write_page(Capture& capture, filter::PageId id, std::string bytes, job::WritePages& slice);
  void write_header(Partition& partition, Capture& capture, job::WritePages& slice);

  void end_round(ShardState& state, Round& round, job::WritePages& slice);

  checkpoint::Tally stored_;     // the cold partitions too
  checkpoint::Summary summary_;  // of the running round, or else the last
  std::set<std::string> dead_pages_;
  std::map<PartitionId, std::set<filter::PageId>> rewritten_;
  std::optional<Round> round_;
  std::optional<Capture> capture_;
};

}  // namespace bloomery::node
