#include "node/shard/entry.hpp"

namespace bloomery::node {

std::uint64_t weight(const filter::Piece& piece) {
  std::uint64_t bytes = piece.layers.size() * sizeof(filter::LayerState);
  for (const filter::Page& page : piece.pages) bytes += sizeof page.id + page.bytes.size();
  return bytes;
}

}  // namespace bloomery::node
