#include "node/storage/journal/references.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/journal_record.hpp"
#include "node/storage/journal/log_store.hpp"
#include "node/storage/salvage/checkpoint_editor.hpp"

namespace bloomery::node {
namespace {

// The numbers of the fields that lead from a record's item to its entries.
constexpr std::uint32_t write_field = 2;
constexpr std::uint32_t entries_field = 2;

// No run passes for a reference, as their checksums have other seeds.
std::string reference_seed(std::string_view key) { return std::string{key} + '@'; }

std::optional<Reference> reference_in(std::string_view key, std::string_view value) {
  std::optional<Reference> found = unseal<Reference>(reference_seed(key), value);
  return found && key == run_key(found->shard, found->last) ? found : std::nullopt;
}

// As the items of a run.
void append_entries(std::string_view item, std::uint32_t count, std::string& run) {
  codec::FieldReader outer{item};
  while (outer.field().number != 0 && outer.field().number != write_field) outer.advance();
  for (codec::FieldReader write{outer.field().bytes}; count > 0 && write.field().number != 0;
       write.advance()) {
    if (write.field().number != entries_field) continue;
    codec::put_bytes(run, 1, write.field().bytes);
    --count;
  }
}

// In key order. The last has the reference's own key.
Stored<std::vector<Record>> resolve(JournalFiles& files, const Reference& reference) {
  const Stored<std::unique_ptr<File>> segment = files.open(reference.segment);
  if (!segment && segment.error().kind != DiskError::Kind::corruption) return tl::unexpected{segment.error()};
  LogIndex last = reference.last;
  for (const Piece& piece : reference.pieces) last -= piece.entries;

  std::vector<Record> runs;
  std::string run;
  run.reserve(segment ? reference.bytes() : 0);
  const auto end_run = [&] {
    if (run.empty()) return;
    Record& ended = runs.emplace_back(Record{run_key(reference.shard, last), std::exchange(run, {})});
    seal_bytes(ended.key, ended.value);
  };
  std::string item;
  for (const Piece& piece : reference.pieces) {
    const Stored<void> got =
        segment ? journal::read_part(**segment, piece.place, piece.bytes, item) : Stored<void>{};
    if (!got) return tl::unexpected{got.error()};
    if (segment && checksum({}, item) == piece.checksum) {
      append_entries(item, piece.entries, run);
    } else {
      end_run();
      runs.push_back({run_key(reference.shard, last + piece.entries), "corrupt: " + item});
    }
    last += piece.entries;
  }
  end_run();
  return runs;
}

}  // namespace

std::uint64_t Reference::bytes() const {
  std::uint64_t total = 0;
  for (const Piece& piece : pieces) total += piece.bytes;
  return total;
}

Record Reference::record() const {
  std::string key = run_key(shard, last);
  std::string value = seal(reference_seed(key), *this);
  return {std::move(key), std::move(value)};
}

class ResolvedLog::View final : public Snapshot {
 public:
  View(ResolvedLog& log, std::uint64_t number)
      : log_(&log), number_(number), stored_(log.stored_->snapshot()) {}
  ~View() override {
    const std::scoped_lock lock{log_->mutex_};
    log_->open_.erase(number_);
  }
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                         std::string& skip_to) override {
    Stored<void> resolved;
    const auto step = [&](std::string_view key, std::string_view value) {
      const std::optional<Reference> reference = reference_in(key, value);
      if (!reference) return visit(key, value);
      log_->read_ahead(*reference);
      bool going = false;
      resolved = resolve(*log_->files_, *reference).map([&](const std::vector<Record>& runs) {
        going = std::ranges::all_of(runs, [&](const Record& run) {
          return run.key < first || run.key < skip_to || visit(run.key, run.value);
        });
      });
      return going;
    };
    return stored_->skip_scan(first, end, step, skip_to).and_then([&resolved] { return resolved; });
  }

 private:
  ResolvedLog* log_;
  std::uint64_t number_;
  std::unique_ptr<Snapshot> stored_;
};

// One shard's pieces lie scattered among the others'. Its log alone is read soonest piece by piece, but once
// several are read, as at a start, it is quicker to bring the whole segment into the system's cache.
void ResolvedLog::read_ahead(const Reference& reference) {
  constexpr std::size_t many_pieces = 8;
  constexpr std::uint64_t several = 6;  // more than a start reads before its first answer
  if (reference.pieces.size() < many_pieces) return;
  std::unique_lock lock{mutex_};
  Readers& readers = readers_[reference.segment];
  const bool is_new = std::exchange(readers.latest, reference.shard) != reference.shard || readers.count == 0;
  const std::uint64_t count = readers.count += is_new ? 1 : 0;
  lock.unlock();
  if (count > several || (count == several && !is_new)) return;

  const Stored<std::unique_ptr<File>> segment = files_->open(reference.segment);
  if (!segment) return;
  if (count < several) {
    for (const Piece& piece : reference.pieces)
      (*segment)->will_read(piece.place, piece.bytes + piece.bytes / 16);  // with the stamps
    return;
  }
  std::string bytes;
  for (std::uint64_t offset = 0; (*segment)->read(offset, 256 * limits::kib, bytes) && !bytes.empty();)
    offset += bytes.size();
}

std::unique_ptr<Snapshot> ResolvedLog::snapshot() {
  std::unique_lock lock{mutex_};
  const std::uint64_t number = ++taken_;
  open_.insert(number);
  lock.unlock();
  return std::make_unique<View>(*this, number);
}

Stored<ResolvedLog::Found> ResolvedLog::references(const KeyRange& range) {
  Found found;
  const auto take = [&found](std::string_view key, std::string_view value) {
    if (std::optional<Reference> reference = reference_in(key, value))
      found.references.push_back(*std::move(reference));
    return true;
  };
  const std::unique_ptr<Snapshot> stored = stored_->snapshot();
  const Stored<void> scanned = stored->scan(range.first, range.end, take);
  if (scanned) return found;
  if (scanned.error().kind != DiskError::Kind::corruption) return tl::unexpected{scanned.error()};
  found = {.whole = false};
  std::string never;
  scan_past_damage(*stored, range, take, never,
                   [](const KeyRange& /*is_found_by_its_reader*/, const std::string& /*cause*/) {});
  return found;
}

Stored<void> ResolvedLog::file(const Reference& reference) {
  return resolve(*files_, reference).and_then([this](const std::vector<Record>& runs) {
    Batch batch;
    for (const Record& run : runs) batch.put_borrowed(run.key, run.value);
    return stored_->write(batch);
  });
}

std::uint64_t ResolvedLog::release(SegmentId segment) {
  const std::scoped_lock lock{mutex_};
  readers_.erase(segment);
  return taken_;
}

bool ResolvedLog::have_ended(std::uint64_t snapshots) const {
  const std::scoped_lock lock{mutex_};
  return open_.empty() || *open_.begin() > snapshots;
}

}  // namespace bloomery::node
