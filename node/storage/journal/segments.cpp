#include "node/storage/journal/segments.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/journal_record.hpp"

namespace bloomery::node {
namespace {

// Entries are filed, and so written twice, once they are no more than this part of their segment.
constexpr std::uint64_t leftover_share = 16;

// What is left of an older record may outlast two uses of a segment and the time between them. Together they
// must be less than the 75 minutes that a dropped filter may stay in the log.
constexpr unsigned most_periods_in_use = 30;
constexpr unsigned most_periods_free = 5;

constexpr std::size_t zeroed_at_once = 128 * limits::kib;

}  // namespace

Stored<void> Segments::count_references() {
  const auto found = log_->references({make_key(ShardId{0}), make_key(ShardId{limits::shards})});
  if (!found) return tl::unexpected{found.error()};
  for (const Reference& reference : found->references) refer(reference);
  if (found->whole) return {};
  return files_->list().map([this](const std::vector<SegmentId>& segments) {
    for (const SegmentId segment : segments) used_[segment].kept = true;
  });
}

Stored<void> Segments::start_anew() {
  for (auto& [segment, used] : used_) {
    if (Stored<void> filed = file_entries(segment, used); !filed) return filed;
  }
  if (Stored<void> saved = used_.empty() ? Stored<void>{} : save(); !saved) return saved;
  used_.clear();
  const Stored<std::vector<SegmentId>> old = files_->list();
  if (!old) return tl::unexpected{old.error()};
  for (const SegmentId segment : *old) {
    if (segment < JournalFiles::permanent) continue;
    if (Stored<void> removed = files_->remove(segment); !removed) return removed;
  }
  return make(0).and_then([this] { return make(1); }).map([this] { free_ = {{1, {.clean = true}}}; });
}

// It has its size from the start, so that one which was cut short does not pass for a shorter history.
Stored<void> Segments::make(SegmentId segment) {
  return files_->make(segment, sizes_.room_bytes())
      .and_then([&] { return files_->open(segment); })
      .and_then([this](const std::unique_ptr<File>& file) {
        return file->write(sizes_.bytes - 1, std::string(1, '\0')).and_then([&] { return file->sync(); });
      });
}

void Segments::refer(const Reference& reference) {
  Share& share =
      used_[reference.segment].shares.try_emplace(reference.shard, Share{reference.last}).first->second;
  share = {std::min(share.first, reference.last), std::max(share.last, reference.last),
           share.bytes + reference.bytes()};
}

void Segments::close(SegmentId segment, bool saved) {
  Used& used = used_[segment];
  used.closed = true;
  used.saved = saved;
}

Stored<void> Segments::save() {
  return log_->sync().map([this] {
    for (auto& [segment, used] : used_) used.saved = true;
  });
}

std::uint64_t Segments::needed_bytes(const Used& used) const {
  std::uint64_t bytes = 0;
  for (const auto& [shard, share] : used.shares)
    bytes += writer_->may_hold(shard, share.first, share.last) ? share.bytes : 0;
  return bytes;
}

std::uint64_t Segments::needed_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [segment, used] : used_) bytes += needed_bytes(used);
  return bytes;
}

std::optional<SegmentId> Segments::take() {
  const std::scoped_lock lock{free_mutex_};
  const auto spare =
      std::ranges::find_if(free_, [this](const auto& one) { return log_->have_ended(one.second.snapshots); });
  return spare == free_.end() ? std::nullopt : std::optional{free_.extract(spare).key()};
}

bool Segments::has_spare() {
  const std::scoped_lock lock{free_mutex_};
  return std::ranges::any_of(free_,
                             [this](const auto& one) { return log_->have_ended(one.second.snapshots); });
}

Stored<void> Segments::provide(bool short_of_space) {
  if (has_spare()) return {};
  std::optional<std::pair<std::uint64_t, SegmentId>> cheapest;
  for (const auto& [segment, used] : used_) {
    const std::pair cost{needed_bytes(used), segment};
    if (used.closed && !used.kept && (!cheapest || cost < *cheapest)) cheapest = cost;
  }
  if (!cheapest) return grow();
  if (!short_of_space && cheapest->first > sizes_.bytes / leftover_share && used_.size() < sizes_.most) {
    if (Stored<void> grown = grow(); !failed_with(grown, DiskError::Kind::no_space)) return grown;
  }
  const auto is_cheapest = [&cheapest](SegmentId segment, const Used& /*used*/) {
    return segment == cheapest->second;
  };
  return retire_if(is_cheapest).and_then([this] { return has_spare() ? Stored<void>{} : grow(); });
}

Stored<void> Segments::grow() {
  return files_->list().and_then([this](const std::vector<SegmentId>& taken) {
    SegmentId segment = JournalFiles::permanent;
    while (std::ranges::count(taken, segment) > 0 || used_.contains(segment)) ++segment;
    Stored<void> made = make(segment);
    if (!made) return files_->remove(segment).and_then([&made] { return made; });
    const std::scoped_lock lock{free_mutex_};
    free_[segment] = {.clean = true};
    return made;
  });
}

