#include "common/filter/core/export_file.hpp"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in memory");

constexpr std::size_t preamble_bytes = export_magic.size() + sizeof export_version;

enum class RecordKind : std::uint8_t { header = 'H', piece = 'P', end = 'E' };
constexpr std::size_t record_head_bytes = sizeof(RecordKind) + sizeof(std::uint32_t);
constexpr std::size_t checksum_bytes = sizeof(std::uint64_t);
constexpr std::size_t max_payload_bytes = std::size_t{4} << 20;

// Bounds a reader's memory. No partition grows so often while it is being exported.
constexpr std::size_t max_seen_layers = 65536;

template <class... Numbers>
void put(std::string& out, Numbers... numbers) {
  (out.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

void put_geometry(std::string& out, const LayerGeometry& layer) {
  put(out, layer.blocks, layer.capacity, layer.blocks_per_key);
}

void put_time(std::string& out, std::optional<FileTime> time) {
  put(out, std::int64_t{time.value_or(FileTime{}).time_since_epoch().count()});
}

std::string open_record(RecordKind kind) {
  std::string record;
  put(record, kind, std::uint32_t{0});
  return record;
}

// Gives zeros once it has run out.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    good_ = good_ && count <= rest_.size();
    if (!good_) return {};
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <class Number>
  Number take() {
    Number number{};
    if (const std::string_view raw = bytes(sizeof number); good_)
      std::memcpy(&number, raw.data(), raw.size());
    return number;
  }

  LayerGeometry geometry(KindId type) {
    return {take<std::uint64_t>(), take<std::uint64_t>(), take<std::uint32_t>(), type};
  }

  std::optional<FileTime> time() {
    const auto milliseconds = take<std::int64_t>();
    good_ = good_ && milliseconds >= 0;
    return milliseconds > 0 ? std::optional{FileTime{std::chrono::milliseconds{milliseconds}}} : std::nullopt;
  }

  [[nodiscard]] bool good() const { return good_; }
  [[nodiscard]] bool read_all() const { return good_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool good_ = true;
};

bool plausible(const LayerGeometry& layer) {
  return layer.valid() && layer.capacity <= max_capacity && layer.kind().model().plausible(layer);
}

bool has_split(const ExportHeader& header) {
  return std::ranges::any_of(header.split_parents,
                             [](std::uint32_t parent) { return parent != PartitionTree::no_parent; });
}

bool plausible(const ExportHeader& header) {
  const auto& [goal, seed, layer, exported_at, lost_keys_at, split_parents, mixed_generations] = header;
  if (!goal.in_range() || goal.partitions < 1 || !plausible(layer)) return false;
  if (goal.kind().objection(goal, seed) || (exported_at && goal.window_seconds == 0)) return false;
  // Another program has sized these, and has not kept the promise.
  if (layer.from_guava() || goal.kind().can(Capability::redisbloom)) return true;
  const bool grows_in_place = goal.grow && goal.kind().can(Capability::resize);
  return (grows_in_place || layer.capacity <= goal.first_capacity()) &&
         layer.capacity * goal.partitions >= goal.first_capacity() &&
         estimated_error_rate(layer, layer.capacity) <= goal.generation_rate();
}

// Whether a partition with the layers `before` can come to have the layers `now`.
bool can_become(std::span<const LayerState> before, std::span<const LayerState> now) {
  const std::vector<std::uint32_t> numbers = layer_numbers(before);
  for (std::size_t at = 0; at < before.size(); ++at) {
    const LayerState& then = before[at];
    if (then.generation < now.front().generation) continue;
    const std::optional<std::size_t> kept = find_layer(now, numbers[at]);
    if (!kept || now[*kept].generation != then.generation || now[*kept].geometry != then.geometry ||
        (now[*kept].count < then.count && !then.geometry.kind().can(Capability::remove))) {
      return false;
    }
  }
  return true;
}

ExportReader::Fault unknown_version(std::string_view what, std::uint32_t found, std::uint32_t known) {
  return {"the file has " + std::string{what} + " version " + std::to_string(found) +
          ", and this Bloomery reads version " + std::to_string(known) + (known > 1 ? " and older" : "") +
          (found > known ? "; use a newer Bloomery" : "")};
}

ExportReader::Fault not_an_export(std::string_view start) {
  if (auto fault = compressed(start)) return *std::move(fault);
  if (start.starts_with('\1'))
    return {"the file is not a Bloomery export; if Guava wrote it, ask for the format guava"};
  if (start.find("BLMRY") != std::string_view::npos) {
    return {"the file was altered as if it were text; copy it as binary, and give curl -T and not -d"};
  }
  return {"the file is not a Bloomery export"};
}

}  // namespace

std::optional<FileReader::Fault> compressed(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return {{"the file is compressed with gzip; decompress it first"}};
  if (start.starts_with("\x28\xb5\x2f\xfd"))
    return {{"the file is compressed with zstd; decompress it first"}};
  return std::nullopt;
}

std::string ExportWriter::begin(const ExportHeader& header) {
  std::string record = open_record(RecordKind::header);
  const Goal& goal = header.goal;
  put(record, format_version, goal.kind_id, header.seed, goal.capacity, goal.error_rate, goal.grow,
      goal.expansion, goal.partitions, goal.window_seconds);
  put_geometry(record, header.first_layer);
  timed_ = header.exported_at.has_value();
  const std::uint32_t version =
      timed_ || header.lost_keys_at || has_split(header) || header.mixed_generations ? 2 : 1;
  if (version >= 2) {
    put_time(record, header.exported_at);
    put_time(record, header.lost_keys_at);
  }
  if (has_split(header)) {
    put(record, static_cast<std::uint32_t>(header.split_parents.size()));
    for (const std::uint32_t parent : header.split_parents) put(record, parent);
  }
  std::string preamble{export_magic};
  put(preamble, version);
  return preamble + seal(std::move(record));
}

std::string ExportWriter::write(const Piece& piece) {
  std::string record = open_record(RecordKind::piece);
  put(record, piece.partition, static_cast<std::uint32_t>(piece.layers.size()));
  for (const LayerState& layer : piece.layers) {
    put_geometry(record, layer.geometry);
    put(record, layer.count, layer.generation, layer.renewed);
  }
  put(record, static_cast<std::uint32_t>(piece.pages.size()));
  for (const Page& page : piece.pages) {
    put(record, page.id.layer, page.id.page, static_cast<std::uint32_t>(page.bytes.size()));
    record += page.bytes;
  }
  if (timed_) put(record, std::int64_t{piece.rotates_in.count()});
  if (const std::optional<EarlierSettings>& earlier = piece.earlier)
    put(record, earlier->generation, earlier->error_rate, earlier->window_seconds,
        earlier->window_generation);
  return seal(std::move(record));
}

std::string ExportWriter::end() { return seal(open_record(RecordKind::end)); }

std::string ExportWriter::seal(std::string record) {
  const auto length = static_cast<std::uint32_t>(record.size() - record_head_bytes);
  std::memcpy(&record[sizeof(RecordKind)], &length, sizeof length);
  checksum_ = XXH3_64bits_withSeed(record.data(), record.size(), checksum_);
  put(record, checksum_);
  return record;
}

FileReader::Item FileReader::read(std::string_view& input) {
  while (!fault_ && !input.empty()) {
    Item item = advance(input);
    if (const auto* fault = std::get_if<Fault>(&item)) fault_ = *fault;
    if (!std::holds_alternative<Hungry>(item)) return item;
  }
  return fault_ ? Item{*fault_} : Item{Hungry{}};
}

std::optional<ExportReader::Fault> ExportReader::shortfall() const {
  if (stage_ == Stage::ended) return std::nullopt;
  const std::uint64_t size = offset_ + record_.size();
  if (size == 0) return Fault{"the file is empty"};
  if (stage_ == Stage::preamble && !export_magic.starts_with(record_.substr(0, export_magic.size()))) {
    return not_an_export(record_);
  }
  return Fault{"the file is cut short: it ends after " + std::to_string(size) + " bytes"};
}

bool FileReader::fill(std::string& buffer, std::size_t size, std::string_view& input) {
  const std::size_t count = std::min(input.size(), size - std::min(size, buffer.size()));
  buffer += input.substr(0, count);
  input.remove_prefix(count);
  return buffer.size() >= size;
}

ExportReader::Item ExportReader::advance(std::string_view& input) {
  if (stage_ == Stage::ended) return corrupt("more bytes follow its end");
  Item item = Hungry{};
  if (stage_ == Stage::preamble) {
    if (!fill(record_, preamble_bytes, input)) return item;
    Fields fields{record_};
    if (fields.bytes(export_magic.size()) != export_magic) return not_an_export(record_);
    version_ = fields.take<std::uint32_t>();
    if (version_ < 1 || version_ > export_version)
      return unknown_version("export format", version_, export_version);
    stage_ = Stage::header;
  } else {
    if (!fill(record_, record_head_bytes, input)) return item;
    const std::size_t length = Fields{std::string_view{record_}.substr(1)}.take<std::uint32_t>();
    if (length > max_payload_bytes) return corrupt("a record is too long");
    if (!fill(record_, record_head_bytes + length + checksum_bytes, input)) return item;

    Fields fields{record_};
    const auto kind = static_cast<RecordKind>(fields.bytes(record_head_bytes).front());
    const std::string_view payload = fields.bytes(length);
    checksum_ = XXH3_64bits_withSeed(record_.data(), record_head_bytes + length, checksum_);
    if (fields.take<std::uint64_t>() != checksum_) return corrupt("a record fails its checksum");
    if (stage_ == Stage::header && kind == RecordKind::header) {
      item = take_header(payload);
      stage_ = Stage::pieces;
    } else if (stage_ == Stage::pieces && kind == RecordKind::piece) {
      item = take_piece(payload);
    } else if (stage_ == Stage::pieces && kind == RecordKind::end && payload.empty()) {
      stage_ = Stage::ended;
    } else {
      return corrupt("a record is out of place");
    }
  }
  offset_ += record_.size();
  record_.clear();
  return item;
}

ExportReader::Item ExportReader::take_header(std::string_view payload) {
  Fields fields{payload};
  const auto bits = fields.take<std::uint32_t>();
  if (bits != format_version) return unknown_version("hashes and bits of", bits, format_version);
  const auto type = fields.take<KindId>();
  if (!is_known(type)) {
    return Fault{"the file holds a filter of type " + std::to_string(static_cast<int>(type)) +
                 "; use a newer Bloomery"};
  }
  header_.seed = fields.take<std::uint64_t>();
  header_.goal = {fields.take<std::uint64_t>(),     fields.take<double>(),
                  fields.take<std::uint8_t>() != 0, fields.take<std::uint32_t>(),
                  fields.take<std::uint32_t>(),     type,
                  fields.take<std::uint32_t>()};
  header_.first_layer = fields.geometry(type);
  if (version_ >= 2) {
    header_.exported_at = fields.time();
    header_.lost_keys_at = fields.time();
  }
  const bool lists_splits = version_ >= 2 && !fields.read_all();
  for (auto left = lists_splits ? fields.take<std::uint32_t>() : 0; left > 0 && fields.good(); --left)
    header_.split_parents.push_back(fields.take<std::uint32_t>());
  if (!fields.read_all() || !plausible(header_)) return corrupt("no filter has the sizes in its header");
  if (lists_splits && !(has_split(header_) && header_.goal.kind().can(Capability::split) &&
                        PartitionTree::valid(header_.goal.partitions, header_.split_parents))) {
    return corrupt("no filter has the splits in its header");
  }
  tree_ = PartitionTree{header_.goal.partitions, header_.split_parents};
  return header_;
}

ExportReader::Item ExportReader::take_piece(std::string_view payload) {
  Fields fields{payload};
  Piece piece{.partition = fields.take<std::uint32_t>()};
  if (!tree_.answers(piece.partition)) return corrupt("a piece does not fit the filter");
  const Span span = tree_.place_of(piece.partition).span;
  for (auto left = fields.take<std::uint32_t>(); left > 0 && fields.good(); --left) {
    piece.layers.push_back({fields.geometry(header_.goal.kind_id).over(span), fields.take<std::uint64_t>(),
                            fields.take<std::uint64_t>(), fields.take<std::uint64_t>()});
  }
  for (auto left = fields.take<std::uint32_t>(); left > 0 && fields.good(); --left) {
    const PageId id{fields.take<std::uint32_t>(), fields.take<std::uint32_t>()};
    piece.pages.push_back({id, std::string{fields.bytes(fields.take<std::uint32_t>())}});
  }
  if (header_.exported_at) piece.rotates_in = std::chrono::milliseconds{fields.take<std::int64_t>()};
  if (version_ >= 2 && !fields.read_all())
    piece.earlier = EarlierSettings{fields.take<std::uint64_t>(), fields.take<double>(),
                                    fields.take<std::uint32_t>(), fields.take<std::uint64_t>()};
  if (!fields.read_all() || !piece.valid() || !fits_filter(piece) || !follows(piece))
    return corrupt("a piece does not fit the filter");
  return piece;
}

bool ExportReader::fits_filter(const Piece& piece) const {
  const auto& layers = piece.layers;
  const bool may_differ = version_ >= 2 && header_.goal.kind().can(Capability::rotate);
  const bool may_grow = header_.goal.grow || header_.goal.kind().can(Capability::redisbloom);  // by a merge
  return (may_differ || all_begin_with(layers, header_.first_layer)) &&
         (may_grow || layers.size() == layers.back().generation - layers.front().generation + 1) &&
         std::ranges::all_of(layers,
                             [](const LayerState& layer) { return plausible(layer.geometry.over({})); });
}

bool ExportReader::follows(const Piece& piece) {
  if (piece.partition < seen_.partition) return false;
  if (piece.partition > seen_.partition) seen_ = {.partition = piece.partition};

  if (header_.goal.kind().can(Capability::split)) {
    // Halves fill, grow and rotate each at its own pace, so all that they share is each layer's geometry.
    const std::vector<std::uint32_t> numbers = layer_numbers(piece.layers);
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      const LayerState& layer = piece.layers[at];
      const auto known = seen_.geometries.try_emplace({layer.generation, numbers[at]}, layer.geometry).first;
      if (known->second != layer.geometry) return false;
    }
    return seen_.geometries.size() <= max_seen_layers;
  }

  if (!can_become(std::exchange(seen_.layers, piece.layers), piece.layers)) return false;
  return piece.pages.empty() ||
         std::exchange(seen_.last_page, piece.pages.back().id) < piece.pages.front().id;
}

ExportReader::Fault ExportReader::corrupt(std::string_view why) const {
  return {"the file is corrupt at byte " + std::to_string(offset_) + ": " + std::string{why}};
}

}  // namespace bloomery::filter
