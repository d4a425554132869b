#include "node/storage/journal/log_store.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "node/shard/payload.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr char entry_tag = 'e';
constexpr char meta_tag = 'm';
constexpr LogIndex max_index = std::numeric_limits<LogIndex>::max() - 1;

// A run ends once it weighs this much, so that a reader of one entry decodes little else.
constexpr std::uint64_t run_bytes = 256 * limits::kib;

// A reference's key is all that the database must compact of it, so it may stand for more.
constexpr std::uint64_t reference_bytes = 512 * limits::kib;

using Run = std::vector<EntryPtr>;

LogIndex index_of(const EntryPtr& entry) { return entry->position.index; }

void keep_only(Run& entries, LogIndex after, LogIndex through) {
  entries.erase(std::ranges::upper_bound(entries, through, {}, index_of), entries.end());
  entries.erase(entries.begin(), std::ranges::upper_bound(entries, after, {}, index_of));
}

bool leads_up_to(LogIndex last, const Run& entries) {
  if (entries.size() > last) return false;
  LogIndex index = last - entries.size();
  return std::ranges::all_of(entries, [&](const EntryPtr& entry) { return index_of(entry) == ++index; });
}

// Empty unless the value holds consecutive, well-formed entries that end at the key's index.
Run unseal_run(ShardId shard, std::string_view key, std::string_view value) {
  Run run = unseal<Run>(key, value).value_or(Run{});
  if (run.empty() || key != run_key(shard, index_of(run.back())) || !leads_up_to(index_of(run.back()), run))
    return {};
  if (!std::ranges::all_of(run, [](const EntryPtr& entry) { return well_formed(entry->payload); })) return {};
  return run;
}

void put_runs(Batch& batch, ShardId shard, const Run& entries) {
  for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
    std::uint64_t bytes = 0;
    while (end != entries.end() && bytes < run_bytes) bytes += weight(**end++);
    const Run run(first, end);
    std::string key = run_key(shard, index_of(run.back()));
    std::string value = seal(key, run, bytes);
    batch.put(std::move(key), std::move(value));
  }
}

void add_references(ShardId shard, std::span<const LogChange::Placed> placed,
                    std::vector<Reference>& references) {
  std::uint64_t bytes = reference_bytes;
  for (const auto& [segment, last, piece] : placed) {
    if (bytes >= reference_bytes || references.back().segment != segment ||
        references.back().last + piece.entries != last) {
      references.push_back({segment, shard});
      bytes = 0;
    }
    references.back().last = last;
    references.back().pieces.push_back(piece);
    bytes += piece.bytes;
  }
}

// The entries to keep of a stored run that goes on past them. Those of a damaged run are lost, which a reader
// will report.
Stored<Run> head_of_cut_run(Database& log, ShardId shard, const LogChange& write) {
  Run head;
  const auto take = [&](std::string_view key, std::string_view value) {
    if (key != run_key(shard, write.kept_through)) head = unseal_run(shard, key, value);
    return false;
  };
  const Stored<void> scanned =
      log.snapshot()->scan(run_key(shard, write.kept_through), log_meta_key(shard), take);
  if (!scanned && scanned.error().kind != DiskError::Kind::corruption) return tl::unexpected{scanned.error()};
  keep_only(head, write.kept_after, write.kept_through);
  return head;
}

void erase_runs(Batch& batch, ShardId shard, LogIndex after, LogIndex through) {
  if (after < through) batch.erase(run_key(shard, after + 1), run_key(shard, through + 1));
}

}  // namespace

std::string log_meta_key(ShardId shard) { return make_key(shard, meta_tag); }

std::string run_key(ShardId shard, LogIndex last) { return make_key(shard, entry_tag, last); }

bool well_formed(const job::WriteLog& write) {
  const LogMeta& meta = write.meta;
  return meta.base.index <= meta.last && meta.last <= max_index && leads_up_to(meta.last, write.entries);
}

LogIndex LogChange::move_bounds(const LogMeta& next, std::size_t new_entries) {
  INVARIANT(next.base.index <= next.last && new_entries <= next.last);
  meta = next;
  const LogIndex untouched = meta.last - new_entries;
  kept_after = std::max(kept_after, meta.base.index);
  kept_through = std::min(kept_through, untouched);
  return untouched;
}

void LogChange::include(const job::WriteLog& write) {
  INVARIANT(placed.empty() && (write.entries.empty() || index_of(write.entries.back()) == write.meta.last));
  keep_only(entries, 0, move_bounds(write.meta, write.entries.size()));
  entries.insert(entries.end(), write.entries.begin(), write.entries.end());
  keep_only(entries, meta.base.index, meta.last);
}

void LogChange::include(const LogMeta& next, SegmentId segment, Piece piece) {
  INVARIANT(entries.empty());
  const LogIndex untouched = move_bounds(next, piece.entries);
  while (!placed.empty() && placed.back().last - placed.back().piece.entries >= untouched) placed.pop_back();
  if (!placed.empty() && placed.back().last > untouched) {
    Placed& cut = placed.back();
    cut.piece.entries -= static_cast<std::uint32_t>(std::exchange(cut.last, untouched) - untouched);
  }
  if (piece.entries > 0) placed.push_back({segment, meta.last, piece});
  placed.erase(placed.begin(), std::ranges::upper_bound(placed, meta.base.index, {}, &Placed::last));
}

