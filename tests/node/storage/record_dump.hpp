#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/codec.hpp"
#include "node/storage/disk_job.hpp"

// How fixtures and fuzz seeds hold a database: a count, then each key and value after its length.
namespace bloomery::test {

inline std::string dump_records(const std::vector<node::Record>& records) {
  std::string bytes = codec::raw(static_cast<std::uint32_t>(records.size()));
  for (const node::Record& record : records)
    bytes += codec::with_length(record.key) + codec::with_length(record.value);
  return bytes;
}

inline std::optional<std::vector<node::Record>> parse_records(std::string_view bytes) {
  constexpr std::size_t length_bytes = 4;
  const auto take = [&bytes](std::string& text) {
    const auto length = codec::from_raw<std::uint32_t>(bytes.substr(0, length_bytes));
    if (!length || *length > bytes.size() - length_bytes) return false;
    text = bytes.substr(length_bytes, *length);
    bytes.remove_prefix(length_bytes + *length);
    return true;
  };
  if (bytes.size() < length_bytes) return std::nullopt;
  bytes.remove_prefix(length_bytes);
  std::vector<node::Record> records;
  while (!bytes.empty()) {
    node::Record& record = records.emplace_back();
    if (!take(record.key) || !take(record.value)) return std::nullopt;
  }
  return records;
}

}  // namespace bloomery::test
