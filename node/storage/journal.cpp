#include "node/storage/journal.hpp"

#include <cstring>
#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr const char* progress_key = "j";

// Filed together: enough for long runs, and little enough for the processor's cache.
constexpr std::uint64_t filing_bytes = 512 * limits::kib;

struct RecordHead {
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;  // of the sealed writes that follow
  std::uint64_t check = 0;  // of these two
};

struct ShardWrite {
  ShardId shard = 0;
  job::WriteLog write;
};

std::uint64_t check_of(std::string_view seed, std::uint64_t bytes) {
  return checksum(seed, codec::raw(bytes));
}

std::uint64_t in_whole_blocks(std::uint64_t bytes) {
  return (bytes + Journal::block_bytes - 1) / Journal::block_bytes * Journal::block_bytes;
}

std::uint8_t other(std::uint8_t file) { return file == 0 ? 1 : 0; }

void shrink(std::string& buffer) {
  if (buffer.capacity() > limits::mib) std::string{}.swap(buffer);
}

}  // namespace

std::string Journal::seed(std::uint64_t number) const { return make_key(salt_, number); }

Record Journal::progress_record(Mark filed) const {
  return {progress_key, seal(progress_key, Progress{salt_, least_bytes_, filed})};
}

Stored<void> Journal::create(std::uint64_t salt) {
  salt_ = salt;
  // They have their size from the start, so that one which was cut short does not pass for a shorter history.
  least_bytes_ = file_bytes_;
  for (const std::unique_ptr<File>& file : files_) {
    Stored<void> made =
        file->write(least_bytes_ - 1, std::string(1, '\0')).and_then([&] { return file->sync(); });
    if (!made) return made;
  }
  return writer_.write({}, progress_record(filed_)).and_then([this] { return log_->sync(); });
}

Stored<void> Journal::recover() {
  const auto stored = log_->snapshot()->get(progress_key);
  if (!stored) return tl::unexpected{stored.error()};
  const std::optional<Progress> progress =
      unseal<Progress>(progress_key, stored->value_or(""), wire::Layout::journal_progress);
  if (!progress || progress->filed.file >= files_.size())
    return corruption("it has lost its place in the journal");
  salt_ = progress->salt;
  least_bytes_ = progress->least_bytes;
  filed_ = progress->filed;

  // What is read here may never have been synced, so it is saved before anyone relies on it.
  return file_through(std::numeric_limits<std::uint64_t>::max())
      .and_then([this] { return check_whole(0); })
      .and_then([this] { return check_whole(1); })
      .and_then([this] { return log_->sync(); })
      .map([this] {
        end_ = filed_;
        appended_ = saved_ = filed_.number;
      });
}

// Only the last record can be torn by a crash. One that is followed by another had been synced (R16).
Stored<void> Journal::check_whole(std::uint8_t file) {
  std::string blocks;
  for (std::uint64_t offset = 0;; offset += blocks.size()) {
    if (Stored<void> got = files_.at(file)->read(offset, filing_bytes, blocks); !got) return got;
    if (blocks.empty() && offset < least_bytes_)
      return corruption(fmt::format("file {} of the journal was cut short", file));
    if (blocks.empty()) return {};
    for (std::size_t block = 0; block + sizeof(RecordHead) <= blocks.size(); block += block_bytes) {
      const RecordHead head = *codec::from_raw<RecordHead>({&blocks[block], sizeof head});
      if (head.number > filed_.number + 1 && head.check == check_of(seed(head.number), head.bytes)) {
        return corruption(fmt::format("record {} of the journal is corrupt or missing, and {} follows it",
                                      filed_.number + 1, head.number));
      }
    }
  }
}