Stored<void> LogWriter::write(std::span<const DiskJob> jobs) {
  LogChanges changes;
  for (const DiskJob& job : jobs) changes[job.shard].include(std::get<job::WriteLog>(job.work));
  return write(changes);
}

bool LogWriter::may_hold(ShardId shard, LogIndex first, LogIndex last) const {
  const auto found = extents_.find(shard);
  return found == extents_.end() || (found->second.base < last && first <= found->second.last);
}

Stored<void> LogWriter::write(const LogChanges& changes, std::optional<Record> also,
                              const std::function<void(const Reference&)>& on_stored) {
  // Taken out until the write succeeds: a shard with no extent has all else erased, which is always right.
  std::map<ShardId, Extent> written;
  std::vector<Reference> references;
  Batch batch;
  for (const auto& [shard, write] : changes) {
    written.insert(extents_.extract(shard));
    Extent& extent = written.try_emplace(shard, Extent{0, max_index}).first->second;
    erase_runs(batch, shard, extent.base, std::min(extent.last, write.kept_after));
    erase_runs(batch, shard, std::max(extent.base, write.kept_through), extent.last);
    if (write.kept_after < write.kept_through && write.kept_through < extent.last) {
      const Stored<Run> head = head_of_cut_run(*log_, shard, write);
      if (!head) return tl::unexpected{head.error()};
      put_runs(batch, shard, *head);
    }
    extent = {write.meta.base.index, write.meta.last};
    put_runs(batch, shard, write.entries);
    add_references(shard, write.placed, references);
    const std::string key = log_meta_key(shard);
    batch.put(key, seal(key, write.meta));
  }
  for (const Reference& reference : references) {
    Record stored = reference.record();
    batch.put(std::move(stored.key), std::move(stored.value));
  }
  if (also) batch.put(std::move(also->key), std::move(also->value));
  return log_->write(batch).map([&] {
    extents_.merge(written);
    std::ranges::for_each(references, on_stored);
  });
}

Result<std::optional<LogMeta>> LogReader::meta() {
  const std::string key = log_meta_key(shard_);
  const auto value = snapshot_->get(key);
  if (!value) return damage("its bounds cannot be read: " + value.error().message);
  if (const std::optional<std::string>& sealed = *value) {
    std::optional<LogMeta> meta = unseal<LogMeta>(key, *sealed);
    if (Result<void> known = check_not_newer(key, *sealed); !known) return fail(known.error());
    if (!meta || meta->base.index > meta->last || meta->last > max_index)
      return damage("its bounds are corrupt");
    return meta;
  }
  bool has_entries = false;
  const auto scanned = snapshot_->scan(run_key(shard_, 0), key, [&](std::string_view, std::string_view) {
    has_entries = true;
    return false;
  });
  if (!scanned || has_entries) return damage("its bounds are missing");
  return std::nullopt;
}

Result<void> LogReader::scan(LogIndex first, LogIndex last, const std::function<bool(EntryPtr)>& visit) {
  if (first > last) return {};
  LogIndex next = first;
  bool stopped = false;
  std::string_view fault = "is missing";
  Result<void> known;
  const auto decode = [&](std::string_view key, std::string_view value) {
    Run run = unseal_run(shard_, key, value);
    if (run.empty()) {
      fault = "is corrupt";
      known = check_not_newer(key, value);
    }
    if (run.empty() || index_of(run.front()) > next) return false;
    keep_only(run, next - 1, last);
    for (auto entry = run.begin(); entry != run.end() && !stopped; ++entry, ++next) stopped = !visit(*entry);
    return !stopped && next <= last;
  };
  const Stored<void> scanned = snapshot_->scan(run_key(shard_, first), log_meta_key(shard_), decode);
  if (!scanned) return damage(fmt::format("entry {} cannot be read: {}", next, scanned.error().message));
  if (!known) return known;
  if (!stopped && next <= last) return damage(fmt::format("entry {} {}", next, fault));
  return {};
}

Result<outcome::LogRead> LogReader::read(const job::ReadLog& job) {
  const auto found = meta();
  if (!found) return fail(found.error());
  const LogMeta bounds = found->value_or(LogMeta{});
  outcome::LogRead read;
  if (job.first <= bounds.base.index) return read;
  std::uint64_t bytes = 0;
  const auto keep = [&](EntryPtr entry) {
    bytes += weight(*entry);
    read.entries.push_back(std::move(entry));
    return bytes < job.max_bytes;
  };
  return scan(job.first, std::min(job.last, bounds.last), keep).map([&read] { return std::move(read); });
}

tl::unexpected<Error> LogReader::damage(std::string_view what) const {
  return fail(ErrorCode::unavailable, "the log of shard {} is damaged: {}", shard_, what);
}

}  // namespace bloomery::node
