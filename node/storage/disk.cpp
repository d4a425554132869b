#include "node/storage/disk.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery::node {
namespace {

constexpr Duration poll_period = 200ms;

// A small disk can fill between two polls, so space is measured after this much log too.
constexpr std::uint64_t measure_bytes = limits::mib;

// A group is copied several times on its way to the disk. Beyond this, sharing a sync gains little.
constexpr std::uint64_t group_bytes = 8 * limits::mib;

constexpr Duration longest_gathering = 2ms;

const std::vector<EntryPtr>& entries_of(const DiskJob& job) {
  return std::get<job::WriteLog>(job.work).entries;
}

std::uint64_t weight_of(const DiskJob& job) {
  std::uint64_t bytes = 0;
  for (const EntryPtr& entry : entries_of(job)) bytes += weight(*entry);
  return bytes;
}

}  // namespace

Disk::Disk(Storage& storage, Hooks hooks) : storage_(&storage), hooks_(std::move(hooks)) {
  measure();
  log_.thread = std::thread{[this] { run_log(); }};
  pages_.thread = std::thread{[this] { run_pages(); }};
  filing_.thread = std::thread{[this] { run_filing(); }};
}

Disk::~Disk() { stop(); }

void Disk::submit(std::vector<DiskJob> jobs) {
  bool for_log = false;
  bool for_pages = false;
  {
    const std::scoped_lock lock{queues_mutex_};
    for (DiskJob& job : jobs) {
      const bool logs = std::holds_alternative<job::WriteLog>(job.work);
      (logs ? for_log : for_pages) = true;
      if (logs) waiting_entries_ += entries_of(job).size();
      (logs ? log_ : pages_).queue.push_back(std::move(job));
    }
    for_log = for_log && waiting_entries_ >= gathering_;
  }
  if (for_log) log_.wake.notify_one();
  if (for_pages) pages_.wake.notify_one();
}

std::optional<DiskShortage> Disk::shortage() const {
  const std::uint64_t reserve = reserve_;
  const std::uint64_t free = free_;
  if (free < reserve) return DiskShortage{reserve, free};
  // A quota refuses writes whatever the file system says is free.
  if (log_.out_of_space || pages_.out_of_space || filing_.out_of_space)
    return DiskShortage{std::max(reserve, measure_bytes), 0};
  return std::nullopt;
}

bool Disk::stop() {
  {
    const std::scoped_lock lock{queues_mutex_};
    stopping_ = true;
  }
  for (Lane* lane : {&log_, &pages_, &filing_}) lane->wake.notify_one();
  for (Lane* lane : {&log_, &pages_, &filing_}) {
    if (lane->thread.joinable()) lane->thread.join();
  }
  return drained_ && !fatal_;
}

template <class Write>
auto Disk::persist(Lane& lane, Write write) -> decltype(write()) {
  for (;;) {
    auto written = write();
    lane.out_of_space = !written && written.error().kind == DiskError::Kind::no_space;
    if (written) return written;
    if (!lane.out_of_space) {
      const std::scoped_lock lock{hooks_mutex_};
      if (!fatal_.exchange(true))
        hooks_.on_fatal("a write to the data directory failed: " + written.error().message);
      return written;
    }
    if (&lane == &log_) measure();
    std::unique_lock lock{queues_mutex_};
    if (stopping_ || fatal_) return written;
    lane.wake.wait_for(lock, poll_period, [this] { return stopping_; });
  }
}

void Disk::run_log() {
  Instant measured_at = boot_clock().now();
  std::uint64_t unmeasured = 0;
  while (const std::optional<std::vector<DiskJob>> jobs = take(log_)) {
    const Instant taken_at = boot_clock().now();
    for (auto first = jobs->begin(), end = first; first != jobs->end(); first = end) {
      std::uint64_t bytes = 0;
      while (end != jobs->end() && bytes < group_bytes) bytes += weight_of(*end++);
      const Instant began = boot_clock().now();
      auto results = persist(log_, [&] { return storage_->write_log({first, end}); });
      if (!results) return;
      if (hooks_.on_synced) hooks_.on_synced(boot_clock().now() - began);
      deliver(*std::move(results));
      if (storage_->filing_due()) filing_.wake.notify_one();
      unmeasured += bytes;
    }
    if (const Instant now = boot_clock().now();
        now >= measured_at + poll_period || unmeasured >= measure_bytes) {
      measure();
      measured_at = now;
      unmeasured = 0;
    }
    gather(*jobs, std::min(longest_gathering, 4 * (boot_clock().now() - taken_at)));
  }
  drained_ = true;
}

// Writers who wait for their replies would settle into groups that take turns, and pay for a sync each. So
// those whom the last sync served get a moment to come back, unless there was only one: a request makes one
// entry in a shard.
void Disk::gather(std::span<const DiskJob> served, Duration patience) {
  std::size_t entries = 0;
  std::bitset<limits::shards> shards;
  for (const DiskJob& job : served) {
    entries += entries_of(job).size();
    shards.set(job.shard);
  }
  std::unique_lock lock{queues_mutex_};
  const auto follows_another = [&shards](const DiskJob& job) { return shards.test(job.shard); };
  if (entries <= shards.count() && std::ranges::none_of(log_.queue, follows_another)) return;
  gathering_ = waiting_entries_ + entries - entries / 16;
  log_.wake.wait_for(lock, patience, [this] { return stopping_ || waiting_entries_ >= gathering_; });
  gathering_ = 0;
}

void Disk::run_pages() {
  while (std::optional<std::vector<DiskJob>> jobs = take(pages_)) {
    std::vector<DiskResult> results;
    for (DiskJob& queued : *jobs) {
      const DiskJob job = std::move(queued);
      auto result = persist(pages_, [&] { return storage_->run_unflushed(job); });
      if (!result) return;
      if (std::optional<DiskResult>& given = *result) results.push_back(*std::move(given));
      if (!storage_->flush_due()) deliver(std::exchange(results, {}));
    }
    if (!persist(pages_, [this] { return storage_->flush_if_due(); })) return;
    deliver(std::move(results));
  }
}

void Disk::run_filing() {
  const auto wait = [this] {
    std::unique_lock lock{queues_mutex_};
    filing_.wake.wait_for(lock, poll_period, [this] { return stopping_ || storage_->filing_due(); });
    return !stopping_ && !fatal_;
  };
  while (wait() && persist(filing_, [this] { return storage_->file_log(); })) {
  }
}

std::optional<std::vector<DiskJob>> Disk::take(Lane& lane) {
  std::unique_lock lock{queues_mutex_};
  lane.wake.wait_for(lock, poll_period, [&] { return stopping_ || !lane.queue.empty(); });
  if (fatal_ || (stopping_ && lane.queue.empty())) return std::nullopt;
  if (&lane == &log_) waiting_entries_ = 0;
  return std::exchange(lane.queue, {});
}

void Disk::deliver(std::vector<DiskResult> results) {
  const std::scoped_lock lock{hooks_mutex_};
  if (!fatal_ && !results.empty()) hooks_.on_results(std::move(results));
}

void Disk::measure() {
  const DiskSpace space = hooks_.measure();
  free_ = space.free;
  reserve_ = space.reserve();
}

}  // namespace bloomery::node
