#include "tests/simulation/directory.hpp"

#include <utility>
#include <vector>

namespace bloomery::sim {
namespace {

constexpr const char* identity_flag = "identity";
constexpr const char* clean_flag = "stopped-cleanly";
constexpr const char* refill_flag = "needs-refill";

}  // namespace

std::unique_ptr<Directory> Directory::open(World& world, Drive& drive, const Options& options) {
  std::unique_ptr<Directory> directory{new Directory{world, drive, options}};
  const node::Stored<void> started = directory->start();
  if (started) return directory;
  require(started.error().kind == node::DiskError::Kind::no_space, "a directory cannot be opened: {}",
          started.error().message);
  return nullptr;
}

node::Stored<void> Directory::start() {
  const bool fresh = !drive_.has_file(identity_flag);
  if (fresh) drive_.remove(log);
  log_ = drive_.open_database(log);
  node::Stored<void> opened = open_journal(fresh);
  if (!opened && opened.error().kind == node::DiskError::Kind::corruption) {
    world_.trace("disk", "sets its journal aside: {}", opened.error().message);
    world_.count(set_aside);
    drive_.make_file(refill_flag);
    opened = log_->sync().and_then([this] { return open_journal(true); });
  }
  if (!opened) return opened;
  pages_ = drive_.open_database(pages);
  storage_.emplace(*log_, *pages_, &*journal_);
  drive_.make_file(identity_flag);
  stopped_cleanly_ = !drive_.has_file(refill_flag) && (fresh || drive_.has_file(clean_flag));
  drive_.remove(clean_flag);
  if (!drive_.has_file(refill_flag)) return {};
  return mark_all_incomplete().map([this] { drive_.remove(refill_flag); });
}

node::Stored<void> Directory::open_journal(bool create) {
  journal_.reset();
  if (create) drive_.remove(journal);
  node::Journal::Files files;
  for (std::size_t number = 0; number < files.size(); ++number) {
    files.at(number) = drive_.open_file(fmt::format("{}-{}", journal, number));
  }
  journal_.emplace(*log_, std::move(files), options_.journal_bytes);
  return create ? journal_->create(world_.random.next()) : journal_->recover();
}

node::Stored<void> Directory::mark_all_incomplete() {
  std::vector<node::DiskJob> jobs;
  for (ShardId shard = 0; shard < options_.shards; ++shard) {
    const Result<std::optional<node::LogMeta>> stored = node::LogReader{*log_, shard}.meta();
    if (!stored) continue;
    node::LogMeta meta = stored->value_or(node::LogMeta{});
    meta.incomplete = true;
    jobs.push_back({.shard = shard, .work = node::job::WriteLog{std::move(meta)}});
  }
  return storage_->write_log(jobs).map([](const auto& /*results*/) {});
}

bool Directory::mark_clean() {
  if (!journal_->save() || !storage_->write_back()) return false;
  drive_.make_file(clean_flag);
  return true;
}

}  // namespace bloomery::sim