void Journal::encode(std::span<const DiskJob> jobs, std::uint64_t number) {
  outgoing_.assign(sizeof(RecordHead), '\0');
  std::vector<ShardWrite> writes;
  writes.reserve(jobs.size());
  for (const DiskJob& job : jobs) writes.push_back({job.shard, std::get<job::WriteLog>(job.work)});
  codec::append(outgoing_, writes);
  const std::string key = seed(number);
  seal_bytes(key, outgoing_, sizeof(RecordHead));
  const std::uint64_t bytes = outgoing_.size() - sizeof(RecordHead);
  const RecordHead head{number, bytes, check_of(key, bytes)};
  std::memcpy(outgoing_.data(), &head, sizeof head);
  outgoing_.resize(in_whole_blocks(outgoing_.size()));
}

Stored<void> Journal::append(std::span<const DiskJob> jobs) {
  if (end_.offset >= file_bytes_) {
    if (Stored<void> vacant = save_due() ? save() : Stored<void>{}; !vacant) return vacant;
    end_ = {end_.number, other(end_.file), 0};
    left_behind_ = end_.number;
  }
  encode(jobs, end_.number + 1);
  File& file = *files_.at(end_.file);
  return file.write(end_.offset, outgoing_).and_then([&file] { return file.sync(); }).map([this] {
    end_.offset += outgoing_.size();
    appended_ = ++end_.number;
    shrink(outgoing_);
  });
}

Stored<std::optional<Journal::Mark>> Journal::read(Mark start, std::vector<DiskJob>& jobs) {
  File& file = *files_.at(start.file);
  if (const Stored<void> got = file.read(start.offset, sizeof(RecordHead), incoming_); !got)
    return tl::unexpected{got.error()};
  const std::string key = seed(start.number);
  const std::optional<RecordHead> head = codec::from_raw<RecordHead>(incoming_);
  if (!head || head->number != start.number || head->check != check_of(key, head->bytes)) return std::nullopt;

  if (const Stored<void> got = file.read(start.offset + sizeof(RecordHead), head->bytes, incoming_); !got)
    return tl::unexpected{got.error()};
  auto writes = unseal<std::vector<ShardWrite>>(key, incoming_, wire::Layout::journal_writes);
  if (!writes) return std::nullopt;
  for (auto& [shard, write] : *writes) {
    if (!well_formed(write))
      return corruption(fmt::format("record {} of the journal is malformed", start.number));
    jobs.push_back({.shard = shard, .work = std::move(write)});
  }
  return Mark{start.number, start.file, start.offset + in_whole_blocks(sizeof(RecordHead) + head->bytes)};
}

Stored<std::optional<Journal::Mark>> Journal::read_after(Mark previous, std::vector<DiskJob>& jobs) {
  Stored<std::optional<Mark>> next = read({previous.number + 1, previous.file, previous.offset}, jobs);
  if (!next || *next) return next;
  return read({previous.number + 1, other(previous.file), 0}, jobs);
}

Stored<void> Journal::file_through(std::uint64_t last) {
  while (filed_.number < last) {
    std::vector<DiskJob> jobs;
    Mark reached = filed_;
    for (std::uint64_t bytes = 0; reached.number < last && bytes < filing_bytes; bytes += incoming_.size()) {
      const Stored<std::optional<Mark>> next = read_after(reached, jobs);
      if (!next) return tl::unexpected{next.error()};
      const std::optional<Mark>& end = *next;
      if (!end) break;
      reached = *end;
    }
    shrink(incoming_);
    if (reached.number == filed_.number) break;
    if (Stored<void> written = writer_.write(jobs, progress_record(reached)); !written) return written;
    filed_ = reached;
  }
  return {};
}

Stored<void> Journal::file_appended() {
  const std::uint64_t last = appended_;
  return file_through(last).and_then([&]() -> Stored<void> {
    if (filed_.number >= last) return {};
    return corruption(fmt::format("record {} of the journal does not read back", filed_.number + 1));
  });
}

Stored<void> Journal::catch_up() {
  const std::scoped_lock lock{filing_mutex_};
  return file_appended();
}

Stored<void> Journal::save() {
  const std::scoped_lock lock{filing_mutex_};
  return file_appended().and_then([this] { return log_->sync(); }).map([this] { saved_ = filed_.number; });
}

}  // namespace bloomery::node
