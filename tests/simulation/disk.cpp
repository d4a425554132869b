#include "tests/simulation/disk.hpp"

#include <iterator>
#include <utility>

namespace bloomery::sim {
namespace {

constexpr Duration retry = 20ms;

}  // namespace

void Disk::submit(node::DiskJob job) {
  Lane& lane = std::holds_alternative<node::job::WriteLog>(job.work) ? log_lane_ : page_lane_;
  lane.jobs.push_back(std::move(job));
  if (lane.begun == 0) begin(lane);
}

void Disk::begin(Lane& lane) {
  lane.begun = &lane == &log_lane_ ? lane.jobs.size() : 1;
  const bool stalled = world_.now() < std::max(lane.stalled_until, full_until_);
  world_.after(stalled ? retry : world_.random.between(100us, longest_job), [this, &lane, run = run_] {
    if (run == run_) finish(lane);
  });
}

void Disk::finish(Lane& lane) {
  std::optional<std::vector<node::DiskResult>> results = carry_out(lane);
  lane.begun = 0;
  if (!lane.jobs.empty()) begin(lane);
  if (results && !results->empty()) on_results_(*std::move(results));
}

std::optional<std::vector<node::DiskResult>> Disk::carry_out(Lane& lane) {
  if (world_.now() < lane.stalled_until || !storage_) return std::nullopt;
  const auto failure =
      world_.now() < full_until_ ? std::optional{node::DiskError::Kind::no_space} : std::nullopt;
  log_.fail_with(failure);
  pages_.fail_with(failure);

  const auto end = lane.jobs.begin() + static_cast<std::ptrdiff_t>(lane.begun);
  std::vector<node::DiskResult> results;
  if (&lane == &log_lane_) {
    auto written = storage_->write_log(std::vector<node::DiskJob>{lane.jobs.begin(), end});
    if (!written) return std::nullopt;
    results = *std::move(written);
  } else {
    auto outcome = storage_->run(lane.jobs.front());
    if (!outcome) return std::nullopt;
    if (std::optional<node::DiskResult>& result = *outcome) results.push_back(*std::move(result));
  }
  lane.jobs.erase(lane.jobs.begin(), end);
  lane.begun = 0;
  return results;
}

bool Disk::drain_log() {
  log_lane_.begun = log_lane_.jobs.size();
  return log_lane_.jobs.empty() || carry_out(log_lane_).has_value();
}

void Disk::lose_power() {
  for (Lane* lane : {&log_lane_, &page_lane_}) {
    // What was under way may have reached the disk.
    if (lane->begun > 0 && world_.random.percent(30)) static_cast<void>(carry_out(*lane));
    lane->jobs.clear();
    lane->begun = 0;
  }
  ++run_;
  storage_.reset();
  log_.crash(world_.random.next());
  pages_.crash(world_.random.next());
}

void Disk::stall(Duration length, bool log, bool pages) {
  if (log) log_lane_.stalled_until = world_.now() + length;
  if (pages) page_lane_.stalled_until = world_.now() + length;
}

void Disk::run_short(Duration length, bool full) {
  short_until_ = world_.now() + length;
  full_until_ = full ? short_until_ : Duration{};
}

std::optional<node::DiskShortage> Disk::shortage() const {
  if (world_.now() >= short_until_) return std::nullopt;
  return node::DiskShortage{.needed = 1000, .free = 10};
}

void Disk::mend() {
  longest_job = 2ms;
  log_lane_.stalled_until = page_lane_.stalled_until = short_until_ = full_until_ = {};
}

void Disk::lose_log_tail() {
  for (const auto& [key, value] : log_.values()) {
    if (!marked_log_.contains(key)) log_.damage(key, std::nullopt);
  }
  for (const auto& [key, value] : std::exchange(marked_log_, {})) log_.damage(key, *value);
}

Result<std::vector<node::Record>> Disk::outline(ShardId shard) const {
  std::vector<node::Record> records;
  const auto keep = [&records](const node::Record& record) {
    records.push_back(record);
    return Result<void>{};
  };
  return node::read_outline(pages_, shard, keep).map([&records] { return std::move(records); });
}

bool Disk::corrupt_page() {
  const test::MemoryDatabase::Values values = pages_.values();
  if (values.empty() || world_.now() < full_until_) return false;
  const auto& [key, value] =
      *std::next(values.begin(), static_cast<std::ptrdiff_t>(world_.random.below(values.size())));
  std::string bytes = *value;
  bytes.at(world_.random.below(bytes.size())) ^= 4;
  pages_.fail_with(std::nullopt);
  pages_.damage(key, bytes);
  return true;
}

}  // namespace bloomery::sim
