#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "node/storage/storage.hpp"
#include "tests/simulation/world.hpp"
#include "tests/storage/memory_database.hpp"

namespace bloomery::sim {

// A node's Storage, with its two lanes of jobs, over databases that outlive the process.
class Disk {
 public:
  using OnResults = std::function<void(std::vector<node::DiskResult>)>;

  Disk(World& world, OnResults on_results) : world_(world), on_results_(std::move(on_results)) {}

  Duration longest_job = 2ms;

  [[nodiscard]] const node::Storage& open() { return storage_.emplace(log_, pages_); }
  void submit(node::DiskJob job);

  // Finishes the log's jobs at once. False if the disk is stalled or full.
  [[nodiscard]] bool drain_log();

  // Drops the waiting jobs, and any of the bytes that were not synced.
  void lose_power();

  void stall(Duration length, bool log, bool pages);

  // Space runs short for a while, and if `full` no write succeeds.
  void run_short(Duration length, bool full);
  [[nodiscard]] std::optional<node::DiskShortage> shortage() const;
  void mend();

  // After a loss of power, the second takes the log back to where the first found it.
  void mark_log() { marked_log_ = log_.values(); }
  void lose_log_tail();

  // The shard's checkpoint but for its pages, as it is now.
  [[nodiscard]] Result<std::vector<node::Record>> outline(ShardId shard) const;

  // False if nothing is stored yet.
  [[nodiscard]] bool corrupt_page();

 private:
  struct Lane {
    std::deque<node::DiskJob> jobs;
    std::size_t begun = 0;
    Duration stalled_until{};
  };

  void begin(Lane& lane);
  void finish(Lane& lane);
  [[nodiscard]] std::optional<std::vector<node::DiskResult>> carry_out(Lane& lane);

  World& world_;
  OnResults on_results_;
  test::MemoryDatabase log_;
  mutable test::MemoryDatabase pages_;
  test::MemoryDatabase::Values marked_log_;
  std::optional<node::Storage> storage_;
  Lane log_lane_;
  Lane page_lane_;
  std::uint32_t run_ = 0;
  Duration short_until_{};
  Duration full_until_{};
};

}  // namespace bloomery::sim
