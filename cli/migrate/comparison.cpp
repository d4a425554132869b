#include "cli/migrate/comparison.hpp"

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::migrate {
namespace {

bool sets_the_same_bits(const filter::LayerGeometry& one, const filter::LayerGeometry& other) {
  return &one.kind().hashing() == &other.kind().hashing() && one.blocks == other.blocks &&
         one.blocks_per_key == other.blocks_per_key;
}

tl::unexpected<Error> spoilt(const filter::FileReader::Fault& fault) {
  return fail(ErrorCode::unavailable, "as Bloomery's filter arrived, {}", fault.message);
}

}  // namespace

Result<void> Comparison::take(std::string_view bytes) {
  while (!bytes.empty()) {
    const filter::FileReader::Item item = reader_.read(bytes);
    if (const auto* fault = std::get_if<filter::FileReader::Fault>(&item)) return spoilt(*fault);
    if (const auto* header = std::get_if<filter::ExportHeader>(&item)) exported_.filter = *header;
    const auto* piece = std::get_if<filter::Piece>(&item);
    if (piece == nullptr || !has_the_layout()) continue;
    if (Result<void> taken = take(*piece); !taken) return taken;
  }
  return {};
}

Result<void> Comparison::take(const filter::Piece& piece) {
  const std::vector<filter::LayerState>& sources = dump_.header().layers;
  exported_.layers = piece.layers;
  while (pairs_.size() < piece.layers.size()) {
    const filter::LayerGeometry& layer = piece.layers[pairs_.size()].geometry;
    const auto source = std::ranges::find_if(
        sources, [&layer](const filter::LayerState& one) { return sets_the_same_bits(one.geometry, layer); });
    pairs_.emplace_back();
    if (source != sources.end()) pairs_.back() = Pair{static_cast<std::uint32_t>(source - sources.begin())};
  }
  for (const filter::Page& page : piece.pages) {
    const std::uint64_t offset = std::uint64_t{page.id.page} * filter::page_bytes;
    if (Result<void> compared = compare(pairs_[page.id.layer], offset, page.bytes); !compared)
      return compared;
  }
  return {};
}

Result<void> Comparison::compare(std::optional<Pair>& pair, std::uint64_t offset, std::string_view bits) {
  while (pair && pair->compared < offset + bits.size()) {
    const Result<std::string_view> source = dump_.read(pair->source_layer, pair->compared);
    if (!source) return fail(source.error());
    const bool at_zeros = pair->compared < offset;
    const std::string_view part = source->substr(0, at_zeros ? offset - pair->compared : bits.size());
    pair->compared += part.size();
    if (at_zeros ? part.find_first_not_of('\0') != part.npos : !filter::has_all_bits(bits, part))
      pair.reset();
  }
  return {};
}

bool Comparison::is_lacking() const { return !pairs_.empty() && !each_layer_has_a_pair(); }

Result<bool> Comparison::finish() {
  if (const auto fault = reader_.finish()) return spoilt(*fault);
  for (std::optional<Pair>& pair : pairs_) {
    if (!pair) continue;
    const Result<void> compared =
        compare(pair, dump_.header().layers[pair->source_layer].geometry.bytes(), {});
    if (!compared) return fail(compared.error());
  }
  return has_the_layout() && each_layer_has_a_pair();
}

bool Comparison::has_the_layout() const {
  return exported_.filter.goal.kind().can(filter::Capability::redisbloom);
}

bool Comparison::each_layer_has_a_pair() const {
  const std::vector<filter::LayerState>& sources = dump_.header().layers;
  for (std::uint32_t layer = 0; layer < sources.size(); ++layer) {
    const auto holds_it = [layer](const std::optional<Pair>& pair) {
      return pair && pair->source_layer == layer;
    };
    if (sources[layer].count > 0 && std::ranges::none_of(pairs_, holds_it)) return false;
  }
  return true;
}

}  // namespace bloomery::migrate
