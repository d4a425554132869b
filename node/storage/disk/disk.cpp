#include "node/storage/disk/disk.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"

namespace bloomery::node {
namespace {

constexpr Duration poll_period = 200ms;

// A small disk can fill between two polls, so space is measured after this much log too.
constexpr std::uint64_t measure_bytes = limits::mib;

// A group is copied several times on its way to the disk. Beyond this, sharing a sync gains little.
constexpr std::uint64_t group_bytes = 8 * limits::mib;

const std::vector<EntryPtr>& entries_of(const DiskJob& job) {
  return std::get<job::WriteLog>(job.work).entries;
}

std::uint64_t weight_of(const DiskJob& job) {
  std::uint64_t bytes = 0;
  for (const EntryPtr& entry : entries_of(job)) bytes += weight(*entry);
  return bytes;
}

Gathering::Entries entries_in(std::span<const DiskJob> jobs) {
  Gathering::Entries entries;
  for (const DiskJob& job : jobs) {
    entries.count += entries_of(job).size();
    entries.shards.set(job.shard);
  }
  return entries;
}

void take_cold_reads(std::vector<DiskJob>& jobs, std::size_t first, std::vector<DiskJob>& reads) {
  const auto stays = [](const DiskJob& job) {
    return !std::holds_alternative<job::FetchCold>(job.work) &&
           !std::holds_alternative<job::ReadCatalog>(job.work) &&
           !std::holds_alternative<job::MeasureCold>(job.work);
  };
  const auto taken =
      std::stable_partition(jobs.begin() + static_cast<std::ptrdiff_t>(first), jobs.end(), stays);
  std::move(taken, jobs.end(), std::back_inserter(reads));
  jobs.erase(taken, jobs.end());
}

}  // namespace

Disk::Disk(Storage& storage, Hooks hooks, Threads& threads, Duration purge_period)
    : storage_(&storage), hooks_(std::move(hooks)), clock_(&threads.clock()), purge_period_(purge_period) {
  measure();
  purged_at_ = clock_->now();
  write_back_.thread =
      threads.start("write_back", [this] { return step(write_back_, &Disk::step_write_back); });
  pages_.thread = threads.start("pages", [this] { return step(pages_, &Disk::step_pages); });
  log_.thread = threads.start("log", [this] { return step(log_, &Disk::step_log); });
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
    for_log = for_log && waiting_entries_ >= awaited_entries_;
  }
  if (for_log) log_.thread->wake();
  if (for_pages) pages_.thread->wake();
}

std::optional<DiskShortage> Disk::shortage() const {
  const std::uint64_t reserve = reserve_;
  const std::uint64_t free = free_;
  if (free < reserve) return DiskShortage{reserve, free};
  // A quota refuses writes whatever the file system says is free.
  if (log_.out_of_space || pages_.out_of_space || write_back_.out_of_space)
    return DiskShortage{std::max(reserve, measure_bytes), 0};
  return std::nullopt;
}

bool Disk::stop() {
  stopping_ = true;
  for (Worker* worker : {&log_, &pages_, &write_back_}) worker->thread->wake();
  for (Worker* worker : {&log_, &pages_, &write_back_}) worker->thread->join();
  return drained_ && !fatal_;
}

Disk::Delay Disk::step(Worker& worker, Delay (Disk::*work)()) {
  if (fatal_) return std::nullopt;
  if (worker.out_of_space && !stopping_) {
    if (&worker == &pages_) let_reads_overtake();
    if (const Duration left = worker.retry_at - clock_->now(); left > 0s) return left;
  }
  return (this->*work)();
}

Disk::Delay Disk::step_log() {
  if (!log_.idle()) return write_group();
  const Instant now = clock_->now();
  if (now >= measured_at_ + poll_period || unmeasured_bytes_ >= measure_bytes) measure();
  if (!log_.taken.empty()) gather(now);
  {
    const std::scoped_lock lock{queues_mutex_};
    if (!stopping_ && now < gather_until_ && waiting_entries_ < awaited_entries_) return gather_until_ - now;
    awaited_entries_ = 0;
  }
  taken_at_ = now;
  const Delay delay = take(log_);
  drained_ = !delay;
  return delay;
}

