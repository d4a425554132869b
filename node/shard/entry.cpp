#include "node/shard/entry.hpp"

#include "common/wire/codec.hpp"

namespace bloomery::node {

std::uint64_t weight(const filter::Piece& piece) {
  std::uint64_t bytes = piece.layers.size() * sizeof(filter::LayerState);
  for (const filter::Page& page : piece.pages) bytes += sizeof page.id + page.bytes.size();
  return bytes;
}

std::uint64_t weight(const Entry& entry) {
  constexpr std::uint64_t overhead = 128;
  const auto with_keys = [](const KeyBatch& keys) {
    return overhead + keys.hashes.size() * sizeof(filter::KeyHash) +
           keys.slices.size() * sizeof(PartitionSlice);
  };
  if (const auto* add = std::get_if<command::Add>(&entry.command)) return with_keys(*add->keys);
  if (const auto* remove = std::get_if<command::Remove>(&entry.command)) return with_keys(*remove->keys);
  if (const auto* unite = std::get_if<command::Unite>(&entry.command))
    return overhead + weight(unite->load.piece);
  if (const auto* load = std::get_if<request::LoadPiece>(&entry.command))
    return overhead + weight(load->piece);
  return overhead + codec::encode(entry.command).size();
}

}  // namespace bloomery::node
