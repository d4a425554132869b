#include "tests/simulation/directory.hpp"

#include <utility>
#include <vector>

namespace bloomery::sim {
namespace {

constexpr const char* identity_flag = "identity";
constexpr const char* clean_flag = "stopped-cleanly";
constexpr const char* refill_flag = "needs-refill";

class DriveFiles final : public node::JournalFiles {
 public:
  explicit DriveFiles(Drive& drive)
      : drive_(drive), note_(drive.open_file(fmt::format("{}.note", Directory::journal))) {}

  node::Stored<std::vector<node::SegmentId>> list() override {
    std::vector<node::SegmentId> segments;
    for (const std::string& name : drive_.files(prefix_))
      segments.push_back(static_cast<node::SegmentId>(std::stoul(name.substr(prefix_.size()))));
    return segments;
  }

  node::Stored<std::unique_ptr<node::File>> open(node::SegmentId segment) override {
    if (!drive_.has_file(name_of(segment))) return node::corruption(name_of(segment) + " is missing");
    return drive_.open_file(name_of(segment));
  }

  node::Stored<void> make(node::SegmentId segment, std::uint64_t /*room_bytes*/) override {
    return drive_.clear_file(name_of(segment), true);
  }
  node::Stored<void> remove(node::SegmentId segment) override {
    return drive_.clear_file(name_of(segment), false);
  }
  node::File& note() override { return *note_; }

 private:
  [[nodiscard]] std::string name_of(node::SegmentId segment) const {
    return prefix_ + std::to_string(segment);
  }

  Drive& drive_;
  std::string prefix_ = fmt::format("{}-", Directory::journal);
  std::unique_ptr<node::File> note_;
};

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
  const node::SegmentSizes sizes{options_.journal_bytes, world_.random.one_of<std::size_t>({2, 3, 8})};
  journal_.emplace(*log_, std::make_unique<DriveFiles>(drive_), sizes);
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