Disk::Delay Disk::write_group() {
  const std::span<const DiskJob> left = std::span{log_.taken}.subspan(log_.finished);
  std::size_t count = 0;
  std::uint64_t bytes = 0;
  while (count < left.size() && bytes < group_bytes) bytes += weight_of(left[count++]);
  const Instant began = clock_->now();
  Stored<std::vector<DiskResult>> results = storage_->write_log(left.first(count));
  if (!results) return on_failure(log_, results.error());
  log_.out_of_space = false;
  log_.finished += count;
  if (hooks_.on_synced) hooks_.on_synced(clock_->now() - began, bytes);
  deliver(*std::move(results));
  if (storage_->write_back_due()) write_back_.thread->wake();
  unmeasured_bytes_ += bytes;
  return log_.idle() ? step_log() : 0s;
}

void Disk::gather(Instant now) {
  const Gathering::Entries synced = entries_in(log_.taken);
  log_.taken.clear();
  log_.finished = 0;
  const std::scoped_lock lock{queues_mutex_};
  const Gathering::Wait wait = gathering_.after_sync(synced, now - taken_at_, entries_in(log_.queue));
  awaited_entries_ = wait.entries;
  gather_until_ = now + wait.longest;
}

Disk::Delay Disk::step_pages() {
  if (!pages_.idle()) {
    DiskJob& job = pages_.taken[pages_.finished];
    Stored<std::optional<DiskResult>> result = storage_->run_unflushed(job);
    if (!result) return on_failure(pages_, result.error());
    if (std::optional<DiskResult>& given = *result) unflushed_.push_back(*std::move(given));
    job = {};
    ++pages_.finished;
  } else if (const Stored<void> flushed = storage_->flush_if_due(); !flushed) {
    return on_failure(pages_, flushed.error());
  }
  pages_.out_of_space = false;
  if (storage_->flush_due()) return 0s;
  deliver(std::exchange(unflushed_, {}));
  return pages_.idle() ? take(pages_) : 0s;
}

// So that cold filters are checked and listed on a full disk. All that the waiting writes change is still in
// memory, where it hides what these reads find.
void Disk::let_reads_overtake() {
  std::vector<DiskJob> reads;
  take_cold_reads(pages_.taken, pages_.finished, reads);
  {
    const std::scoped_lock lock{queues_mutex_};
    take_cold_reads(pages_.queue, 0, reads);
  }
  std::vector<DiskResult> results;
  for (const DiskJob& job : reads) {
    std::optional<DiskResult> result = storage_->run_unflushed(job).value_or(std::nullopt);
    INVARIANT(result.has_value());
    results.push_back(*std::move(result));
  }
  deliver(std::move(results));
}

Disk::Delay Disk::step_write_back() {
  if (stopping_) return std::nullopt;
  if (const Stored<void> written = storage_->write_back(shortage().has_value()); !written)
    return on_failure(write_back_, written.error());
  if (const Instant now = clock_->now(); now >= purged_at_ + purge_period_) {
    if (const Stored<void> purged = storage_->purge_log(); !purged)
      return on_failure(write_back_, purged.error());
    purged_at_ = now;
  }
  write_back_.out_of_space = false;
  return storage_->write_back_due() ? 0s : poll_period;
}

Disk::Delay Disk::take(Worker& worker) {
  worker.taken.clear();
  worker.finished = 0;
  const std::scoped_lock lock{queues_mutex_};
  if (worker.queue.empty()) return stopping_ ? Delay{} : poll_period;
  if (&worker == &log_) waiting_entries_ = 0;
  worker.taken = std::exchange(worker.queue, {});
  return 0s;
}

Disk::Delay Disk::on_failure(Worker& worker, const DiskError& error) {
  worker.out_of_space = error.kind == DiskError::Kind::no_space;
  if (!worker.out_of_space) {
    const std::scoped_lock lock{hooks_mutex_};
    if (!fatal_.exchange(true)) hooks_.on_fatal("a write to the data directory failed: " + error.message);
    return std::nullopt;
  }
  if (&worker == &log_) measure();
  worker.retry_at = clock_->now() + poll_period;
  return stopping_ ? Delay{} : 0s;
}

void Disk::deliver(std::vector<DiskResult> results) {
  const std::scoped_lock lock{hooks_mutex_};
  if (!fatal_ && !results.empty()) hooks_.on_results(std::move(results));
}

void Disk::measure() {
  const DiskSpace space = hooks_.measure();
  free_ = space.free;
  reserve_ = space.reserve();
  measured_at_ = clock_->now();
  unmeasured_bytes_ = 0;
}

}  // namespace bloomery::node
