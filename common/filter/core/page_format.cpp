#include "common/filter/core/page_format.hpp"

#include <algorithm>
#include <cstring>

#include "common/filter/core/window.hpp"

namespace bloomery::filter {
namespace {

using ByteOffset = std::uint16_t;
static_assert(page_bytes <= 1U << 16U);
constexpr std::size_t listed_byte_size = sizeof(ByteOffset) + 1;

// Keys spread evenly, so a page's beginning shows whether a list pays, give or take this much.
constexpr std::size_t list_leeway = 256;

class FixedPages final : public PageFormat {
  [[nodiscard]] bool may_store(std::span<const LayerState> layers, PageId id) const override {
    return page_size(layers, id) > 0;
  }
  [[nodiscard]] std::optional<std::string_view> unpack(std::span<const LayerState> layers, PageId id,
                                                       std::string_view stored,
                                                       std::string& buffer) const override {
    return unpack_page(stored, page_size(layers, id), buffer);
  }
  [[nodiscard]] bool fits_piece(std::span<const LayerState> layers, PageId id,
                                std::string_view bytes) const override {
    return !bytes.empty() && bytes.size() == page_size(layers, id);
  }

  // Blocks that only one of the two spans reaches are cleared, so that no merge takes their keys for new
  // ones a second time.
  [[nodiscard]] Piece reframe(const Piece& piece, Span span) const override {
    if (piece.layers.front().geometry.span() == span) return piece;
    Piece result{.partition = piece.partition,
                 .layers = layers_over(piece.layers, span),
                 .rotates_in = piece.rotates_in,
                 .earlier = piece.earlier};
    for (const Page& page : piece.pages) {
      const LayerGeometry& layer = piece.layers[find_layer(piece.layers, page.id.layer).value()].geometry;
      const Blocks all = blocks_of_page(layer, page.id.page);
      const Blocks kept = all.within(reach(layer)).within(reach(layer.over(span)));
      if (kept.size() == 0) continue;
      std::string& bytes = result.pages.emplace_back(page).bytes;
      std::fill_n(bytes.begin(), (kept.first - all.first) * block_bytes, '\0');
      std::fill_n(bytes.rbegin(), (all.end - kept.end) * block_bytes, '\0');
    }
    return result;
  }
};

}  // namespace

Piece PageFormat::reframe(const Piece& piece, Span /*span*/) const { return piece; }

KeyHash PageFormat::last_hash(const Piece& piece) const {
  return piece.layers.front().geometry.span().last();
}

Piece PageFormat::within(const Piece& piece, HashRange /*range*/) const { return piece; }

const PageFormat& fixed_pages() {
  static constexpr FixedPages format;
  return format;
}

std::string pack_page(std::span<const std::byte> bits) {
  const std::string_view whole{reinterpret_cast<const char*>(bits.data()), bits.size()};
  std::string list;
  for (std::size_t first = 0; first < whole.size(); first += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &whole[first], sizeof word);
    for (std::size_t at = first; word != 0; word >>= 8U, ++at) {
      if (whole[at] == 0) continue;
      const auto offset = static_cast<ByteOffset>(at);
      list.append(reinterpret_cast<const char*>(&offset), sizeof offset);
      list.push_back(whole[at]);
      if (list.size() > at / 2 + list_leeway) return std::string{whole};
    }
  }
  return list.empty() || list.size() > whole.size() / 2 ? std::string{whole} : list;
}

std::optional<std::string_view> unpack_page(std::string_view stored, std::size_t size, std::string& buffer) {
  if (stored.size() == size) return stored;
  if (stored.empty() || stored.size() > size || stored.size() % listed_byte_size != 0) return std::nullopt;
  buffer.assign(size, '\0');
  for (; !stored.empty(); stored.remove_prefix(listed_byte_size)) {
    ByteOffset offset = 0;
    std::memcpy(&offset, stored.data(), sizeof offset);
    if (offset >= size) return std::nullopt;
    buffer[offset] = stored[sizeof offset];
  }
  return buffer;
}

}  // namespace bloomery::filter
