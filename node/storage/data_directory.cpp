#include "node/storage/data_directory.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/random.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal_files.hpp"

namespace bloomery::node {
namespace {

namespace fs = std::filesystem;

constexpr const char* identity_file = "identity";
constexpr const char* first_identity_file = "identity.first";  // until both databases exist
constexpr const char* next_identity_file = "identity.next";
constexpr const char* clean_file = "stopped-cleanly";
constexpr const char* refill_file = "needs-refill";  // until every shard is marked incomplete
constexpr const char* log_folder = "log";
constexpr const char* pages_folder = "pages";
constexpr const char* corrupt_file = "CORRUPT";  // in a database's folder

struct CleanStop {
  std::uint64_t changes = 0;
};

std::string_view name_of(Mode mode) { return mode == Mode::serve ? "serve" : "node"; }

Stored<std::unique_ptr<RocksDatabase>> open_checked(const fs::path& path, const RocksOptions& options) {
  if (fs::exists(path / corrupt_file)) return corruption("a compaction found a corrupt file");
  return RocksDatabase::open(path, options);
}

template <class Action>
auto catching(const fs::path& path, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::system_error& error) {
    return fail(ErrorCode::unavailable, "the data directory {:?} cannot be used: {}", path.string(),
                error.code().message());
  }
}

}  // namespace

Result<std::unique_ptr<DataDirectory>> DataDirectory::open(Options options) {
  return catching(options.path, [&options] {
    std::unique_ptr<DataDirectory> directory{new DataDirectory{options}};
    return directory->start().map([&directory] { return std::move(directory); });
  });
}

Result<void> DataDirectory::start() {
  if (!folder_.try_lock()) return refuse("is locked by another process; stop it, or use another directory");
  const bool fresh = !folder_.has(identity_file);
  if (Result<void> usable = fresh ? check_unused() : read_identity(); !usable) return usable;
  if (fresh) {
    identity_ = {.mode = options_.mode, .node = random_id()};
    folder_.write(first_identity_file, encode_identity(identity_));
    folder_.remove(log_folder);
    folder_.remove(pages_folder);
  }
  if (Result<void> opened = open_databases(fresh); !opened) return opened;
  if (fresh) folder_.rename(first_identity_file, identity_file);

  stopped_cleanly_ = fresh || changes_at_clean_stop().has_value();
  folder_.remove(clean_file);
  if (!folder_.has(refill_file)) return {};
  stopped_cleanly_ = false;
  return mark_all_incomplete().map([this] { folder_.remove(refill_file); });
}

Result<void> DataDirectory::check_unused() const {
  if (folder_.has(first_identity_file)) return {};
  if (folder_.has(log_folder) && folder_.has(pages_folder))
    return refuse("is damaged: its identity file is missing");
  for (const fs::directory_entry& entry : fs::directory_iterator{folder_.path()}) {
    const std::string name = entry.path().filename();
    if (name == "lost+found" || name.starts_with('.')) continue;
    return refuse(fmt::format("holds other files, such as {:?}; use an empty or a new directory", name));
  }
  return {};
}

