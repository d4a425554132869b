#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "node/storage/storage.hpp"
#include "tests/node/storage/history.hpp"

namespace bloomery::test {

// Stores and applies a history as a replica of shard 0 does, and fails the test wherever it strays from it.
// A write that finds no space is tried again after `on_no_space`. Any other failure throws the DiskError.
class PlainReplica {
 public:
  PlainReplica(const History& history, node::Storage& storage,
               std::uint64_t memory_bytes = std::uint64_t{1} << 32);

  [[nodiscard]] bool incomplete() const { return meta_.incomplete; }
  [[nodiscard]] std::size_t fetches() const { return fetches_; }  // of keys, since it started
  [[nodiscard]] LogIndex logged() const { return meta_.last; }
  [[nodiscard]] const node::ShardState& state() const { return loaded_->state; }
  [[nodiscard]] const node::Checkpointer& checkpointer() const { return loaded_->checkpointer; }

  // Logs entries up to this one, and applies them unless a partition is half captured.
  void advance_to(LogIndex index);

  // Begins a round if none is running. After its last slice, trims the log.
  void write_slice(std::size_t max_bytes);
  void checkpoint(std::size_t max_bytes = 1 << 20);

  // Evicts every key that may go. From then on it does so whenever it has finished a round or applied.
  void keep_cold();
  void fetch_all();

  // Discards all, and takes a snapshot and the log from `source`. Calls `between` after each read.
  void install_from(
      node::Storage& source, std::size_t max_bytes, const std::function<void()>& between = [] {});

  std::function<void()> on_no_space;
  std::function<void(const node::LogMeta&)> on_logged = [](const node::LogMeta&) {};

 private:
  template <class Write>
  void persist(Write write);
  void write_log(std::vector<node::EntryPtr> entries = {});
  void write_pages(node::job::WritePages pages);
  void apply();
  void fetch(const node::CacheKeys& keys);
  void evict();

  const History* history_;
  node::Storage* storage_;
  node::MemoryBudget budget_;
  node::LogMeta meta_;
  std::optional<node::LoadedShard> loaded_;
  LogPosition round_start_;
  bool keeps_cold_ = false;
  std::size_t fetches_ = 0;
};

}  // namespace bloomery::test
