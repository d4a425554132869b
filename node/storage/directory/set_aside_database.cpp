#include "node/storage/directory/set_aside_database.hpp"

#include <optional>

#include "common/base/limits.hpp"
#include "node/storage/directory/directory_layout.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/rocksdb/loose_files.hpp"

namespace bloomery::node {

bool SetAsideDatabase::fits(const std::filesystem::path& folder, DiskSpace disk, std::uint64_t memory) {
  std::uint64_t all = 0;
  std::uint64_t tables = 0;
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator{folder}) {
    if (!file.is_regular_file()) continue;
    all += file.file_size();
    if (file.path().extension() == ".sst") tables += file.file_size();
  }
  return tables <= memory / 8 && (disk.capacity == 0 || all + disk.reserve() <= disk.free);
}

SetAsideDatabase::SetAsideDatabase(const std::filesystem::path& folder, const std::filesystem::path& note)
    : stored_(read_loose_files(folder)) {
  if (!folder.filename().string().starts_with(layout::log)) return;
  journal_ = untouched_journal(shown_, folder, note);
  if (!journal_->recover()) static_cast<void>(journal_->salvage());
}

Stored<void> SetAsideDatabase::copy_to(Database& target, std::uint32_t shards) {
  std::optional<Batch> batch{std::in_place};
  std::size_t bytes = 0;
  Stored<void> written;
  const auto write = [&] {
    if (bytes > 0) written = target.write(*batch);
    batch.emplace();
    bytes = 0;
  };
  const auto take = [&](std::string_view key, std::string_view value) {
    batch->put(std::string{key}, std::string{value});
    bytes += key.size() + value.size();
    if (bytes >= limits::mib) write();
    return written.has_value();
  };
  Database& readable = journal_ ? journal_->log() : shown_;
  return readable.snapshot()->scan(make_key(ShardId{0}), make_key(ShardId{shards}), take).and_then([&] {
    write();
    return written.and_then([&target] { return target.sync(); });
  });
}

}  // namespace bloomery::node
