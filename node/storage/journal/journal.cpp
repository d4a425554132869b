#include "node/storage/journal/journal.hpp"

#include <algorithm>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

// A start reads about this many segments, and a save costs a flush of the database.
constexpr std::uint64_t turns_between_saves = 4;

// A purge takes everything if no more segments than this were filled since the last, and are needed.
constexpr std::uint64_t quiet_segments = 2;

// A reader of one entry decodes all of its piece.
constexpr std::uint64_t most_joined_bytes = 256 * limits::kib;

}  // namespace

void Journal::Unindexed::refer_to(Mark start, std::span<const ShardWrite> writes, std::string_view payload) {
  codec::FieldReader items{payload.substr(0, payload.size() - seal_size)};
  for (const auto& [shard, write] : writes) {
    const std::string_view item = items.field().bytes;
    const Piece piece{journal::place_of(start.offset, static_cast<std::size_t>(item.data() - payload.data())),
                      static_cast<std::uint32_t>(item.size()),
                      static_cast<std::uint32_t>(write.entries.size()), checksum({}, item)};
    changes[shard].include(write.meta, start.segment, piece);
    items.advance();
  }
}

void Journal::Unindexed::include(std::span<const ShardWrite> writes) {
  for (const auto& [shard, write] : writes) changes[shard].include(write);
}

Record Journal::progress_record(Mark indexed) const {
  return {journal::progress_key,
          seal(journal::progress_key, Progress{salt_, least_bytes_, indexed, stamped_})};
}

Stored<void> Journal::create(std::uint64_t salt) {
  salt_ = salt;
  least_bytes_ = segment_bytes_;
  return segments_.count_references()
      .and_then([this] { return segments_.start_anew(); })
      .and_then([this] { return files_->note().write(0, journal::encode_note({salt_, 0})); })
      .and_then([this] { return files_->note().sync(); })
      .and_then([this] { return writer_.write(LogChanges{}, progress_record(indexed_)); })
      .and_then([this] { return log_.sync(); });
}

// A shard's writes that only append become one, which saves their bounds and makes one piece to read.
std::vector<Journal::ShardWrite> Journal::join(std::span<const DiskJob> jobs) {
  std::vector<const DiskJob*> sorted;
  sorted.reserve(jobs.size());
  for (const DiskJob& job : jobs) sorted.push_back(&job);
  std::ranges::sort(sorted, {}, [](const DiskJob* job) { return std::pair{job->shard, job}; });

  std::vector<ShardWrite> writes;
  writes.reserve(jobs.size());
  std::uint64_t bytes = 0;
  for (const DiskJob* job : sorted) {
    const auto& next = std::get<job::WriteLog>(job->work);
    job::WriteLog* last =
        !writes.empty() && writes.back().shard == job->shard ? &writes.back().write : nullptr;
    if (last != nullptr && bytes < most_joined_bytes && next.meta.base == last->meta.base &&
        next.meta.last == last->meta.last + next.entries.size()) {
      last->meta = next.meta;
      last->entries.insert(last->entries.end(), next.entries.begin(), next.entries.end());
    } else {
      writes.push_back({job->shard, next});
      bytes = 0;
    }
    for (const EntryPtr& entry : next.entries) bytes += weight(*entry);
  }
  return writes;
}

Stored<void> Journal::turn() {
  // The last record of an earlier use may have reached further, and nothing else would overwrite it.
  if (end_.offset >= segment_bytes_) {
    if (Stored<void> zeroed = segments_.zero(end_.segment, end_.offset); !zeroed) return zeroed;
  }
  std::optional<SegmentId> next = segments_.take();
  if (!next) {
    const std::scoped_lock lock{index_mutex_};
    while (!(next = segments_.take())) {
      if (Stored<void> ready = index_appended().and_then([this] { return segments_.provide(); }); !ready)
        return ready;
    }
  }
  const std::scoped_lock lock{appended_mutex_};
  unindexed_.closed.push_back(end_.segment);
  unindexed_.through = end_ = {end_.number, *next, 0};
  open_segment_.reset();
  if (++turns_ % turns_between_saves == 0) save_due_ = true;
  turned_ = true;
  return {};
}

