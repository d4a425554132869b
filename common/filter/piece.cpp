#include "common/filter/piece.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "common/filter/expect.hpp"
#include "common/filter/sizing.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint32_t looks_per_page = 8;

bool all_zeros(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

bool Piece::valid() const {
  const auto valid_layer = [](const LayerState& layer) {
    return layer.geometry.valid() && layer.count <= layer.geometry.capacity;
  };
  const auto valid_page = [this](const Page& page) {
    if (page.id.layer >= layers.size()) return false;
    const LayerGeometry& layer = layers[page.id.layer].geometry;
    return page.id.page < layer.pages() &&
           page.bytes.size() ==
               std::min<std::uint64_t>(page_bytes, layer.bytes() - page.id.page * page_bytes);
  };
  return !layers.empty() && layers.size() <= max_layers && pages.size() <= max_piece_pages &&
         std::ranges::all_of(layers, valid_layer) && std::ranges::all_of(pages, valid_page) &&
         std::ranges::adjacent_find(pages, std::greater_equal{}, &Page::id) == pages.end();
}

Cut cut_piece(const Bloom& bloom, std::uint32_t partition, PageId from, std::uint32_t max_pages) {
  max_pages = std::clamp(max_pages, 1U, max_piece_pages);
  Piece piece{.partition = partition, .layers = bloom.layers()};
  for (std::uint32_t looks = max_pages * looks_per_page; from.layer < piece.layers.size();) {
    const std::span<const std::byte> bits = bloom.page(from);
    if (bits.empty()) {
      from = {.layer = from.layer + 1};
      continue;
    }
    if (looks-- == 0 || piece.pages.size() == max_pages) return {std::move(piece), from};
    if (!all_zeros(bits))
      piece.pages.push_back({from, {reinterpret_cast<const char*>(bits.data()), bits.size()}});
    ++from.page;
  }
  return {std::move(piece), std::nullopt};
}

std::optional<std::uint64_t> bytes_to_merge(const Bloom& bloom, const Piece& piece) {
  const std::vector<LayerState> held = bloom.layers();
  std::uint64_t bytes = 0;
  for (std::size_t layer = 0; layer < piece.layers.size(); ++layer) {
    const LayerGeometry& geometry = piece.layers[layer].geometry;
    if (layer >= held.size()) {
      bytes += geometry.bytes();
    } else if (held[layer].geometry != geometry) {
      return std::nullopt;
    }
  }
  return bytes;
}

void merge_piece(Bloom& bloom, const Piece& piece) {
  expect(bytes_to_merge(bloom, piece).has_value(), "a piece with the partition's geometry");
  const std::size_t held = bloom.layers().size();
  for (std::size_t layer = 0; layer < piece.layers.size(); ++layer) {
    if (layer >= held) bloom.add_layer({piece.layers[layer].geometry});
    bloom.raise_count(layer, piece.layers[layer].count);
  }
  for (const Page& page : piece.pages) bloom.merge_page(page.id, std::as_bytes(std::span{page.bytes}));
}

}  // namespace bloomery::filter
