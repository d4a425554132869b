#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

// RocksDB's table files, as Bloomery has them written: block-based and uncompressed. Its own reader refuses a
// whole block for one bad bit, and reads no blobs without a manifest.
namespace bloomery::node::table {

struct BlobPlace {
  std::uint64_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct Change {
  enum class Kind : std::uint8_t { put, erase, erase_range };

  Kind kind = Kind::put;
  std::string_view key;  // it lasts only for the visit
  std::uint64_t sequence = 0;
  std::string_view operand;       // the value or the end of the range, within the file
  std::optional<BlobPlace> blob;  // instead of the value
};

// Takes any bytes, and checks no checksum. False if some of the file makes no sense.
bool read_changes(std::string_view file, const std::function<void(const Change&)>& visit);

}  // namespace bloomery::node::table
