#include "common/filter/core/layered_pieces.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "common/filter/core/window.hpp"

namespace bloomery::filter::layered {
namespace {

constexpr std::uint32_t looks_per_page = 8;

bool all_zeros(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

// The bytes of some blocks of a page, which is empty if its layer is yet to be made.
std::span<const std::byte> part_of(std::span<const std::byte> page, Blocks part) {
  return page.empty() ? page
                      : page.subspan(part.first % page_blocks * block_bytes, part.size() * block_bytes);
}

// As LayerModel::settings_gained(), but only for the keys of the layer's span.
std::uint64_t own_settings_gained(const LayerState& layer, std::span<const std::byte> held,
                                  const Page& given) {
  const LayerGeometry& geometry = layer.geometry;
  const LayerModel& model = geometry.kind().model();
  if (!geometry.kind().can(Capability::split)) return model.settings_gained(held, given.view());

  // The estimate needs an even fill, which a page from a narrower span has only between its cleared ends.
  const Blocks all = blocks_of_page(geometry, given.id.page);
  Blocks part = all.within(reach(geometry));
  const auto is_clear = [&](std::uint64_t block) {
    return all_zeros(part_of(given.view(), {block, block + 1}));
  };
  while (part.size() > 0 && is_clear(part.first)) ++part.first;
  while (part.size() > 0 && is_clear(part.end - 1)) --part.end;
  const std::uint64_t gained = model.settings_gained(part_of(held, part), part_of(given.view(), part));

  const Blocks firsts = first_blocks(geometry);
  const Blocks around = geometry.blocks_per_key > 1 ? neighbours(all.first, geometry.blocks) : all;
  if (gained == 0 || around.within(firsts) == around) return gained;

  // Nothing tells how many of the bits of a straddling page are other spans'. The count tells how many keys
  // of this one it has, and the bits what share of those is new.
  const __uint128_t own = (__uint128_t{layer.count} * geometry.hashes() << fraction_bits) *
                          around.within(firsts).size() * all.size() /
                          (__uint128_t{firsts.size()} * around.size());
  const std::uint64_t if_all_new = std::max(gained, model.settings_gained({}, part_of(given.view(), part)));
  return static_cast<std::uint64_t>(std::min(own, __uint128_t{if_all_new}) * gained / if_all_new);
}

// The keys of its span that a layer's bits stand for.
std::uint64_t keys_by_bits(const LayeredState& state, std::uint32_t number, const LayerGeometry& layer) {
  std::uint64_t settings = 0;
  for (PageId id{number, first_page(layer)}; !state.page(id).empty(); ++id.page) {
    std::span<const std::byte> bits = state.page(id);
    if (layer.depth > 0) bits = part_of(bits, blocks_of_page(layer, id.page).within(reach(layer)));
    settings += layer.kind().model().settings_gained({}, bits) >> fraction_bits;
  }
  const __uint128_t in_whole_layer = __uint128_t{settings} * layer.blocks / reach(layer).size();
  return static_cast<std::uint64_t>(in_whole_layer >> layer.depth) / layer.hashes();
}

}  // namespace

// The estimates of many pieces can add up to a little more than the keys that union_fits() allowed, and they
// take in the false positives that a count leaves out. So at the brim, all the layer's bits are asked.
bool bits_leave_room(const LayeredState& state, std::uint32_t number, const LayerGeometry& layer,
                     std::uint64_t more, std::uint64_t limit) {
  constexpr std::uint64_t one = unit_rate;
  const LayerModel& model = layer.kind().model();
  const std::uint64_t keys = keys_by_bits(state, number, layer) + more;

  // The textbook rate, times `one`.
  const __uint128_t exact_load =
      (__uint128_t{keys} << layer.depth) * layer.hashes() * (one / CHAR_BIT) / layer.over({}).bytes();
  const auto load = static_cast<std::uint64_t>(std::min(exact_load, __uint128_t{4} * one));
  constexpr int halvings = 8;
  std::uint64_t clear = one - (load >> halvings);
  for (int step = 0; step < halvings; ++step) clear = clear * clear / one;
  std::uint64_t rate = one;
  for (std::uint32_t hash = 0; hash < layer.hashes(); ++hash) rate = rate * (one - clear) / one;
  const std::uint64_t odd_key = layer.depth > 0 ? 1 : 0;
  return keys - keys * model.uncounted(layer, rate) / one <= limit + limit / 128 + odd_key;
}

Cut cut(const LayeredState& state, PageId from, std::uint32_t max_pages) {
  Piece piece{.layers = state.layers()};
  std::vector<std::uint32_t> numbers = layer_numbers(piece.layers);
  std::ranges::sort(numbers);
  std::uint32_t looks = max_pages * looks_per_page;
  for (const std::uint32_t number : numbers) {
    if (number < from.layer) continue;
    const std::uint32_t first = first_page(piece.layers[find_layer(piece.layers, number).value()].geometry);
    for (PageId id{number, std::max(first, number == from.layer ? from.page : 0)}; !state.page(id).empty();
         ++id.page) {
      if (looks-- == 0 || piece.pages.size() == max_pages) return {std::move(piece), id};
      const std::span<const std::byte> bits = state.page(id);
      if (piece.layers.front().geometry.kind().can(Capability::guava) || !all_zeros(bits)) {
        piece.pages.push_back({id, {reinterpret_cast<const char*>(bits.data()), bits.size()}});
      }
    }
  }
  return {std::move(piece), std::nullopt};
}

// A half may have a key that its count lacks.
bool is_blank(const LayeredState& state, std::uint32_t number) {
  const std::vector<LayerState> layers = state.layers();
  const LayerState& layer = layers[find_layer(layers, number).value()];
  if (layer.count > 0) return false;
  for (PageId id{number, first_page(layer.geometry)}; !state.page(id).empty(); ++id.page) {
    if (!all_zeros(state.page(id))) return false;
  }
  return true;
}

std::optional<std::uint64_t> bytes_to_load(const LayeredState& state, const Piece& piece) {
  const std::vector<LayerState> held = state.layers();
  const std::vector<std::uint32_t> numbers = layer_numbers(piece.layers);
  std::uint64_t bytes = 0;
  for (std::size_t at = 0; at < piece.layers.size(); ++at) {
    const LayerState& layer = piece.layers[at];
    const std::optional<std::size_t> found = find_layer(held, numbers[at]);
    const LayerState* own = found && held[*found].generation == layer.generation ? &held[*found] : nullptr;
    if (!held.empty() && numbers[at] % max_layers == 0) {
      // A generation's first layer takes the place of an older one's, or of one that holds nothing. They
      // differ in size only if a rolling filter's settings have changed.
      const LayerGeometry& oldest = held.front().geometry;
      if (oldest.kind_id != layer.geometry.kind_id || oldest.span() != layer.geometry.span())
        return std::nullopt;
      if (own != nullptr ? own->geometry == layer.geometry : all_begin_with(held, layer.geometry)) continue;
      if (!oldest.kind().can(Capability::rotate)) return std::nullopt;
      if (own != nullptr && !is_blank(state, numbers[at])) {
        // Aging guesses the size of the generations that it adds, which hold nothing.
        const auto in_layer = [&](const Page& page) { return page.id.layer == numbers[at]; };
        if (layer.count > 0 || std::ranges::any_of(piece.pages, in_layer)) return std::nullopt;
        continue;
      }
      own = nullptr;
    }
    if (own != nullptr && own->geometry != layer.geometry) return std::nullopt;
    if (own == nullptr && (held.empty() || layer.generation >= held.front().generation))
      bytes += layer.geometry.bytes();
  }
  return bytes;
}

void load(LayeredState& state, const Piece& piece) {
  expect(bytes_to_load(state, piece).has_value(), "a piece with the partition's geometry");
  state.catch_up(piece.layers);
  const std::uint64_t oldest = state.layers().front().generation;
  for (const Page& page : piece.pages) {
    if (piece.layers[find_layer(piece.layers, page.id.layer).value()].generation < oldest) continue;
    // A blank layer may yet change its size, so no page of it may be stored.
    if (piece.layers.front().geometry.kind().can(Capability::rotate) && all_zeros(page.view())) continue;
    state.load_page(page.id, page.view());
  }
}

std::vector<std::uint64_t> keys_gained(const LayeredState& state, const Piece& piece) {
  std::vector<std::uint64_t> gained(piece.layers.size());
  for (const Page& page : piece.pages) {
    const std::size_t at = find_layer(piece.layers, page.id.layer).value();
    gained[at] += own_settings_gained(piece.layers[at], state.page(page.id), page);
  }
  for (std::size_t at = 0; at < gained.size(); ++at) {
    const LayerState& layer = piece.layers[at];
    const std::uint64_t one_key = std::uint64_t{layer.geometry.hashes()} << fraction_bits;
    gained[at] = std::min(layer.count, (gained[at] + one_key / 2) / one_key);
  }
  return gained;
}

bool unite(LayeredState& state, const Piece& piece, Overfill overfill) {
  expect(bytes_to_load(state, piece).has_value(), "a piece with the partition's geometry");
  if (!piece.layers.front().geometry.kind().can(Capability::merge)) return false;
  const std::vector<std::uint64_t> gained = keys_gained(state, piece);
  std::vector<LayerState> united = state.layers();
  for (std::size_t at = 0; at < piece.layers.size(); ++at) {
    if (at == united.size()) united.push_back({piece.layers[at].geometry});
    LayerState& layer = united[at];
    const std::uint64_t room = layer.geometry.room(layer.count, overfill);
    if (gained[at] > room && !bits_leave_room(state, static_cast<std::uint32_t>(at), layer.geometry,
                                              gained[at], layer.geometry.room(0, overfill))) {
      return false;
    }
    layer.count += std::min(gained[at], room);
  }
  state.catch_up(united);
  for (const Page& page : piece.pages) state.unite_page(page.id, page.view());
  return true;
}

void unite_whole(LayeredState& state, const LayeredState& other, std::span<const std::uint64_t> gained) {
  const std::vector<LayerState> from = other.layers();
  std::vector<LayerState> united = state.layers();
  for (std::size_t at = 0; at < from.size(); ++at) {
    if (at == united.size()) united.push_back({from[at].geometry});
    united[at].count = std::max(from[at].count, united[at].count + std::min(gained[at], from[at].count));
  }
  state.catch_up(united);
  other.for_each_piece([&state](const Piece& piece) {
    for (const Page& page : piece.pages) state.unite_page(page.id, page.view());
  });
}

}  // namespace bloomery::filter::layered
