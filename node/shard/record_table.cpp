#include "node/shard/record_table.hpp"

#include <xxhash.h>

#include <utility>

#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

std::uint64_t digest_of_records(const ClusterRecords& records) {
  if (records.empty()) return 0;
  const std::string bytes = codec::encode(records);
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace

RecordTable::RecordTable(ClusterRecords records)
    : records_(std::move(records)), digest_(digest_of_records(records_)) {}

std::map<std::string, std::string> RecordTable::of(RecordKind kind) const {
  std::map<std::string, std::string> values;
  for (const auto& [key, value] : records_) {
    if (key.kind == kind) values.emplace(key.name, value);
  }
  return values;
}

bool RecordTable::write(const RecordKey& key, const std::optional<std::string>& value) {
  const bool existed = records_.erase(key) > 0;
  if (value) records_.emplace(key, *value);
  digest_ = digest_of_records(records_);
  return existed;
}

}  // namespace bloomery::node
