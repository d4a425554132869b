#include "node/storage/journal/journal.hpp"

#include <limits>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr const char* progress_key = "j";

// Written back together: enough for long runs, and little enough for the processor's cache.
constexpr std::uint64_t write_back_bytes = 512 * limits::kib;

// An append may have to wait while this much is zeroed.
constexpr std::size_t wiping_bytes = 128 * limits::kib;

constexpr std::array<std::uint8_t, 2> both_files{0, 1};

struct ShardWrite {
  ShardId shard = 0;
  job::WriteLog write;
};

std::uint8_t other(std::uint8_t file) { return file == 0 ? 1 : 0; }

void shrink(std::string& buffer) {
  if (buffer.capacity() > limits::mib) std::string{}.swap(buffer);
}

}  // namespace

Record Journal::progress_record(Mark written_back) const {
  return {progress_key, seal(progress_key, Progress{salt_, least_bytes_, written_back, stamped_})};
}

Stored<void> Journal::create(std::uint64_t salt) {
  salt_ = salt;
  // They have their size from the start, so that one which was cut short does not pass for a shorter history.
  least_bytes_ = file_bytes_;
  for (const std::uint8_t number : both_files) {
    File& file = *files_.at(number);
    Stored<void> made =
        file.write(least_bytes_ - 1, std::string(1, '\0')).and_then([&] { return file.sync(); });
    if (!made) return made;
  }
  return note()
      .write(0, journal::encode_note({salt_, 0}))
      .and_then([this] { return note().sync(); })
      .and_then([this] { return writer_.write({}, progress_record(written_back_)); })
      .and_then([this] { return log_->sync(); });
}

Stored<void> Journal::recover() {
  return load_progress()
      .and_then([this] { return write_back_through(std::numeric_limits<std::uint64_t>::max()); })
      .and_then([this] { return check_nothing_lost(); })
      .and_then([this] { return secure_recovered(); })
      .and_then([this] { return note().write(0, journal::encode_note({salt_, recovered_})); })
      .and_then([this] { return sync_note(); });
}

Stored<void> Journal::load_progress() {
  const auto stored = log_->snapshot()->get(progress_key);
  if (!stored) return tl::unexpected{stored.error()};
  const auto progress = unseal<Progress>(progress_key, stored->value_or(""), wire::Layout::journal_progress);
  if (!progress || progress->written_back.file >= both_files.size())
    return corruption("it has lost its place in the journal");
  salt_ = progress->salt;
  least_bytes_ = progress->least_bytes;
  written_back_ = progress->written_back;
  stamped_ = progress->stamped;
  saved_ = written_back_.number;
  return {};
}

Stored<std::optional<journal::RecordId>> Journal::read_note() const {
  std::string sector;
  return note().read(0, journal::sector_bytes, sector).map([&sector] {
    return journal::decode_note(sector);
  });
}

