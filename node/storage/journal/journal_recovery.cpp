// How a start finds the end of the journal, and tells damage from a crash (R19).

#include <algorithm>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/journal.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint64_t read_at_once = 512 * limits::kib;

}  // namespace

Stored<void> Journal::recover() {
  const Stored<std::vector<SegmentId>> segments = files_->list();
  if (!segments) return tl::unexpected{segments.error()};
  return load_progress()
      .and_then([this] { return segments_.count_references(); })
      .and_then([&] { return index_found(*segments); })
      .and_then([&](const std::vector<SegmentId>& read_from) {
        end_ = stamped_ ? indexed_ : Mark{indexed_.number};
        appended_ = end_.number;
        return check_nothing_lost(*segments).and_then([&] {
          for (const SegmentId segment : *segments) {
            if (segment != end_.segment)
              segments_.close(segment, std::ranges::count(read_from, segment) == 0);
          }
          return stamped_ ? secure_recovered(read_from) : begin_stamps();
        });
      })
      .and_then([this] { return files_->note().write(0, journal::encode_note({salt_, end_.number})); })
      .and_then([this] { return sync_note(); })
      .map([this] { std::string{}.swap(incoming_); });
}

Stored<void> Journal::load_progress() {
  const auto stored = log_.snapshot()->get(journal::progress_key);
  if (!stored) return tl::unexpected{stored.error()};
  const auto progress =
      unseal<Progress>(journal::progress_key, stored->value_or(""), wire::Layout::journal_progress);
  if (!progress) return corruption("it has lost its place in the journal");
  salt_ = progress->salt;
  least_bytes_ = progress->least_bytes;
  indexed_ = progress->indexed;
  stamped_ = progress->stamped;
  return {};
}

Stored<std::optional<journal::RecordId>> Journal::read_note() const {
  std::string sector;
  return files_->note().read(0, journal::sector_bytes, sector).map([&sector] {
    return journal::decode_note(sector);
  });
}

Stored<std::optional<Journal::ReadRecord>> Journal::read(Mark start) {
  const auto read_record = stamped_ ? journal::read_record : journal::v1::read_record;
  const Stored<journal::Found> found =
      files_->open(start.segment).and_then([&](const std::unique_ptr<File>& file) {
        return read_record(*file, start.offset, {salt_, start.number}, incoming_);
      });
  if (!found) return tl::unexpected{found.error()};
  if (found->state == journal::Found::State::corrupt) last_corrupt_ = start.number;
  if (found->state != journal::Found::State::whole) return std::nullopt;

  const std::string key = make_key(salt_, start.number);
  auto writes = unseal<std::vector<ShardWrite>>(key, found->payload, wire::Layout::journal_writes);
  if (const Result<void> known = writes ? Result<void>{} : check_not_newer(key, found->payload); !known)
    return tl::unexpected{DiskError{DiskError::Kind::io, known.error().message}};
  const auto fits = [](const ShardWrite& one) {
    return one.shard < limits::shards && well_formed(one.write);
  };
  if (!writes || !std::ranges::all_of(*writes, fits)) {
    last_corrupt_ = start.number;
    return std::nullopt;
  }
  const Mark end{start.number, start.segment, start.offset + found->stored_bytes};
  return ReadRecord{start, end, *std::move(writes), found->payload};
}

Stored<std::optional<Journal::ReadRecord>> Journal::read_after(Mark previous,
                                                               std::span<const SegmentId> segments) {
  Stored<std::optional<ReadRecord>> next = std::nullopt;
  if (std::ranges::count(segments, previous.segment) > 0)
    next = read({previous.number + 1, previous.segment, previous.offset});
  for (auto other = segments.begin(); next && !*next && other != segments.end(); ++other)
    next = read({previous.number + 1, *other, 0});
  return next;
}

// Stops at a record that is missing or corrupt, and gives the segments that it took records from. A record
// that the note does not vouch for may be only in the system's cache, so it is filed, and not referred to.
Stored<std::vector<SegmentId>> Journal::index_found(std::span<const SegmentId> segments) {
  const std::optional<journal::RecordId> noted = read_note().value_or(std::nullopt);
  const std::uint64_t synced = stamped_ && noted && noted->salt == salt_ ? noted->number : 0;
  std::vector<SegmentId> read_from;
  Unindexed found;
  for (std::uint64_t held_bytes = 0;;) {
    const Stored<std::optional<ReadRecord>> next = read_after(found.through.value_or(indexed_), segments);
    if (!next) return tl::unexpected{next.error()};
    const std::optional<ReadRecord>& record = *next;
    if (!record || record->end.number == synced + 1 || held_bytes >= read_at_once) {
      if (Stored<void> indexed = index(found); !indexed) return tl::unexpected{indexed.error()};
      held_bytes = 0;
    }
    if (!record) return read_from;
    if (record->end.number <= synced) {
      found.refer_to(record->start, record->writes, record->payload);
    } else {
      found.include(record->writes);
      held_bytes += record->payload.size();
    }
    found.through = record->end;
    if (read_from.empty() || read_from.back() != record->end.segment)
      read_from.push_back(record->end.segment);
  }
}