Stored<void> Journal::append(std::span<const DiskJob> jobs) {
  const std::scoped_lock lock{append_mutex_};
  if (Stored<void> room = end_.offset >= segment_bytes_ ? turn() : Stored<void>{}; !room) return room;
  if (!open_segment_) {
    Stored<std::unique_ptr<File>> opened = files_->open(end_.segment);
    if (!opened) return tl::unexpected{opened.error()};
    open_segment_ = *std::move(opened);
  }
  const journal::RecordId id{salt_, end_.number + 1};
  const std::vector<ShardWrite> writes = join(jobs);
  outgoing_.clear();
  codec::append(outgoing_, writes);
  seal_bytes(make_key(id.salt, id.number), outgoing_);
  const std::string_view blocks = journal::frame(id, outgoing_, framed_);
  return open_segment_->write(end_.offset, blocks)
      .and_then([this] { return open_segment_->sync(); })
      .and_then([&] { return files_->note().write(0, journal::encode_note(id)); })
      .map([&] {
        const std::scoped_lock appending{appended_mutex_};
        unindexed_.refer_to(end_, writes, outgoing_);
        unindexed_.through = end_ = {id.number, end_.segment, end_.offset + blocks.size()};
        appended_ = id.number;
        if (outgoing_.capacity() <= limits::mib) return;
        std::string{}.swap(outgoing_);
        std::string{}.swap(framed_);
      });
}

Stored<void> Journal::sync_note() {
  const std::uint64_t written = appended_;
  if (noted_ == written) return {};
  return files_->note().sync().map([&] { noted_ = written; });
}

Stored<void> Journal::index(Unindexed& unindexed) {
  if (!unindexed.through) return {};
  const Mark through = *unindexed.through;
  const auto count = [this](const Reference& reference) { segments_.refer(reference); };
  return writer_.write(unindexed.changes, progress_record(through), count).map([&] {
    for (const SegmentId segment : unindexed.closed) segments_.close(segment, false);
    indexed_ = through;
    unindexed = {};
  });
}

Stored<void> Journal::index_appended() {
  return index(indexing_).and_then([this] {
    std::unique_lock lock{appended_mutex_};
    std::swap(indexing_, unindexed_);
    lock.unlock();
    return index(indexing_);
  });
}

Stored<void> Journal::catch_up() {
  const std::scoped_lock lock{index_mutex_};
  return index_appended();
}

Stored<void> Journal::catch_up(ShardId shard) {
  const std::scoped_lock lock{index_mutex_};
  std::unique_lock appending{appended_mutex_};
  if (!indexing_.changes.contains(shard) && !unindexed_.changes.contains(shard)) return {};
  appending.unlock();
  return index_appended();
}

Stored<void> Journal::save() {
  const std::scoped_lock lock{index_mutex_};
  const bool was_due = save_due_.exchange(false);
  Stored<void> saved = index_appended().and_then([this] { return segments_.save(); });
  if (!saved && was_due) save_due_ = true;
  return saved;
}

Stored<void> Journal::tend(bool short_of_space) {
  turned_ = false;
  std::unique_lock lock{index_mutex_};
  // First, as all else may need the space that this gives.
  if (Stored<void> shrunk = short_of_space ? segments_.shrink() : Stored<void>{}; !shrunk) return shrunk;
  lock.unlock();
  if (Stored<void> saved = save_due_ ? save() : Stored<void>{}; !saved) return saved;
  lock.lock();
  return index_appended().and_then([&] { return segments_.provide(short_of_space); });
}

Stored<bool> Journal::purge_segments(Segments::Purge extent) {
  const std::scoped_lock lock{index_mutex_};
  return index_appended().and_then([&] { return segments_.purge(extent); });
}

Stored<void> Journal::purge() {
  using Purge = Segments::Purge;
  const std::uint64_t last = appended_;
  if (purged_ == last) return {};
  std::unique_lock lock{index_mutex_};
  if (Stored<void> indexed = index_appended(); !indexed) return indexed;
  const bool too_old = segments_.grow_older(indexed_.segment);
  const std::uint64_t turns = turns_;
  Purge extent =
      segments_.needed_bytes() <= quiet_segments * segment_bytes_ ? Purge::everything : Purge::all_free;
  if (turns - std::exchange(turns_at_purge_, turns) > quiet_segments) extent = Purge::by_age;
  lock.unlock();

  const Stored<bool> others = purge_segments(extent);
  if (!others) return tl::unexpected{others.error()};
  if (extent != Purge::everything && !too_old) return {};
  std::unique_lock appending{append_mutex_};
  if (Stored<void> left = turn(); !left) return left;
  appending.unlock();
  ++turns_at_purge_;
  return purge_segments(extent).map([&](bool clean) {
    if (clean && *others && extent == Purge::everything) purged_ = last;
  });
}

}  // namespace bloomery::node