Stored<void> Segments::file_entries(SegmentId segment, Used& used) {
  for (const auto& [shard, share] : used.shares) {
    if (!writer_->may_hold(shard, 0, share.last)) continue;
    // Even if no reference is left: one that a conflict cut short has had its head filed.
    used.saved = false;
    const auto found = log_->references({run_key(shard, share.first), run_key(shard, share.last + 1)});
    if (!found) return tl::unexpected{found.error()};
    used.kept = used.kept || !found->whole;
    for (const Reference& reference : found->references) {
      if (reference.segment != segment) continue;
      if (Stored<void> filed = log_->file(reference); !filed) return filed;
    }
  }
  used.shares.clear();
  return {};
}

// The trims that made a segment needless need no save: a start finds them in later records.
Stored<void> Segments::retire_if(const std::function<bool(SegmentId, const Used&)>& chosen) {
  std::vector<SegmentId> retired;
  bool saved = true;
  for (auto& [segment, used] : used_) {
    if (!used.closed || used.kept || !chosen(segment, used)) continue;
    if (Stored<void> filed = file_entries(segment, used); !filed) return filed;
    if (used.kept) continue;
    retired.push_back(segment);
    saved = saved && used.saved;
  }
  return (saved ? Stored<void>{} : save()).map([&] {
    const std::scoped_lock lock{free_mutex_};
    for (const SegmentId segment : retired) {
      used_.erase(segment);
      free_[segment] = {log_->release(segment)};
    }
  });
}

Stored<void> Segments::clean_if(const std::function<bool(SegmentId, const Free&)>& chosen) {
  const auto wanted = [&](const auto& one) {
    return (!one.second.clean || one.first >= JournalFiles::permanent) &&
           log_->have_ended(one.second.snapshots) && chosen(one.first, one.second);
  };
  for (std::unique_lock lock{free_mutex_};;) {
    const auto next = std::ranges::find_if(free_, wanted);
    if (next == free_.end()) return {};
    auto held = free_.extract(next);
    const bool stays = held.key() < JournalFiles::permanent;
    lock.unlock();
    Stored<void> cleaned = stays ? zero(held.key()) : files_->remove(held.key());
    lock.lock();
    held.mapped().clean = cleaned.has_value();
    if (stays || !cleaned) free_.insert(std::move(held));
    if (!cleaned) return cleaned;
  }
}

Stored<void> Segments::shrink() {
  const auto is_needless = [this](SegmentId /*segment*/, const Used& used) {
    return used.saved && needed_bytes(used) == 0;
  };
  const auto is_surplus = [this](SegmentId segment, const Free& /*free*/) {
    return segment >= JournalFiles::permanent && segment != free_.begin()->first;
  };
  return retire_if(is_needless).and_then([&] { return clean_if(is_surplus); });
}

bool Segments::grow_older(SegmentId current) {
  for (auto& [segment, used] : used_) ++used.periods;
  const std::scoped_lock lock{free_mutex_};
  for (auto& [segment, free] : free_) ++free.periods;
  return used_[current].periods >= most_periods_in_use;
}

Stored<bool> Segments::purge(Purge extent) {
  const auto is_due = [&](SegmentId /*segment*/, const Used& used) {
    return extent == Purge::everything || used.periods >= most_periods_in_use || needed_bytes(used) == 0;
  };
  const auto is_idle = [&](SegmentId segment, const Free& free) {
    const bool is_the_spare = free.clean && segment == free_.begin()->first;
    return !is_the_spare && (extent != Purge::by_age || free.periods >= most_periods_free);
  };
  return retire_if(is_due).and_then([&] { return clean_if(is_idle); }).map([this] {
    const std::scoped_lock lock{free_mutex_};
    return std::ranges::all_of(free_, [](const auto& one) { return one.second.clean; });
  });
}

Stored<void> Segments::zero(SegmentId segment, std::uint64_t first) const {
  return files_->open(segment).and_then([first](const std::unique_ptr<File>& file) {
    std::string bytes;
    for (std::uint64_t offset = first;; offset += bytes.size()) {
      if (Stored<void> got = file->read(offset, zeroed_at_once, bytes); !got) return got;
      if (bytes.empty()) return first == 0 ? file->sync() : Stored<void>{};
      const std::size_t last = bytes.find_last_not_of('\0');
      if (last == std::string::npos) continue;
      const std::string zeros(std::min<std::size_t>(bytes.size(), journal::in_whole_blocks(last + 1)), '\0');
      if (Stored<void> written = file->write(offset, zeros); !written) return written;
    }
  });
}

}  // namespace bloomery::node
