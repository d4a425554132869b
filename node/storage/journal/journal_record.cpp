#include "node/storage/journal/journal_record.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "node/storage/encoding.hpp"

namespace bloomery::node::journal {
namespace {

struct Stamp {
  std::uint64_t number = 0;
  std::uint32_t sector = 0;  // of the record
  std::uint32_t check = 0;   // of these two and the rest of the sector
};

struct Head {
  std::uint64_t bytes = 0;
  std::uint64_t check = 0;  // of the payload: two crashes can leave sectors of two records with one number
};

constexpr std::size_t head_bytes = sizeof(Head);
constexpr std::size_t room_bytes = sector_bytes - sizeof(Stamp);
constexpr std::uint64_t most_payload_bytes = std::uint64_t{1} << 30;

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

std::uint64_t salted(RecordId id, std::uint64_t part, std::string_view bytes) {
  const std::array<std::uint64_t, 3> seed{id.salt, id.number, part};
  return checksum({reinterpret_cast<const char*>(seed.data()), sizeof seed}, bytes);
}

std::uint32_t check_sector(RecordId id, std::uint32_t index, const char* sector) {
  return static_cast<std::uint32_t>(salted(id, index, {sector + sizeof(Stamp), room_bytes}));
}

Found::State judge(RecordId id, std::uint32_t index, const char* sector) {
  const auto stamp = read_at<Stamp>(sector);
  if (stamp.check == check_sector(id, index, sector))
    return stamp.number == id.number && stamp.sector == index ? Found::State::whole : Found::State::corrupt;
  const bool sound = stamp.check == check_sector({id.salt, stamp.number}, stamp.sector, sector);
  return sound || stamp.number < id.number ? Found::State::absent : Found::State::corrupt;
}

std::size_t sectors_for(std::uint64_t bytes) { return (bytes + room_bytes - 1) / room_bytes; }

}  // namespace

std::string_view frame(RecordId id, std::string_view payload, std::string& buffer) {
  const std::size_t sectors = sectors_for(head_bytes + payload.size());
  const std::size_t bytes = in_whole_blocks(sectors * sector_bytes);
  std::size_t space = bytes + block_bytes;
  if (buffer.size() < space) buffer.resize(space);
  void* start = buffer.data();
  char* const blocks = static_cast<char*>(std::align(block_bytes, bytes, start, space));
  std::fill(blocks + (sectors - 1) * sector_bytes, blocks + bytes, '\0');

  const Head head{payload.size(), salted(id, payload.size(), payload)};
  std::memcpy(blocks + sizeof(Stamp), &head, sizeof head);
  for (std::uint32_t index = 0; index < sectors; ++index) {
    const std::size_t taken = sizeof(Stamp) + (index == 0 ? head_bytes : 0);
    payload.remove_prefix(payload.copy(blocks + index * sector_bytes + taken, sector_bytes - taken));
  }
  for (std::uint32_t index = 0; index < sectors; ++index) {
    char* sector = blocks + index * sector_bytes;
    const Stamp stamp{id.number, index, check_sector(id, index, sector)};
    std::memcpy(sector, &stamp, sizeof stamp);
  }
  return {blocks, bytes};
}

std::uint64_t place_of(std::uint64_t record_offset, std::size_t byte) {
  byte += head_bytes;
  return record_offset + byte / room_bytes * sector_bytes + sizeof(Stamp) + byte % room_bytes;
}

Stored<void> read_part(File& file, std::uint64_t place, std::size_t bytes, std::string& into) {
  const std::size_t first = std::min<std::size_t>(bytes, sector_bytes - place % sector_bytes);
  return file.read(place, bytes + sectors_for(bytes - first) * sizeof(Stamp), into).map([&] {
    std::size_t kept = std::min(first, into.size());
    for (std::size_t at = first + sizeof(Stamp); at < into.size(); at += sector_bytes) {
      const std::size_t count = std::min(room_bytes, into.size() - at);
      std::memmove(&into[kept], &into[at], count);
      kept += count;
    }
    into.resize(kept);
  });
}

Stored<Found> read_record(File& file, std::uint64_t offset, RecordId id, std::string& buffer) {
  if (Stored<void> got = file.read(offset, sector_bytes, buffer); !got) return tl::unexpected{got.error()};
  if (buffer.size() < sector_bytes) return Found{};
  Found::State state = judge(id, 0, buffer.data());
  if (state != Found::State::whole) return Found{state};
  const auto head = read_at<Head>(&buffer[sizeof(Stamp)]);
  if (head.bytes > most_payload_bytes) return Found{Found::State::corrupt};

  const std::size_t sectors = sectors_for(head_bytes + head.bytes);
  if (Stored<void> got = sectors > 1 ? file.read(offset, sectors * sector_bytes, buffer) : Stored<void>{};
      !got)
    return tl::unexpected{got.error()};
  if (buffer.size() < sectors * sector_bytes) return Found{};
  for (std::uint32_t index = 0; index < sectors && state != Found::State::absent; ++index) {
    const char* sector = &buffer[index * sector_bytes];
    state = std::min(state, judge(id, index, sector));
    std::memmove(&buffer[index * room_bytes], sector + sizeof(Stamp), room_bytes);
  }
  if (state != Found::State::whole) return Found{state};
  const std::string_view payload = std::string_view{buffer}.substr(head_bytes, head.bytes);
  if (head.check != salted(id, head.bytes, payload)) return Found{};
  return Found{state, in_whole_blocks(sectors * sector_bytes), payload};
}

std::optional<std::uint64_t> number_in(std::string_view block, std::uint64_t salt) {
  if (block.size() < sector_bytes) return std::nullopt;
  const auto stamp = read_at<Stamp>(block.data());
  if (stamp.check != check_sector({salt, stamp.number}, stamp.sector, block.data())) return std::nullopt;
  return stamp.number;
}

std::string encode_note(RecordId synced) {
  const std::array<std::uint64_t, 3> note{synced.salt, synced.number, salted(synced, 0, {})};
  std::string sector(sector_bytes, '\0');
  std::memcpy(sector.data(), note.data(), sizeof note);
  return sector;
}

std::optional<RecordId> decode_note(std::string_view sector) {
  if (sector.size() < sector_bytes) return std::nullopt;
  const auto [salt, number, check] = read_at<std::array<std::uint64_t, 3>>(sector.data());
  if (check != salted({salt, number}, 0, {})) return std::nullopt;
  return RecordId{salt, number};
}

}  // namespace bloomery::node::journal
