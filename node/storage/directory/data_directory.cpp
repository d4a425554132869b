#include "node/storage/directory/data_directory.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <system_error>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"
#include "node/storage/directory/directory_layout.hpp"
#include "node/storage/directory/set_aside_database.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/rocksdb/journal_files.hpp"

namespace bloomery::node {
namespace {

namespace fs = std::filesystem;

struct CleanStop {
  std::uint64_t changes = 0;
};

std::string_view name_of(Mode mode) { return mode == Mode::serve ? "serve" : "node"; }

Stored<std::unique_ptr<RocksDatabase>> open_checked(const fs::path& path, const RocksOptions& options,
                                                    bool disk_is_full) {
  if (fs::exists(path / layout::corrupt)) return corruption("a compaction found a corrupt file");
  return disk_is_full ? RocksDatabase::open_until_there_is_space(path, options)
                      : RocksDatabase::open(path, options);
}

template <class Action>
auto catching(const fs::path& path, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::system_error& error) {
    return fail(ErrorCode::unavailable, "the data directory {} cannot be used: {}", quote(path.string()),
                error.code().message());
  }
}

}  // namespace

Result<std::unique_ptr<DataDirectory>> DataDirectory::open(Options options) {
  umask(S_IRWXG | S_IRWXO);
  return catching(options.path, [&options] {
    std::unique_ptr<DataDirectory> directory{new DataDirectory{options}};
    return directory->start().map([&directory] { return std::move(directory); });
  });
}

Result<void> DataDirectory::start() {
  if (!folder_.try_lock()) return refuse("is locked by another process; stop it, or use another directory");
  if (folder_.has(layout::repaired)) finish_repair(folder_);
  const bool fresh = !folder_.has(layout::identity);
  if (Result<void> ours = fresh ? check_unused() : read_identity(); !ours) return ours;
  if (Result<void> complete = fresh ? Result<void>{} : check_complete(); !complete) return complete;
  folder_.make_private();
  if (fresh) {
    identity_ = {.mode = options_.mode, .node = random_id()};
    folder_.write(layout::first_identity, encode_identity(identity_));
    folder_.remove(layout::log);
    folder_.remove(layout::pages);
  }
  if (Result<void> opened = open_databases(fresh); !opened) return opened;
  if (fresh) folder_.rename(layout::first_identity, layout::identity);

  stopped_cleanly_ = fresh || changes_at_clean_stop(folder_).has_value();
  folder_.remove(layout::clean_stop);
  if (!folder_.has(layout::refill)) return {};
  stopped_cleanly_ = false;
  return mark_all_incomplete().map([this] { folder_.remove(layout::refill); });
}

Result<void> DataDirectory::check_unused() const {
  if (folder_.has(layout::first_identity)) return {};
  if (folder_.has(layout::log) && folder_.has(layout::pages))
    return refuse("is damaged: its identity file is missing" + advice());
  for (const fs::directory_entry& entry : fs::directory_iterator{folder_.path()}) {
    if (is_foreign(entry)) continue;
    return refuse(fmt::format("holds other files, such as {}; use an empty or a new directory",
                              quote(entry.path().filename().string())));
  }
  return {};
}

// A node does not take a missing folder for a lost one: to go on without it would make it an older copy
// (R18).
Result<void> DataDirectory::check_complete() const {
  for (const char* name : {layout::log, layout::pages}) {
    if (!folder_.is_vacant(name) || folder_.has(layout::refill)) continue;
    return refuse(
        fmt::format("is damaged: {}/ is missing or empty; mount it or put it back, or if it is lost, run "
                    "`bloomery repair --data {}`",
                    name, quote(folder_.path().string())));
  }
  return {};
}

std::string DataDirectory::advice() const {
  if (options_.mode == Mode::node) return {};
  return fmt::format("; `bloomery repair --data {}` shows what can be saved", quote(folder_.path().string()));
}

std::vector<std::string> DataDirectory::finish_repair(const Folder& folder) {
  std::vector<std::string> set_aside;
  for (const std::string name :
       {layout::log, layout::pages, layout::synced, layout::clean_stop, layout::identity}) {
    const std::string repaired = fmt::format("{}/{}", layout::repaired, name);
    if (!folder.has(repaired)) continue;
    if (fs::is_directory(folder.path() / repaired) && fs::exists(fs::symlink_status(folder.path() / name)))
      folder.rename(name, set_aside.emplace_back(folder.name_aside(name)));
    folder.rename(repaired, name);
  }
  folder.remove(layout::repaired);
  return set_aside;
}

