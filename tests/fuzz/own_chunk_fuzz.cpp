// The input is a chunk of a dump in our own format. It is also tried with its checksum mended.

#include <xxhash.h>

#include <cstdint>

#include "common/filter/core/expect.hpp"
#include "common/wire/codec.hpp"
#include "router/service/transfer/own_chunk.hpp"

using namespace bloomery;

namespace {

void read_twice(const std::string& bytes) {
  const std::optional<OwnChunk> chunk = read_own_chunk(bytes);
  if (!chunk) return;
  const std::optional<OwnChunk> again = read_own_chunk(write_own_chunk(*chunk));
  filter::expect(again && again->source == chunk->source && again->dump == chunk->dump &&
                     again->number == chunk->number && again->last == chunk->last &&
                     again->header.goal == chunk->header.goal && again->pieces == chunk->pieces,
                 "the same chunk from its own bytes");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes{reinterpret_cast<const char*>(data), size};
  read_twice(bytes);
  constexpr std::size_t checksum_at = 16;
  constexpr std::size_t checked_from = 24;
  if (size < checked_from) return 0;
  read_twice(bytes.replace(checksum_at, checked_from - checksum_at,
                           codec::raw(std::uint64_t{XXH3_64bits(data + checked_from, size - checked_from)})));
  return 0;
}
