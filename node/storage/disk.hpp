#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "node/storage/disk_job.hpp"
#include "node/storage/disk_space.hpp"
#include "node/storage/storage.hpp"

namespace bloomery::node {

// Runs disk jobs on two threads: one for log writes, which share syncs (R6), and one for the rest. A third
// files the journal. Its queues are as long as callers make them, so each replica bounds the jobs that it has
// under way.
class Disk {
 public:
  // Called on the disk's threads. The last two are never called at once, and may submit.
  struct Hooks {
    std::function<DiskSpace()> measure;
    std::function<void(std::vector<DiskResult>)> on_results;

    // A write or a sync failed other than for space. Called once, and no result follows (R16).
    std::function<void(std::string)> on_fatal;

    // If set, hears how long each group of log writes took.
    std::function<void(Duration)> on_synced;
  };

  Disk(Storage& storage, Hooks hooks);
  ~Disk();
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;

  // Any thread may call these two.
  void submit(std::vector<DiskJob> jobs);
  [[nodiscard]] std::optional<DiskShortage> shortage() const;

  // Finishes the jobs given so far, but does not wait for space. True if every log write succeeded, and
  // nothing was fatal. No hook is called once it returns.
  bool stop();

 private:
  struct Lane {
    std::vector<DiskJob> queue;
    std::condition_variable wake;
    std::atomic<bool> out_of_space = false;
    std::thread thread;
  };

  void run_log();
  void gather(std::span<const DiskJob> served, Duration patience);
  void run_pages();
  void run_filing();

  // Waits a short while for jobs. Empty once the lane is to end.
  std::optional<std::vector<DiskJob>> take(Lane& lane);

  // Tries again while there is no space. If it gives an error, the lane is to end.
  template <class Write>
  auto persist(Lane& lane, Write write) -> decltype(write());

  void deliver(std::vector<DiskResult> results);
  void measure();

  Storage* storage_;
  Hooks hooks_;
  std::atomic<std::uint64_t> reserve_ = 0;
  std::atomic<std::uint64_t> free_ = 0;

  std::mutex queues_mutex_;
  bool stopping_ = false;
  std::size_t waiting_entries_ = 0;
  std::size_t gathering_ = 0;  // the log's thread sleeps until this many entries wait
  std::mutex hooks_mutex_;
  std::atomic<bool> fatal_ = false;
  bool drained_ = false;
  Lane log_;
  Lane pages_;
  Lane filing_;  // takes no jobs
};

}  // namespace bloomery::node
