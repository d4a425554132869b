#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "node/storage/disk/disk_space.hpp"
#include "node/storage/disk/gathering.hpp"
#include "node/storage/disk/threads.hpp"
#include "node/storage/disk_job.hpp"
#include "node/storage/storage.hpp"

namespace bloomery::node {

// Runs disk jobs on two threads: one for log writes, which share syncs (R6), and one for the rest. A third
// writes the journal back. Its queues are as long as callers make them, so each replica bounds the jobs that
// it has under way.
class Disk {
 public:
  // Called on the disk's threads. The last two are never called at once, and may submit.
  struct Hooks {
    std::function<DiskSpace()> measure;
    std::function<void(std::vector<DiskResult>)> on_results;

    // A write or a sync failed other than for space. Called once, and no result follows (R16).
    std::function<void(std::string)> on_fatal;

    // If set, hears how long each group of log writes took.
    std::function<void(Duration, std::uint64_t bytes)> on_synced;
  };

  Disk(Storage& storage, Hooks hooks, Threads& threads = system_threads(),
       Duration purge_period = Storage::purge_period);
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
  using Delay = std::optional<Duration>;  // what a Thread::Step gives

  struct Worker {
    std::vector<DiskJob> queue;  // under queues_mutex_
    std::vector<DiskJob> taken;
    std::size_t finished = 0;  // of those taken
    std::atomic<bool> out_of_space = false;
    Instant retry_at;  // while it is out of space
    std::unique_ptr<Thread> thread;

    [[nodiscard]] bool idle() const { return finished == taken.size(); }
  };

  Delay step(Worker& worker, Delay (Disk::*work)());
  Delay step_log();
  Delay write_group();
  void gather(Instant now);
  Delay step_pages();
  void let_reads_overtake();
  Delay step_write_back();

  // Takes the jobs that wait, if any.
  Delay take(Worker& worker);

  // A write that found no space is made again later. Any other failure ends the worker.
  Delay on_failure(Worker& worker, const DiskError& error);

  void deliver(std::vector<DiskResult> results);
  void measure();

  Storage* storage_;
  Hooks hooks_;
  const Clock* clock_;
  Duration purge_period_;
  std::atomic<std::uint64_t> reserve_ = 0;
  std::atomic<std::uint64_t> free_ = 0;

  std::mutex queues_mutex_;
  std::atomic<bool> stopping_ = false;
  std::size_t waiting_entries_ = 0;
  std::size_t awaited_entries_ = 0;  // the log's thread sleeps until this many entries wait
  std::mutex hooks_mutex_;
  std::atomic<bool> fatal_ = false;

  // The log's thread's own.
  Gathering gathering_;
  Instant taken_at_;
  Instant gather_until_;
  Instant measured_at_;
  std::uint64_t unmeasured_bytes_ = 0;
  bool drained_ = false;

  std::vector<DiskResult> unflushed_;  // the pages' thread's own

  Worker log_;
  Worker pages_;
  Instant purged_at_;
  Worker write_back_;  // takes no jobs
};

}  // namespace bloomery::node
