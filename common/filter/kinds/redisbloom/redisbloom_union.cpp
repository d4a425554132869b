#include <algorithm>

#include "common/filter/core/layered_pieces.hpp"
#include "common/filter/core/redisbloom_dump.hpp"
#include "common/filter/kinds/redisbloom/redisbloom_state.hpp"

namespace bloomery::filter::redisbloom {

std::vector<std::uint64_t> State::keys_gained(const Piece& piece) const {
  std::vector<std::uint64_t> gained = LayeredState::keys_gained(piece);
  for (std::uint32_t at = 0; at < std::min(layers_.size(), gained.size()); ++at) {
    const LayerState& given = piece.layers[at];
    bool has_new_bits = false;
    std::uint64_t covered_pages = 0;
    for (const Page& theirs : piece.pages) {
      if (theirs.id.layer != at || given.count == 0) continue;
      const std::span<const std::byte> own = page(theirs.id);
      const std::string_view held{reinterpret_cast<const char*>(own.data()), own.size()};
      has_new_bits = has_new_bits || !has_all_bits(held, theirs.bytes);
      covered_pages += has_all_bits(theirs.bytes, held) ? 1U : 0U;
    }
    // The other is this one with more keys, as after a move. In a small layer an estimate is rough.
    // If it is far above, the count here is of room that is set aside.
    const std::uint64_t more = given.count - std::min(given.count, layers_[at].state.count);
    if (covered_pages == given.geometry.pages() && gained[at] <= more + more / 4 + 8) gained[at] = more;
    gained[at] = has_new_bits ? std::max<std::uint64_t>(gained[at], 1) : 0;
  }
  return gained;
}

bool State::unite(const Piece& piece, Overfill overfill) {
  if (!piece.pages.empty()) return LayeredState::unite(piece, overfill);
  std::vector<LayerState> united = layers();
  for (std::uint32_t at = 0; at < piece.layers.size(); ++at) {
    const auto& [geometry, more, generation, renewed] = piece.layers[at];
    if (at == united.size()) united.push_back({geometry});
    const std::uint64_t vacant = geometry.room(united[at].count);
    // The bits know nothing of room that is set aside, so they may only correct an estimate at the brim.
    if (more > vacant && (more - vacant > geometry.capacity / 128 ||
                          !layered::bits_leave_room(*this, at, geometry, more, geometry.capacity))) {
      return false;
    }
    united[at].count += std::min(more, vacant);
  }
  catch_up(united);
  return true;
}

}  // namespace bloomery::filter::redisbloom
