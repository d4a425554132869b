#include "node/storage/checkpoint/checkpoint_store.hpp"

#include <optional>
#include <utility>

#include "node/storage/encoding.hpp"

namespace bloomery::node {

Stored<void> write_pages(Database& pages, ShardId shard, const job::WritePages& job) {
  const std::string prefix = make_key(shard);
  Batch batch;
  if (job.wipe) batch.erase(prefix, make_key(shard + 1));
  for (const KeyRange& range : job.erased) {
    // Erased ranges slow a database's reads, and single keys do not.
    if (range.end == checkpoint::only(range.first).end) {
      batch.erase(prefix + range.first);
    } else {
      batch.erase(prefix + range.first, prefix + range.end);
    }
  }
  for (const Record& record : job.records) batch.put_borrowed(prefix + record.key, record.value);
  return pages.write(batch);
}

CheckpointReader::CheckpointReader(Database& pages, ShardId shard)
    : snapshot_(pages.snapshot()), shard_(shard), next_key_(make_key(shard)), parser_(shard) {}

Result<outcome::SnapshotRead> CheckpointReader::read(std::size_t max_bytes) {
  outcome::SnapshotRead read{.last = true};
  std::size_t bytes = 0;
  std::optional<Error> damage;
  const auto visit = [&](std::string_view stored_key, std::string_view value) {
    const std::string_view key = stored_key.substr(sizeof shard_);
    if (parser_.is_dead(key)) return true;
    if (const auto piece = parser_.parse(key, value); !piece) {
      damage = piece.error();
      return false;
    }
    read.records.push_back({std::string{key}, std::string{value}});
    bytes += sizeof(Record) + key.size() + value.size();
    read.last = bytes < max_bytes;
    return read.last;
  };
  const Stored<void> scanned = snapshot_->scan(next_key_, make_key(shard_ + 1), visit);
  if (damage) return fail(*std::move(damage));
  if (!scanned) return fail(parser_.unreadable(scanned.error().message));
  if (read.last) return parser_.finish().map([&read] { return std::move(read); });
  next_key_ = make_key(shard_) + read.records.back().key + '\0';
  return read;
}

}  // namespace bloomery::node