Result<void> DataDirectory::read_identity() {
  const std::string stored = folder_.read(layout::identity, limits::kib);
  const Result<Identity> identity = decode_identity(stored);
  if (!identity && identity.error().code == ErrorCode::incompatible) return refuse(identity.error().message);
  if (!identity) return refuse(identity.error().message + advice());
  if (identity->mode != options_.mode) {
    return refuse(fmt::format("belongs to `bloomery {}`; give `bloomery {}` a directory of its own",
                              name_of(identity->mode), name_of(options_.mode)));
  }
  identity_ = *identity;
  // Before anything new is written, so that an older version refuses the directory and takes nothing for
  // damage.
  return stored == encode_identity(identity_) ? Result<void>{}
                                              : set_cluster(identity_.cluster, identity_.shards);
}

std::optional<std::uint64_t> DataDirectory::changes_at_clean_stop(const Folder& folder) {
  if (!folder.has(layout::clean_stop)) return std::nullopt;
  const auto stop = unseal<CleanStop>(layout::clean_stop, folder.read(layout::clean_stop, limits::kib),
                                      wire::Layout::number);
  return stop ? std::optional{stop->changes} : std::nullopt;
}

Result<void> DataDirectory::open_databases(bool create) {
  return open_database(layout::log, create)
      .and_then([&] { return open_database(layout::pages, create); })
      .map([this] {
        storage_.emplace(*log_, *pages_, journal_.get());
        if (options_.mode == Mode::node) return;
        storage_->stand_alone(advice(), [this](const std::string& cause) {
          spdlog::warn("{}; that filter is out of service{}", cause, advice());
        });
      });
}

Stored<void> DataDirectory::open_log(RocksOptions options, bool disk_is_full) {
  const fs::path path = folder_.path() / layout::log;
  options.memtable_bytes *= 2;  // it has only one at a time
  log_.reset();
  Stored<std::unique_ptr<RocksDatabase>> log = open_checked(path, options, disk_is_full);
  if (!log) return tl::unexpected{log.error()};
  log_ = *std::move(log);
  // RocksDB opens without a word when its manifest has lost its tail.
  const bool went_back = !options.create && log_->changes() < changes_at_clean_stop(folder_).value_or(0);
  const auto keep = [this](std::unique_ptr<Journal> journal) { journal_ = std::move(journal); };
  Stored<void> opened = open_journal(*log_, path, options, space()).map(keep);
  if (went_back) opened = corruption("it has lost writes that it held at the last stop");
  if (options_.mode == Mode::serve || !failed_with(opened, DiskError::Kind::corruption)) return opened;

  // The database takes all that can be read, so only the journal is begun anew.
  journal_.reset();
  if (Stored<void> saved = log_->sync(); !saved) return saved;
  const std::string aside = begin_setting_aside(layout::log, opened.error().message);
  const Folder kept{folder_.path() / aside};
  const Stored<std::vector<SegmentId>> segments = segments_in(path);
  if (!segments) return tl::unexpected{segments.error()};
  // The copies come last, and sync the folder.
  for (auto next = segments->rbegin(); next != segments->rend(); ++next) {
    const SegmentId segment = *next;
    const std::string name = segment_name(segment);
    std::error_code unlinkable;  // the permanent ones are about to be overwritten
    if (segment >= JournalFiles::permanent) fs::create_hard_link(path / name, kept.path() / name, unlinkable);
    if (segment >= JournalFiles::permanent && !unlinkable) continue;
    kept.write(name, folder_.read(fmt::format("{}/{}", layout::log, name), fs::file_size(path / name)));
  }
  options.create = true;
  return open_journal(*log_, path, options, space()).map(keep);
}

std::string DataDirectory::begin_setting_aside(const std::string& name, const std::string& cause) {
  std::string aside = folder_.name_aside(name);
  damage_ += fmt::format("{}{}/ was damaged, and is set aside as {}/: {}", damage_.empty() ? "" : "; ", name,
                         aside, cause);
  folder_.write(layout::refill, "");
  folder_.remove(layout::clean_stop);
  return aside;
}