Result<void> DataDirectory::read_identity() {
  const std::string stored = folder_.read(identity_file, limits::kib);
  const Result<Identity> identity = decode_identity(stored);
  if (!identity) return refuse(identity.error().message);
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

std::optional<std::uint64_t> DataDirectory::changes_at_clean_stop() const {
  if (!folder_.has(clean_file)) return std::nullopt;
  const auto stop =
      unseal<CleanStop>(clean_file, folder_.read(clean_file, limits::kib), wire::Layout::number);
  return stop ? std::optional{stop->changes} : std::nullopt;
}

Result<void> DataDirectory::open_databases(bool create) {
  return open_database(log_folder, create)
      .and_then([&] { return open_database(pages_folder, create); })
      .map([this] { storage_.emplace(*log_, *pages_, journal_.get()); });
}

Stored<void> DataDirectory::open_log(RocksOptions options) {
  const fs::path path = folder_.path() / log_folder;
  options.memtable_bytes *= 2;  // it has only one at a time
  Stored<std::unique_ptr<RocksDatabase>> log = open_checked(path, options);
  if (!log) return tl::unexpected{log.error()};
  // RocksDB opens without a word when its manifest has lost its tail.
  if (!options.create && (*log)->changes() < changes_at_clean_stop().value_or(0))
    return corruption("it has lost writes that it held at the last stop");
  return open_journal(**log, path, options).map([&](std::unique_ptr<Journal> journal) {
    log_ = *std::move(log);
    journal_ = std::move(journal);
  });
}

Stored<void> DataDirectory::open_pages(const RocksOptions& options) {
  return open_checked(folder_.path() / pages_folder, options)
      .map([this](std::unique_ptr<RocksDatabase> pages) { pages_ = std::move(pages); });
}

Result<void> DataDirectory::open_database(const std::string& name, bool create) {
  const fs::path path = folder_.path() / name;
  const DiskSpace disk = space();
  const std::uint64_t fitting =
      std::min(options_.memory_hint / 32, disk.capacity == 0 ? options_.memory_hint : disk.reserve() / 16);
  RocksOptions rocks{.create = create, .env = options_.env};
  rocks.memtable_bytes = std::clamp<std::uint64_t>(fitting, limits::mib, rocks.memtable_bytes);
  // RocksDB would open it again, and stop at the same place.
  if (options_.mode == Mode::node) rocks.on_corruption = [path] { std::ofstream{path / corrupt_file}; };

  const Stored<void> opened = name == log_folder ? open_log(rocks) : open_pages(rocks);
  if (opened) return {};
  if (create || opened.error().kind != DiskError::Kind::corruption) {
    return refuse(fmt::format("cannot be used: {}", opened.error().message));
  }
  if (options_.mode == Mode::serve) {
    return refuse(fmt::format("is damaged in {}/: {}", name, opened.error().message));
  }

  const std::string aside = name + ".damaged";
  damage_ += fmt::format("{}{}/ was damaged, and is set aside as {}/: {}", damage_.empty() ? "" : "; ", name,
                         aside, opened.error().message);
  folder_.write(refill_file, "");
  folder_.remove(clean_file);
  if (folder_.has(name)) {
    folder_.remove(aside);
    folder_.rename(name, aside);
  }
  return open_database(name, true);
}

Result<void> DataDirectory::mark_all_incomplete() {
  std::vector<DiskJob> jobs;
  for (ShardId shard = 0; shard < identity_.shards; ++shard) {
    // The record holds the highest epoch that this replica has seen (R8).
    const LogMeta old = LogReader{*log_, shard}.meta().value_or(std::nullopt).value_or(LogMeta{});
    jobs.push_back({.shard = shard, .work = job::WriteLog{{.record = old.record, .incomplete = true}}});
  }
  const auto written = storage_->write_log(jobs);
  if (!written) return refuse(fmt::format("cannot be used: {}", written.error().message));
  return {};
}

Result<void> DataDirectory::set_cluster(ClusterId cluster, std::uint32_t shards) {
  return catching(folder_.path(), [&]() -> Result<void> {
    Identity next = identity_;
    next.cluster = cluster;
    next.shards = shards;
    folder_.write(next_identity_file, encode_identity(next));
    folder_.rename(next_identity_file, identity_file);
    identity_ = next;
    return {};
  });
}

Result<void> DataDirectory::mark_clean() {
  if (const Stored<void> flushed = journal_->save(); !flushed) {
    return refuse(fmt::format("cannot be used: {}", flushed.error().message));
  }
  return catching(folder_.path(), [this]() -> Result<void> {
    folder_.write(clean_file, seal(clean_file, CleanStop{log_->changes()}));
    return {};
  });
}

DiskSpace DataDirectory::space() const {
  std::error_code error;
  const fs::space_info space = fs::space(folder_.path(), error);
  if (error || space.capacity == static_cast<std::uintmax_t>(-1)) return {};
  return {space.capacity, space.available};
}

tl::unexpected<Error> DataDirectory::refuse(std::string_view why) const {
  return fail(ErrorCode::unavailable, "the data directory {:?} {}", folder_.path().string(), why);
}

}  // namespace bloomery::node
