#include "common/filter/core/redisbloom_dump.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/kinds/redisbloom/redisbloom_model.hpp"

namespace bloomery::filter {
namespace redisbloom {
namespace {

struct [[gnu::packed]] Head {
  std::uint64_t items;
  std::uint32_t layers;
  std::uint32_t flags;
  std::uint32_t expansion;
};

struct [[gnu::packed]] Record {
  std::uint64_t bytes;
  std::uint64_t bits;
  std::uint64_t items;
  double rate;
  double bits_per_key;
  std::uint32_t hashes;
  std::uint64_t capacity;
  std::uint8_t log_of_modulus;  // 0 if the modulus is `bits`
};
static_assert(sizeof(Head) == 20 && sizeof(Record) == 53);

constexpr std::uint32_t not_rounded = 1;
constexpr std::uint32_t wide_hashes = 4;
constexpr std::uint32_t not_growing = 8;

constexpr std::array<std::pair<std::uint32_t, KindId>, 4> kinds_by_flags{
    {{wide_hashes | not_rounded, KindId::redisbloom},
     {wide_hashes, KindId::redisbloom_rounded},
     {not_rounded, KindId::redisbloom_32},
     {0, KindId::redisbloom_32_rounded}}};

template <class Part>
Part part_at(std::string_view bytes, std::size_t at) {
  Part part{};
  std::memcpy(&part, &bytes[at], sizeof part);
  return part;
}

std::optional<LayerState> layer_of(const Record& record, KindId kind, bool rounded) {
  if (rounded != (record.log_of_modulus != 0) || record.log_of_modulus > 63) return std::nullopt;
  const LayerGeometry layer{rounded ? std::uint64_t{1} << record.log_of_modulus : record.bits,
                            record.capacity, record.hashes, kind};
  const bool fits = layer.valid() && layer.kind().model().plausible(layer) && record.bytes == layer.bytes() &&
                    record.bits >= layer.blocks && record.bits <= CHAR_BIT * record.bytes &&
                    record.items <= record.capacity && record.rate > 0 && record.rate < 1 &&
                    hashes_for(record.bits_per_key) == record.hashes &&
                    std::abs(hashes_for(bits_per_key(record.rate)) - record.hashes) <= 1;
  return fits ? std::optional{LayerState{layer, record.items}} : std::nullopt;
}

}  // namespace
}  // namespace redisbloom

std::uint64_t DumpHeader::bytes() const {
  std::uint64_t total = 0;
  for (const LayerState& layer : layers) total += layer.geometry.bytes();
  return total;
}

std::variant<DumpHeader, FileReader::Fault> read_dump_header(std::string_view bytes) {
  using namespace redisbloom;
  using Fault = FileReader::Fault;
  using std::to_string;
  if (bytes.size() < sizeof(Head)) return Fault{"the header is cut short"};
  const auto head = part_at<Head>(bytes, 0);
  const std::uint64_t wanted = sizeof head + std::uint64_t{head.layers} * sizeof(Record);
  if (head.layers == 0) return Fault{"the header has no layers"};
  if (bytes.size() != wanted) {
    return Fault{"the header has " + to_string(bytes.size()) + " bytes, and its layers call for " +
                 to_string(wanted) + "; it is damaged, or from a RedisBloom older than 2.2.1"};
  }
  if (head.layers > max_layers)
    return Fault{"the filter has " + to_string(head.layers) + " layers; it may have " +
                 to_string(max_layers)};
  const auto* kind =
      std::ranges::find(kinds_by_flags, head.flags & ~not_growing, &std::pair<std::uint32_t, KindId>::first);
  if (kind == kinds_by_flags.end()) return Fault{"the header has the unknown flags " + to_string(head.flags)};

  DumpHeader header;
  std::uint64_t items = 0;
  for (std::size_t at = sizeof head; at < bytes.size(); at += sizeof(Record)) {
    const auto layer = layer_of(part_at<Record>(bytes, at), kind->second, (head.flags & not_rounded) == 0);
    if (!layer) {
      return Fault{"no RedisBloom filter has the sizes of the header's layer " +
                   to_string(header.layers.size() + 1)};
    }
    items += layer->count;
    header.layers.push_back(*layer);
  }
  if (items != head.items) return Fault{"the header's count of items is not the sum of its layers'"};

  const bool grow = (head.flags & not_growing) == 0 && head.expansion > 0;
  const LayerGeometry& first = header.layers.front().geometry;
  header.filter = {
      .goal = {.capacity = first.capacity,
               .error_rate = std::min(0.5, part_at<Record>(bytes, sizeof head).rate * (grow ? 2 : 1)),
               .grow = grow,
               .expansion = grow ? head.expansion : Goal{}.expansion,
               .partitions = 1,
               .kind_id = kind->second},
      .first_layer = first};
  return header;
}

std::string write_dump_header(const Goal& goal, std::span<const LayerState> layers) {
  using namespace redisbloom;
  const auto* kind =
      std::ranges::find(kinds_by_flags, goal.kind_id, &std::pair<std::uint32_t, KindId>::second);
  expect(kind != kinds_by_flags.end(), "a filter with RedisBloom's layout");
  Head head{0, static_cast<std::uint32_t>(layers.size()), kind->first | (goal.grow ? 0 : not_growing),
            goal.expansion};
  std::string bytes(sizeof head, '\0');
  for (const LayerState& state : layers) {
    const LayerGeometry& layer = state.geometry;
    const bool rounded = (head.flags & not_rounded) == 0;
    const double rate = rate_of(goal, layer);
    const Record record{
        layer.bytes(),      rounded ? CHAR_BIT * layer.bytes() : layer.blocks,
        state.count,        rate,
        bits_per_key(rate), layer.blocks_per_key,
        layer.capacity,     static_cast<std::uint8_t>(rounded ? std::countr_zero(layer.blocks) : 0)};
    bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
    head.items += state.count;
  }
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes;
}

double rate_in_dump(const Goal& goal, const LayerGeometry& layer) { return redisbloom::rate_of(goal, layer); }

bool has_all_bits(std::string_view bits, std::string_view some) {
  return bits == some ||
         std::ranges::equal(bits, some, [](char held, char bit) { return (bit & ~held) == 0; });
}

std::optional<DumpPlace> place_in_dump(std::span<const LayerState> layers, std::uint64_t offset) {
  for (std::uint32_t layer = 0; layer < layers.size(); ++layer) {
    const std::uint64_t size = layers[layer].geometry.bytes();
    if (offset < size) return DumpPlace{layer, offset, size - offset};
    offset -= size;
  }
  return std::nullopt;
}

Piece next_dump_piece(std::span<const LayerState> layers, DumpPlace& place, std::string_view& bytes,
                      std::uint32_t max_pages) {
  expect(bytes.size() <= place.left, "bytes within one layer");
  Piece piece{.layers = {layers.begin(), layers.end()}};
  for (; max_pages > 0 && !bytes.empty(); --max_pages) {
    const std::size_t before = place.offset % page_bytes;
    const std::string_view part = bytes.substr(0, page_bytes - before);
    if (part.find_first_not_of('\0') != std::string_view::npos) {
      std::string page(std::min<std::uint64_t>(page_bytes, before + place.left), '\0');
      part.copy(&page[before], part.size());
      piece.pages.push_back(
          {{place.layer, static_cast<std::uint32_t>(place.offset / page_bytes)}, std::move(page)});
    }
    bytes.remove_prefix(part.size());
    place.offset += part.size();
    place.left -= part.size();
  }
  return piece;
}

}  // namespace bloomery::filter
