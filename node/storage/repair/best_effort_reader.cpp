#include "node/storage/repair/best_effort_reader.hpp"

#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/directory/data_directory.hpp"
#include "node/storage/directory/directory_layout.hpp"
#include "node/storage/rocksdb/loose_files.hpp"
#include "node/storage/rocksdb/rocks_database.hpp"

namespace bloomery::node {

BestEffortReader::BestEffortReader(const Folder& folder)
    : folder_(folder), log_{open(layout::log)}, pages_(open(layout::pages)) {
  log_may_be_short_ = !log_.stored;
  replay_journal(log_);
}

Database& BestEffortReader::log(ShardId shard) {
  LogReader reader{log(), shard};
  const Result<void> whole = reader.meta().and_then([&reader](const std::optional<LogMeta>& meta) {
    return meta ? reader.scan(meta->base.index + 1, meta->last, [](const EntryPtr&) { return true; })
                : Result<void>{};
  });
  if (whole) return log();
  if (!log_may_be_short_) damage_.push_back(whole.error().message);
  if (!loose_log_.journal) replay_journal(loose_log_);
  return loose_log_.journal->log();
}

std::unique_ptr<Database> BestEffortReader::open(const std::string& name) {
  if (folder_.is_vacant(name)) {
    damage_.push_back(name + "/ is missing");
    return nullptr;
  }
  auto opened = RocksDatabase::open(folder_.path() / name, {.read_only = true});
  const Stored<void> sound = opened.and_then([](const auto& database) { return database->verify(); });
  if (!sound) damage_.push_back(fmt::format("{}/: {}", name, sound.error().message));
  if (opened && name == layout::log)
    log_went_back_ = (*opened)->changes() < DataDirectory::changes_at_clean_stop(folder_).value_or(0);
  return opened ? *std::move(opened) : nullptr;
}

void BestEffortReader::replay_journal(ReplayedLog& replayed) {
  const std::filesystem::path log = folder_.path() / layout::log;
  if (!replayed.stored) replayed.stored = read_loose_files(log);
  replayed.index = std::make_unique<Overlay>(replayed.stored.get());
  replayed.journal = untouched_journal(*replayed.index, log, folder_.path() / layout::synced);
  Journal& journal = *replayed.journal;
  Stored<void> recovered = journal.recover();
  if (recovered && log_went_back_) recovered = corruption("it has lost writes that it held at the last stop");
  if (recovered) return;
  if (!folder_.is_vacant(layout::log)) damage_.push_back("log/: " + recovered.error().message);
  // Only after a clean stop is the note sure to be up to date.
  const bool whole = journal.salvage().value_or(false) && folder_.has(layout::clean_stop);
  if (&replayed == &log_) log_may_be_short_ = log_may_be_short_ || !whole;
}

Database& BestEffortReader::pages(ShardId shard) {
  if (pages_) {
    CheckpointReader reader{*pages_, shard};
    Result<outcome::SnapshotRead> read = reader.read(limits::mib);
    while (read && !read->last) read = reader.read(limits::mib);
    if (read) return *pages_;
    damage_.push_back(read.error().message);
  }
  if (!loose_pages_) loose_pages_ = read_loose_files(folder_.path() / layout::pages);
  return *loose_pages_;
}

}  // namespace bloomery::node