// Only the last record can be torn by a crash, and only if nothing says that it was synced (R19).
Stored<void> Journal::check_nothing_lost() {
  const std::uint64_t next = written_back_.number + 1;
  if (last_corrupt_ == next) return corruption(fmt::format("record {} of the journal is corrupt", next));

  std::map<std::uint64_t, Mark> pending;
  for (const std::uint8_t file : both_files) {
    const Stored<std::uint64_t> size = find_pending(file, pending);
    if (!size) return tl::unexpected{size.error()};
    if (*size < least_bytes_) return corruption(fmt::format("file {} of the journal was cut short", file));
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

// What was read may never have been synced, so it is before anyone relies on it.
Stored<void> Journal::secure_recovered() {
  end_ = written_back_;
  appended_ = recovered_ = written_back_.number;
  left_behind_ = last_turn_;
  Stored<void> saved = save();
  if (stamped_) {
    if (!failed_with(saved, DiskError::Kind::no_space)) return saved;
    return files_[0]->sync().and_then([this] { return files_[1]->sync(); });
  }
  // Bytes without stamps would pass for corrupt sectors.
  end_ = {written_back_.number, 0, 0};
  return saved.and_then([this] { return wipe(0); })
      .and_then([this] { return wipe(1); })
      .and_then([this] {
        stamped_ = true;
        written_back_ = end_;
        return writer_.write({}, progress_record(written_back_));
      })
      .and_then([this] { return log_->sync(); });
}

Stored<bool> Journal::salvage() {
  const std::optional<journal::RecordId> synced = read_note().value_or(std::nullopt);
  if (least_bytes_ == 0 && synced) salt_ = synced->salt;
  std::map<std::uint64_t, Mark> pending;
  bool readable = true;
  for (const std::uint8_t file : both_files) readable = find_pending(file, pending) && readable;
  for (const auto& [number, start] : pending) {
    std::vector<DiskJob> jobs;
    if (!read(start, jobs).value_or(std::nullopt)) continue;
    if (Stored<void> written = writer_.write(jobs); !written) return tl::unexpected{written.error()};
  }
  return readable && pending.empty() && synced && synced->salt == salt_ &&
         synced->number <= written_back_.number;
}

Stored<std::uint64_t> Journal::find_pending(std::uint8_t file, std::map<std::uint64_t, Mark>& found) {
  const auto number_in = stamped_ ? journal::number_in : journal::v1::number_in;
  std::string blocks;
  for (std::uint64_t offset = 0;; offset += blocks.size()) {
    if (Stored<void> got = files_.at(file)->read(offset, write_back_bytes, blocks); !got)
      return tl::unexpected{got.error()};
    if (blocks.empty()) return offset;
    for (std::size_t block = 0; block < blocks.size(); block += block_bytes) {
      const std::uint64_t number = number_in(std::string_view{blocks}.substr(block), salt_).value_or(0);
      if (number > written_back_.number) found.try_emplace(number, Mark{number, file, offset + block});
    }
  }
}

void Journal::encode(std::span<const DiskJob> jobs, std::uint64_t number) {
  std::vector<ShardWrite> writes;
  writes.reserve(jobs.size());
  for (const DiskJob& job : jobs) writes.push_back({job.shard, std::get<job::WriteLog>(job.work)});
  outgoing_.assign(journal::head_bytes, '\0');
  codec::append(outgoing_, writes);
  seal_bytes(make_key(salt_, number), outgoing_, journal::head_bytes);
  journal::frame({salt_, number}, outgoing_);
}

void Journal::turn() {
  end_ = {end_.number, other(end_.file), 0};
  left_behind_ = end_.number;
}

Stored<void> Journal::append(std::span<const DiskJob> jobs) {
  const std::scoped_lock lock{append_mutex_};
  if (end_.offset >= file_bytes_) {
    if (Stored<void> vacant = saved_ < left_behind_ ? save() : Stored<void>{}; !vacant) return vacant;
    turn();
  }
  encode(jobs, end_.number + 1);
  File& file = *files_.at(end_.file);
  return file.write(end_.offset, outgoing_)
      .and_then([&file] { return file.sync(); })
      .and_then([this] { return note().write(0, journal::encode_note({salt_, end_.number + 1})); })
      .map([this] {
        end_.offset += outgoing_.size();
        appended_ = ++end_.number;
        shrink(outgoing_);
      });
}

Stored<void> Journal::sync_note() {
  const std::uint64_t written = appended_;
  if (noted_ == written) return {};
  return note().sync().map([&] { noted_ = written; });
}

Stored<std::optional<Journal::Mark>> Journal::read(Mark start, std::vector<DiskJob>& jobs) {
  const auto read_record = stamped_ ? journal::read_record : journal::v1::read_record;
  const Stored<journal::Found> found =
      read_record(*files_.at(start.file), start.offset, {salt_, start.number}, incoming_);
  if (!found) return tl::unexpected{found.error()};
  if (found->state == journal::Found::State::corrupt) last_corrupt_ = start.number;
  if (found->state != journal::Found::State::whole) return std::nullopt;

  const std::string key = make_key(salt_, start.number);
  auto writes = unseal<std::vector<ShardWrite>>(key, found->payload, wire::Layout::journal_writes);
  if (const Result<void> known = writes ? Result<void>{} : check_not_newer(key, found->payload); !known)
    return tl::unexpected{DiskError{DiskError::Kind::io, known.error().message}};
  if (!writes ||
      !std::ranges::all_of(*writes, [](const ShardWrite& one) { return well_formed(one.write); })) {
    last_corrupt_ = start.number;
    return std::nullopt;
  }
  for (auto& [shard, write] : *writes) jobs.push_back({.shard = shard, .work = std::move(write)});
  return Mark{start.number, start.file, start.offset + found->stored_bytes};
}

Stored<std::optional<Journal::Mark>> Journal::read_after(Mark previous, std::vector<DiskJob>& jobs) {
  Stored<std::optional<Mark>> next = read({previous.number + 1, previous.file, previous.offset}, jobs);
  if (!next || *next) return next;
  next = read({previous.number + 1, other(previous.file), 0}, jobs);
  if (next && *next) last_turn_ = previous.number;
  return next;
}

Stored<void> Journal::write_back_through(std::uint64_t last) {
  while (written_back_.number < last) {
    std::vector<DiskJob> jobs;
    Mark reached = written_back_;
    for (std::uint64_t bytes = 0; reached.number < last && bytes < write_back_bytes;
         bytes += incoming_.size()) {
      const Stored<std::optional<Mark>> next = read_after(reached, jobs);
      if (!next) return tl::unexpected{next.error()};
      const std::optional<Mark>& end = *next;
      if (!end) break;
      reached = *end;
    }
    shrink(incoming_);
    if (reached.number == written_back_.number) break;
    if (Stored<void> written = writer_.write(jobs, progress_record(reached)); !written) return written;
    written_back_ = reached;
  }
  return {};
}

Stored<void> Journal::write_back_appended() {
  const std::uint64_t last = appended_;
  return write_back_through(last).and_then([&]() -> Stored<void> {
    if (written_back_.number >= last) return {};
    return corruption(fmt::format("record {} of the journal does not read back", written_back_.number + 1));
  });
}

Stored<void> Journal::catch_up() {
  const std::scoped_lock lock{write_back_mutex_};
  return write_back_appended();
}

Stored<void> Journal::save() {
  const std::scoped_lock lock{write_back_mutex_};
  return write_back_appended().and_then([this] { return log_->sync(); }).map([this] {
    saved_ = written_back_.number;
  });
}

Stored<void> Journal::scrub() {
  const std::uint64_t last = appended_;
  if (scrubbed_ == last) return {};
  const auto wipe_other = [this] {
    std::unique_lock lock{append_mutex_};
    const std::uint8_t file = other(end_.file);
    lock.unlock();
    return save().and_then([&] { return wipe(file); });
  };
  const auto leave_file = [this] {
    const std::scoped_lock lock{append_mutex_};
    if (end_.offset > 0 && saved_ >= left_behind_) turn();
  };
  return wipe_other().map(leave_file).and_then(wipe_other).map([&] { scrubbed_ = last; });
}

Stored<void> Journal::wipe(std::uint8_t file) {
  File& target = *files_.at(file);
  std::string bytes;
  for (std::uint64_t offset = 0;; offset += bytes.size()) {
    if (Stored<void> got = target.read(offset, wiping_bytes, bytes); !got) return got;
    if (bytes.empty()) return target.sync();
    const std::size_t last = bytes.find_last_not_of('\0');
    if (last == std::string::npos) continue;
    const std::string zeros(std::min<std::size_t>(bytes.size(), journal::in_whole_blocks(last + 1)), '\0');
    const std::scoped_lock lock{append_mutex_};
    if (file == end_.file ? offset < end_.offset : saved_ < left_behind_) continue;
    if (Stored<void> written = target.write(offset, zeros); !written) return written;
  }
}

}  // namespace bloomery::node
