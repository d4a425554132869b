#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "node/storage/database.hpp"

// How the journal's records lie in its files (R19). See docs/formats.md.
namespace bloomery::node::journal {

// A crash keeps or loses each sector whole, so one that is neither old nor new is damage.
constexpr std::size_t sector_bytes = 512;

// Each record starts a block, so no write can tear one that was synced.
constexpr std::size_t block_bytes = 4096;

// In the log's database: how far the journal is indexed.
constexpr const char* progress_key = "j";

[[nodiscard]] constexpr std::uint64_t in_whole_blocks(std::uint64_t bytes) {
  return (bytes + block_bytes - 1) / block_bytes * block_bytes;
}

struct RecordId {
  std::uint64_t salt = 0;
  std::uint64_t number = 0;
};

// What a reader found where a record may begin.
struct Found {
  enum class State : std::uint8_t {
    absent,  // or cut short
    corrupt,
    whole,
  };

  State state = State::absent;
  std::uint64_t stored_bytes = 0;  // of a whole one
  std::string_view payload;        // in the reader's buffer
};

// The blocks of a record. They lie in `buffer`, at an address that a disk can take them from.
[[nodiscard]] std::string_view frame(RecordId id, std::string_view payload, std::string& buffer);

// Where in its file this byte of a record's payload lies.
[[nodiscard]] std::uint64_t place_of(std::uint64_t record_offset, std::size_t byte);

// So many bytes of a payload, or fewer at the end of the file. Nothing is checked.
[[nodiscard]] Stored<void> read_part(File& file, std::uint64_t place, std::size_t bytes, std::string& into);

[[nodiscard]] Stored<Found> read_record(File& file, std::uint64_t offset, RecordId id, std::string& buffer);

// The number of the record that a block belongs to, if any.
[[nodiscard]] std::optional<std::uint64_t> number_in(std::string_view block, std::uint64_t salt);

// The same two for the journal of data format 1, which has no stamps and so never finds `corrupt`.
namespace v1 {
[[nodiscard]] Stored<Found> read_record(File& file, std::uint64_t offset, RecordId id, std::string& buffer);
[[nodiscard]] std::optional<std::uint64_t> number_in(std::string_view block, std::uint64_t salt);
}  // namespace v1

// One sector that says which record is known to be synced. Empty if it is missing or corrupt.
[[nodiscard]] std::string encode_note(RecordId synced);
[[nodiscard]] std::optional<RecordId> decode_note(std::string_view sector);

}  // namespace bloomery::node::journal
