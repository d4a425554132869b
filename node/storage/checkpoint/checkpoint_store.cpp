#include "node/storage/checkpoint/checkpoint_store.hpp"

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

Result<void> scan_records(Snapshot& pages, const checkpoint::Parser& parser, const KeyRange& range,
                          const VisitRecord& visit, const OnChecks& on_checks) {
  const std::string prefix = make_key(parser.shard());
  Result<bool> more = true;
  std::string skip_to;
  const auto step = [&](std::string_view key, std::string_view value) {
    key.remove_prefix(prefix.size());
    if (checkpoint::is_checks_key(key)) {
      if (const auto checks = on_checks ? checkpoint::parse_checks(key, value) : std::nullopt)
        on_checks(*checks);
      return true;
    }
    const bool skips = parser.skips_pages() && key.starts_with(checkpoint::partition_tag);
    if (skips) skip_to = prefix + checkpoint::after_partition_of(key);
    if (!skips || !checkpoint::is_page_key(key)) more = visit(key, value);
    return more.value_or(false);
  };
  const std::string end = range.end.empty() ? make_key(parser.shard() + 1) : prefix + range.end;
  const Stored<void> scanned = pages.skip_scan(prefix + range.first, end, step, skip_to);
  if (!more) return fail(more.error());
  if (!scanned) return fail(parser.unreadable(scanned.error().message));
  return {};
}

Result<void> scan_parsed(Snapshot& pages, checkpoint::Parser parser, const KeyRange& range,
                         const std::function<bool(checkpoint::Parsed&)>& visit,
                         std::vector<std::string>* dead_pages, const OnChecks& on_checks) {
  bool whole = true;
  const auto parse = [&](std::string_view key, std::string_view value) -> Result<bool> {
    if (!parser.is_dead(key))
      return parser.parse(key, value).map([&](auto parsed) { return whole = visit(parsed); });
    if (dead_pages != nullptr) dead_pages->emplace_back(key);
    return true;
  };
  return scan_records(pages, parser, range, parse, on_checks).and_then([&] {
    return whole ? parser.finish_partition() : Result<void>{};
  });
}

Result<outcome::SnapshotRead> CheckpointReader::read(std::size_t max_bytes) {
  outcome::SnapshotRead read{.last = true};
  std::size_t bytes = 0;
  const auto take = [&](std::string_view key, std::string_view value) -> Result<bool> {
    if (parser_.is_dead(key)) return true;
    if (const auto parsed = parser_.parse(key, value); !parsed) return fail(parsed.error());
    read.records.push_back({std::string{key}, std::string{value}});
    bytes += sizeof(Record) + key.size() + value.size();
    return read.last = bytes < max_bytes;
  };
  const auto take_checks = [&read](const PartitionChecks& checks) {
    read.records.push_back(checkpoint::checks_record(checks));
  };
  if (Result<void> scanned = scan_records(*snapshot_, parser_, {next_key_}, take, take_checks); !scanned)
    return fail(scanned.error());
  if (read.last) return parser_.finish().map([&read] { return std::move(read); });
  next_key_ = read.records.back().key + '\0';
  return read;
}

}  // namespace bloomery::node
