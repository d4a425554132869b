#include "common/filter/core/merge.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

template <class Number>
std::string number_text(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}  // namespace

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
  if (here.kind().layout() != there.kind().layout()) {
    return differs("layout", name_of(here.kind().layout()), name_of(there.kind().layout()));
  }
  if (here.kind_id != there.kind_id)
    return "they come from versions of RedisBloom that hash or size keys differently";
  if (!here.kind().can(Capability::merge)) {
    return "filters of type " + std::string{here.kind().name()} + " cannot be merged" +
           (here.kind().can(Capability::rotate) ? ", as their generations began at different times" : "");
  }

  // The settings of these follow from the geometry, though not alike in every release.
  if (into.first_layer.from_guava() && into.first_layer == from.first_layer) return std::nullopt;

  // A table that grows is the same whatever capacity it began with.
  if (here.kind().can(Capability::resize) && into.first_layer == from.first_layer &&
      here.partitions == there.partitions && into.seed == from.seed)
    return std::nullopt;

  if (here.capacity != there.capacity) return numbers_differ("capacity", here.capacity, there.capacity);
  if (here.error_rate != there.error_rate) {
    return numbers_differ("error_rate", here.error_rate, there.error_rate);
  }
  if (here.grow != there.grow) {
    return differs("grow", here.grow ? "true" : "false", there.grow ? "true" : "false");
  }
  if (here.grow && here.stated_expansion() != there.stated_expansion()) {
    return numbers_differ("expansion", here.stated_expansion(), there.stated_expansion());
  }
  if (here.open_ended() != there.open_ended()) {
    const auto text = [](const Goal& goal) { return goal.open_ended() ? "left out" : "given"; };
    return differs("capacity or expansion", text(here), text(there));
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

bool union_fits(std::span<const LayerState> into, std::span<const LayerState> from,
                std::span<const std::uint64_t> gained) {
  for (std::size_t at = 0; at < std::min(into.size(), from.size()); ++at) {
    if (at < gained.size() && gained[at] >= count_overflow) return false;
    const std::uint64_t more = at < gained.size() ? std::min(gained[at], from[at].count) : from[at].count;
    const LayerGeometry& layer = into[at].geometry;
    // A share of a full layer may have the odd key of a split.
    const std::uint64_t odd_key = layer.depth > 0 && !layer.kind().can(Capability::resize) ? 1 : 0;
    if (more > layer.room(into[at].count) + odd_key) return false;
  }
  return true;
}

}  // namespace bloomery::filter
