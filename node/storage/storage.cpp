#include "node/storage/storage.hpp"

#include <algorithm>

#include "common/base/invariant.hpp"
#include "node/storage/overlay.hpp"
#include "node/storage/salvage/salvage.hpp"
#include "node/storage/scrub/scrub_slice.hpp"

namespace bloomery::node {
namespace {

// A checkpoint may since have put a few records before the damaged one.
constexpr std::size_t rescrubbed_bytes = 4 * filter::page_bytes;

}  // namespace

template <class Read>
DiskResult Storage::result_of(const DiskJob& job, Result<Read> read) const {
  if (!read) return {job.shard, job.serial, outcome::Damaged{read.error().message + advice_}};
  return {job.shard, job.serial, *std::move(read)};
}

void Storage::stand_alone(std::string advice, Quarantine::Report report) {
  quarantine_ = std::make_unique<Quarantine>(*pages_, std::move(report));
  advice_ = std::move(advice);
}

Result<RecoveredShard> Storage::recover(ShardId shard, std::uint32_t shards, MemoryBudget& budget) const {
  if (const Stored<void> written = catch_up(shard); !written)
    return fail(ErrorCode::unavailable, "{}", written.error().message);
  Result<RecoveredShard> found = recover_shard(*log_, *pages_, shard, shards, budget, quarantine_.get());
  if (found && !found->damage.empty()) found->damage += advice_;
  return found;
}

Stored<std::vector<DiskResult>> Storage::write_log(std::span<const DiskJob> jobs) {
  const Stored<void> synced = journal_ != nullptr
                                  ? journal_->append(jobs)
                                  : writer_.write(jobs).and_then([this] { return log_->sync(); });
  return synced.map([jobs] {
    std::vector<DiskResult> results;
    results.reserve(jobs.size());
    for (const DiskJob& job : jobs) results.push_back({job.shard, job.serial, outcome::LogWritten{}});
    return results;
  });
}

Stored<void> Storage::write_back(bool short_of_space) {
  if (journal_ == nullptr) return {};
  return journal_->sync_note().and_then([&] { return journal_->tend(short_of_space); });
}

Stored<std::optional<DiskResult>> Storage::run(const DiskJob& job) {
  Stored<std::optional<DiskResult>> result = run_unflushed(job);
  if (!result) return result;
  return flush_if_due().map([&result] { return *std::move(result); });
}

Stored<std::optional<DiskResult>> Storage::run_unflushed(const DiskJob& job) {
  if (const auto* write = std::get_if<job::WritePages>(&job.work)) {
    if (Stored<void> saved = quarantine_ ? quarantine_->save() : Stored<void>{}; !saved)
      return tl::unexpected{saved.error()};
    return write_pages(*pages_, job.shard, *write).map([&] {
      // An old checkpoint must not come back under a new log.
      flush_due_ = flush_due_ || write->flush || write->wipe;
      return std::optional{DiskResult{job.shard, job.serial, outcome::PagesWritten{}}};
    });
  }
  if (const auto* read = std::get_if<job::ReadLog>(&job.work)) {
    return read_log(job.shard, *read).map([&](Result<outcome::LogRead> entries) {
      return std::optional{result_of(job, std::move(entries))};
    });
  }
  if (const auto* read = std::get_if<job::ReadSnapshot>(&job.work)) {
    return read_snapshot(job, read->max_bytes);
  }
  if (const auto* read = std::get_if<job::FetchCold>(&job.work)) {
    Result<Fetch> found =
        quarantine_ ? quarantine_->fetch(job.shard, *read) : fetch(*pages_, job.shard, *read);
    return result_of(job, std::move(found).map([](Fetch fetched) {
      return outcome::ColdFetched{std::make_shared<Fetch>(std::move(fetched))};
    }));
  }
  if (const auto* read = std::get_if<job::ReadCatalog>(&job.work))
    return result_of(job, read_catalog(*pages_, job.shard, *read));
  if (const auto* read = std::get_if<job::MeasureCold>(&job.work))
    return DiskResult{job.shard, job.serial, outcome::ColdMeasured{measure_cold(*pages_, job.shard, *read)}};
  if (const auto* read = std::get_if<job::ReadSchedule>(&job.work))
    return result_of(job, read_schedule(*pages_, job.shard, *read));
  if (const auto* scrub = std::get_if<job::Scrub>(&job.work)) {
    return DiskResult{
        job.shard, job.serial,
        outcome::Scrubbed{scrub_slice(*pages_, job.shard, scrub->from, rescrubbed_bytes).damage}};
  }
  if (std::holds_alternative<job::Salvage>(job.work))
    return salvage(job).map([](DiskResult result) { return std::optional{std::move(result)}; });
  INVARIANT(std::holds_alternative<job::CloseSnapshot>(job.work));
  snapshots_.erase({job.shard, job.serial});
  return std::nullopt;
}

Stored<DiskResult> Storage::salvage(const DiskJob& job) const {
  const auto& [shards, memory, only_list] = std::get<job::Salvage>(job.work);
  if (const Stored<void> written = catch_up(job.shard); !written) return tl::unexpected{written.error()};
  Overlay trial{pages_};
  Stored<Salvaged> salvaged = salvage_shard(*log_, only_list ? trial : *pages_, job.shard, shards, *memory);
  if (!salvaged) {
    if (salvaged.error().kind != DiskError::Kind::corruption) return tl::unexpected{salvaged.error()};
    return DiskResult{job.shard, job.serial, outcome::Damaged{salvaged.error().message}};
  }
  if (only_list) return result_of(job, read_catalog(trial, job.shard, {*only_list}));
  return DiskResult{job.shard, job.serial,
                    outcome::Salvaged{std::make_shared<LoadedShard>(std::move(salvaged->loaded))}};
}

Stored<void> Storage::flush_if_due() {
  if (!flush_due_) return {};
  return pages_->sync().map([this] { flush_due_ = false; });
}

Stored<Result<outcome::LogRead>> Storage::read_log(ShardId shard, job::ReadLog read) const {
  // Write-back waits for flushes and needs space. What was written back as committed cannot have changed
  // since.
  if (journal_ != nullptr) {
    LogReader stored{*log_, shard};
    const LogMeta meta = stored.meta().value_or(std::nullopt).value_or(LogMeta{});
    if (!meta.incomplete && meta.base.index < read.first && read.first <= meta.commit)
      return stored.read({read.first, std::min(read.last, meta.commit), read.max_bytes});
  }
  return catch_up(shard).map([&] { return LogReader{*log_, shard}.read(read); });
}

DiskResult Storage::read_snapshot(const DiskJob& job, std::size_t max_bytes) {
  const auto reader = snapshots_.try_emplace({job.shard, job.serial}, *pages_, job.shard).first;
  Result<outcome::SnapshotRead> read = reader->second.read(max_bytes);
  const bool ended = !read || read->last;
  DiskResult result = result_of(job, std::move(read));
  if (std::holds_alternative<outcome::Damaged>(result.outcome)) {
    result.second_look = outcome::Scrubbed{
        scrub_slice(*pages_, job.shard, reader->second.next_key(), max_bytes + rescrubbed_bytes).damage};
  }
  if (ended) snapshots_.erase(reader);
  return result;
}

}  // namespace bloomery::node