Stored<void> Journal::check_whole(SegmentId segment) {
  return files_->open(segment).and_then([&](const std::unique_ptr<File>& file) {
    return file->read(least_bytes_ - 1, 1, incoming_).and_then([&]() -> Stored<void> {
      if (!incoming_.empty()) return {};
      return corruption(fmt::format("file {} of the journal was cut short", segment));
    });
  });
}

// Only the last record can be torn by a crash, and only if nothing says that it was synced (R19). What is
// wrong with an indexed one is found by the reader of its shard's log.
Stored<void> Journal::check_nothing_lost(std::span<const SegmentId> segments) {
  const std::uint64_t next = indexed_.number + 1;
  if (last_corrupt_ == next) return corruption(fmt::format("record {} of the journal is corrupt", next));
  for (SegmentId segment = 0; segment < JournalFiles::permanent; ++segment) {
    if (Stored<void> whole = check_whole(segment); !whole) return whole;
  }
  if (const auto current = files_->open(indexed_.segment); !current) return tl::unexpected{current.error()};

  std::map<std::uint64_t, Mark> pending;
  for (const SegmentId segment : segments) {
    if (Stored<void> searched = find_pending(segment, true, pending); !searched) return searched;
  }
  if (const auto later = pending.upper_bound(next); later != pending.end()) {
    return corruption(
        fmt::format("record {} of the journal is corrupt or missing, and {} follows it", next, later->first));
  }
  return read_note().and_then([&](std::optional<journal::RecordId> synced) -> Stored<void> {
    if (synced && synced->salt != salt_) return corruption("it is not the log that was last used here");
    if (!synced || synced->number < next) return {};
    return corruption(
        fmt::format("record {} of the journal is missing, though {} were synced", next, synced->number));
  });
}

Stored<void> Journal::find_pending(SegmentId segment, bool trust_start,
                                   std::map<std::uint64_t, Mark>& found) {
  const auto number_in = stamped_ ? journal::number_in : journal::v1::number_in;
  return files_->open(segment).and_then([&](const std::unique_ptr<File>& file) -> Stored<void> {
    std::string blocks;
    for (std::uint64_t offset = 0;; offset += blocks.size()) {
      Stored<void> got = file->read(offset, offset == 0 ? block_bytes : read_at_once, blocks);
      if (!got || blocks.empty()) return got;
      for (std::size_t block = 0; block < blocks.size(); block += block_bytes) {
        const std::uint64_t number = number_in(std::string_view{blocks}.substr(block), salt_).value_or(0);
        if (number > indexed_.number) {
          found.try_emplace(number, Mark{number, segment, offset + block});
        } else if (number > 0 && offset == 0 && trust_start && segment != indexed_.segment) {
          return {};
        }
      }
    }
  });
}

// What was read may never have been synced, so it is before anyone relies on it.
Stored<void> Journal::secure_recovered(std::span<const SegmentId> read_from) {
  save_due_ = !read_from.empty();
  Stored<void> saved = save();
  if (!failed_with(saved, DiskError::Kind::no_space)) return saved;
  for (const SegmentId segment : read_from) {
    const auto sync = [](const std::unique_ptr<File>& file) { return file->sync(); };
    if (Stored<void> synced = files_->open(segment).and_then(sync); !synced) return synced;
  }
  return {};
}

// Bytes without stamps would pass for corrupt sectors.
Stored<void> Journal::begin_stamps() {
  return save()
      .and_then([this] { return segments_.zero(0); })
      .and_then([this] { return segments_.zero(1); })
      .and_then([this] {
        stamped_ = true;
        indexed_ = end_;
        return writer_.write(LogChanges{}, progress_record(indexed_));
      })
      .and_then([this] { return log_.sync(); });
}

Stored<bool> Journal::salvage() {
  const std::optional<journal::RecordId> synced = read_note().value_or(std::nullopt);
  if (least_bytes_ == 0 && synced) salt_ = synced->salt;
  std::map<std::uint64_t, Mark> pending;
  const Stored<std::vector<SegmentId>> segments = files_->list();
  bool readable = segments.has_value();
  for (const SegmentId segment : segments.value_or(std::vector<SegmentId>{}))
    readable = find_pending(segment, false, pending) && readable;
  // If it is not known how far the journal is indexed, an old record must not take a log back.
  const auto is_stale = [this](const ShardWrite& one) {
    const std::optional<LogMeta> stored = LogReader{log_, one.shard}.meta().value_or(std::nullopt);
    return stored && one.write.meta.last <= stored->last && !one.write.meta.record.newer_than(stored->record);
  };
  for (const auto& [number, start] : pending) {
    std::optional<ReadRecord> record = read(start).value_or(std::nullopt);
    if (!record) continue;
    if (least_bytes_ == 0) std::erase_if(record->writes, is_stale);
    Unindexed found;
    found.include(record->writes);
    if (Stored<void> written = writer_.write(found.changes); !written) return tl::unexpected{written.error()};
  }
  return readable && pending.empty() && synced && synced->salt == salt_ && synced->number <= indexed_.number;
}

}  // namespace bloomery::node
