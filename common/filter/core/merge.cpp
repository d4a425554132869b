#include "common/filter/core/merge.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <climits>
#include <cstring>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

// The natural logarithm of a positive number, times 2^fraction_bits. Each squaring yields a binary digit.
std::uint64_t fixed_log(std::uint64_t value) {
  constexpr std::uint64_t ln2 = 0xb17217f7d1cf79ab;  // times 2^64
  const int zeros = std::countl_zero(value);
  auto log2 = static_cast<std::uint64_t>(63 - zeros);
  std::uint64_t mantissa = value << zeros;
  for (int digit = 0; digit < fraction_bits; ++digit) {
    const __uint128_t square = __uint128_t{mantissa} * mantissa;
    const auto carry = static_cast<unsigned>(square >> 127);
    log2 = 2 * log2 + carry;
    mantissa = static_cast<std::uint64_t>(square >> (63 + carry));
  }
  return static_cast<std::uint64_t>((__uint128_t{log2} * ln2) >> 64);
}

// The estimates of many pieces can add up to a little more than the keys that union_fits() allowed, and they
// take in the false positives that a count leaves out. So at the brim, all the layer's bits are asked.
bool bits_leave_room(const PartitionState& state, std::uint32_t number, const LayerGeometry& layer,
                     std::uint64_t more, std::uint64_t limit) {
  constexpr std::uint64_t one = unit_rate;
  const LayerModel& model = layer.kind().model();
  std::uint64_t settings = 0;
  for (PageId id{.layer = number}; !state.page(id).empty(); ++id.page) {
    settings += model.settings_gained({}, state.page(id)) >> fraction_bits;
  }
  const std::uint64_t keys = settings / layer.hashes() + more;

  // The textbook rate, times `one`.
  const __uint128_t exact_load = __uint128_t{keys} * layer.hashes() * (one / CHAR_BIT) / layer.bytes();
  const auto load = static_cast<std::uint64_t>(std::min(exact_load, __uint128_t{4} * one));
  constexpr int halvings = 8;
  std::uint64_t clear = one - (load >> halvings);
  for (int step = 0; step < halvings; ++step) clear = clear * clear / one;
  std::uint64_t rate = one;
  for (std::uint32_t hash = 0; hash < layer.hashes(); ++hash) rate = rate * (one - clear) / one;
  return keys - keys * model.uncounted(layer, rate) / one <= limit + limit / 128;
}

template <class Number>
std::string number_text(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}  // namespace

// Setting n bits leaves exp(-n / bits) of them clear.
std::uint64_t LayerModel::settings_gained(std::span<const std::byte> held,
                                          std::span<const std::byte> given) const {
  std::uint64_t clear_before = 0;
  std::uint64_t clear_after = 0;
  for (std::size_t at = 0; at < given.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t before = 0;
    std::uint64_t added = 0;
    if (!held.empty()) std::memcpy(&before, &held[at], sizeof before);
    std::memcpy(&added, &given[at], sizeof added);
    clear_before += static_cast<unsigned>(std::popcount(~before));
    clear_after += static_cast<unsigned>(std::popcount(~(before | added)));
  }
  return given.size() * CHAR_BIT *
         (fixed_log(std::max<std::uint64_t>(clear_before, 1)) -
          fixed_log(std::max<std::uint64_t>(clear_after, 1)));
}

std::optional<std::string> merge_obstacle(const ExportHeader& into, const ExportHeader& from) {
  const auto differs = [](std::string_view setting, std::string_view here, std::string_view there) {
    return std::string{setting} + " differs: " + std::string{here} + " in the target and " +
           std::string{there} + " in the source; create one of the filters with `like` the other";
  };
  const auto numbers_differ = [&](std::string_view setting, auto here, auto there) {
    return differs(setting, number_text(here), number_text(there));
  };
  const Goal& here = into.goal;
  const Goal& there = from.goal;
  if (here.kind().type() != there.kind().type())
    return differs("type", here.kind().name(), there.kind().name());
  if (here.kind_id != there.kind_id) {
    return differs("layout", name_of(here.kind().layout()), name_of(there.kind().layout()));
  }
  if (!here.kind().can(Capability::merge)) {
    return "filters of type " + std::string{here.kind().name()} + " cannot be merged" +
           (here.kind().can(Capability::rotate) ? ", as their generations began at different times" : "");
  }

  // The settings of these follow from the geometry, though not alike in every release.
  if (into.first_layer.from_guava() && into.first_layer == from.first_layer) return std::nullopt;

  if (here.capacity != there.capacity) return numbers_differ("capacity", here.capacity, there.capacity);
  if (here.error_rate != there.error_rate) {
    return numbers_differ("error_rate", here.error_rate, there.error_rate);
  }
  if (here.grow != there.grow) {
    return differs("grow", here.grow ? "true" : "false", there.grow ? "true" : "false");
  }
  if (here.grow && here.expansion != there.expansion) {
    return numbers_differ("expansion", here.expansion, there.expansion);
  }
  if (here.partitions != there.partitions) {
    return numbers_differ("partitions", here.partitions, there.partitions);
  }
  if (into.seed != from.seed) return numbers_differ("seed", into.seed, from.seed);
  if (into.first_layer != from.first_layer) {
    const auto text = [](const LayerGeometry& layer) {
      return number_text(layer.bytes()) + " bytes and " + number_text(layer.hashes()) + " hashes for " +
             number_text(layer.limit()) + " keys";
    };
    return differs("geometry", text(into.first_layer), text(from.first_layer));
  }
  return std::nullopt;
}

std::vector<std::uint64_t> keys_gained(const PartitionState& state, const Piece& piece) {
  std::vector<std::uint64_t> gained(piece.layers.size());
  const LayerModel& model = piece.layers.front().geometry.kind().model();
  for (const Page& page : piece.pages) {
    gained[find_layer(piece.layers, page.id.layer).value()] +=
        model.settings_gained(state.page(page.id), page.view());
  }
  for (std::size_t at = 0; at < gained.size(); ++at) {
    const LayerState& layer = piece.layers[at];
    const std::uint64_t one_key = std::uint64_t{layer.geometry.hashes()} << fraction_bits;
    gained[at] = std::min(layer.count, (gained[at] + one_key / 2) / one_key);
  }
  return gained;
}

bool union_fits(std::span<const LayerState> into, std::span<const LayerState> from,
                std::span<const std::uint64_t> gained) {
  for (std::size_t at = 0; at < std::min(into.size(), from.size()); ++at) {
    const std::uint64_t more = at < gained.size() ? std::min(gained[at], from[at].count) : from[at].count;
    if (more > into[at].geometry.room(into[at].count)) return false;
  }
  return true;
}

bool unite_piece(PartitionState& state, const Piece& piece, Overfill overfill) {
  expect(bytes_to_merge(state, piece).has_value(), "a piece with the partition's geometry");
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

}  // namespace bloomery::filter