Result<void> DataDirectory::open_database(const std::string& name, bool create) {
  const fs::path path = folder_.path() / name;
  const DiskSpace disk = space();
  const std::uint64_t fitting =
      std::min(options_.memory_hint / 32, disk.capacity == 0 ? options_.memory_hint : disk.reserve() / 16);
  RocksOptions rocks{.create = create || folder_.is_vacant(name),
                     .env = options_.env,
                     .names_in_keys = name == layout::pages};
  rocks.memtable_bytes = std::clamp<std::uint64_t>(fitting, limits::mib, rocks.memtable_bytes);
  // RocksDB would open it again, and stop at the same place.
  if (options_.mode == Mode::node) rocks.on_corruption = [path] { std::ofstream{path / layout::corrupt}; };

  const auto open_it = [&](bool disk_is_full) {
    if (name == layout::log) return open_log(rocks, disk_is_full);
    return open_checked(path, rocks, disk_is_full).map([this](auto pages) { pages_ = std::move(pages); });
  };
  Stored<void> opened = open_it(false);
  if (!rocks.create && failed_with(opened, DiskError::Kind::no_space)) opened = open_it(true);
  if (opened) return {};
  if (rocks.create || !failed_with(opened, DiskError::Kind::corruption)) return usable(opened);
  if (options_.mode == Mode::serve)
    return refuse(fmt::format("is damaged in {}/: {}{}", name, opened.error().message, advice()));

  if (name == layout::log) log_.reset();
  const std::string aside = begin_setting_aside(name, opened.error().message);
  folder_.rename(name, aside);
  return recreate(name, folder_.path() / aside);
}

Result<void> DataDirectory::recreate(const std::string& name, const fs::path& aside) {
  if (!SetAsideDatabase::fits(aside, space(), options_.memory_hint)) {
    damage_ += "; there is no room to keep what can be read of it";
    return open_database(name, true);
  }
  // Before a new journal takes over the note.
  SetAsideDatabase readable{aside, folder_.path() / layout::synced};
  return open_database(name, true).and_then([&] {
    return usable(readable.copy_to(name == layout::log ? *log_ : *pages_, identity_.shards));
  });
}

// Their entries and checkpoints stay, until a peer begins to replace them (R18).
Result<void> DataDirectory::mark_all_incomplete() {
  std::vector<DiskJob> jobs;
  for (ShardId shard = 0; shard < identity_.shards; ++shard) {
    const Result<std::optional<LogMeta>> stored = LogReader{*log_, shard}.meta();
    if (!stored) continue;  // which is damage enough
    LogMeta meta = stored->value_or(LogMeta{});
    meta.incomplete = true;
    jobs.push_back({.shard = shard, .work = job::WriteLog{std::move(meta)}});
  }
  return usable(storage_->write_log(jobs).map([](const auto& /*results*/) {}));
}

Result<void> DataDirectory::set_cluster(ClusterId cluster, std::uint32_t shards) {
  return catching(folder_.path(), [&]() -> Result<void> {
    Identity next = identity_;
    next.cluster = cluster;
    next.shards = shards;
    folder_.write(layout::next_identity, encode_identity(next));
    folder_.rename(layout::next_identity, layout::identity);
    identity_ = next;
    return {};
  });
}

Result<void> DataDirectory::mark_clean() {
  const Stored<void> flushed = journal_->save().and_then([this] { return journal_->sync_note(); });
  // The journal has everything, as after a crash.
  if (failed_with(flushed, DiskError::Kind::no_space)) return {};
  if (!flushed) return usable(flushed);
  return catching(folder_.path(), [this]() -> Result<void> {
    if (try_space(folder_.path() / layout::log, options_.env))
      folder_.write(layout::clean_stop, seal(layout::clean_stop, CleanStop{log_->changes()}));
    return {};
  });
}

// It is not synced, since to lose it only begins a pass again.
Scrubber::Bookmark DataDirectory::scrub_bookmark() const {
  const auto load = [this] {
    return catching(path(),
                    [this]() -> Result<std::string> { return folder_.read(layout::scrubbed, limits::kib); })
        .value_or("");
  };
  const auto save = [this](std::string_view bytes) {
    if (!(std::ofstream{path() / layout::next_scrubbed, std::ios::binary} << bytes << std::flush)) return;
    std::error_code ignored;
    fs::rename(path() / layout::next_scrubbed, path() / layout::scrubbed, ignored);
  };
  return {load, save};
}

DiskSpace DataDirectory::space() const {
  std::error_code error;
  const fs::space_info space = fs::space(folder_.path(), error);
  if (error || space.capacity == static_cast<std::uintmax_t>(-1)) return {};
  return {space.capacity, space.available};
}

Result<void> DataDirectory::usable(const Stored<void>& outcome) const {
  return outcome ? Result<void>{} : refuse("cannot be used: " + outcome.error().message);
}

tl::unexpected<Error> DataDirectory::refuse(std::string_view why) const {
  return fail(ErrorCode::unavailable, "the data directory {} {}", quote(folder_.path().string()), why);
}

}  // namespace bloomery::node
