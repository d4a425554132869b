#include "router/service/transfer/own_chunk.hpp"

#include <xxhash.h>

#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

// RedisBloom finds more layers here than any header has, and flags that it does not know.
constexpr std::string_view chunk_magic =
    "\x89"
    "BloomeryDump1\r\n";

struct ChunkHead {
  std::uint64_t source;
  std::uint64_t dump;
  std::uint32_t number;
  std::uint32_t last;
};

constexpr std::size_t checked_from = chunk_magic.size() + sizeof(std::uint64_t);

std::string checksum_of_chunk(std::string_view chunk) {
  const std::string_view checked = chunk.substr(checked_from);
  return codec::raw(std::uint64_t{XXH3_64bits(checked.data(), checked.size())});
}

}  // namespace

std::string write_own_chunk(const OwnChunk& chunk) {
  std::string bytes{chunk_magic};
  bytes.resize(checked_from);
  bytes += codec::raw(chunk.source) + codec::raw(chunk.dump) + codec::raw(chunk.number) +
           codec::raw(std::uint32_t{chunk.last});
  filter::ExportWriter file;
  bytes += file.begin(chunk.header);
  for (const filter::Piece& piece : chunk.pieces) bytes += file.write(piece);
  bytes += file.end();
  bytes.replace(chunk_magic.size(), sizeof(std::uint64_t), checksum_of_chunk(bytes));
  return bytes;
}

std::optional<OwnChunk> read_own_chunk(std::string_view bytes) {
  if (!bytes.starts_with(chunk_magic) || bytes.size() < checked_from) return std::nullopt;
  const auto head = codec::from_raw<ChunkHead>(bytes.substr(checked_from, sizeof(ChunkHead)));
  if (!head || !bytes.substr(chunk_magic.size()).starts_with(checksum_of_chunk(bytes))) return std::nullopt;
  bytes.remove_prefix(checked_from + sizeof(ChunkHead));

  OwnChunk chunk{head->source, head->dump, head->number, head->last != 0};
  filter::ExportReader file;
  while (!bytes.empty()) {
    filter::FileReader::Item item = file.read(bytes);
    if (std::holds_alternative<filter::FileReader::Fault>(item)) return std::nullopt;
    if (auto* header = std::get_if<filter::ExportHeader>(&item)) chunk.header = std::move(*header);
    if (auto* piece = std::get_if<filter::Piece>(&item)) chunk.pieces.push_back(std::move(*piece));
  }
  if (file.finish()) return std::nullopt;
  return chunk;
}

}  // namespace bloomery
