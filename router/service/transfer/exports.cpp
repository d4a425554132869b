#include "router/service/transfer/exports.hpp"

#include <xxhash.h>

#include <array>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

filter::ExportHeader export_header(const Descriptor& filter, ProtocolVersion version, UnixTime now) {
  filter::ExportHeader header{.goal = filter.goal,
                              .seed = filter.seed,
                              .first_layer = filter.first_layer,
                              .split_parents = filter.split_parents()};
  // Attempts that have made no partition, and that none has followed, name nothing in the file.
  std::vector<std::uint32_t>& parents = header.split_parents;
  while (!parents.empty() && parents.back() == filter::PartitionTree::no_parent) parents.pop_back();

  if (version >= 2) {
    // Rounded up, as every time in the file is, so that no key leaves early.
    if (filter.goal.kind().can(filter::Capability::rotate)) header.exported_at = now + 1ms;
    header.lost_keys_at = filter.lost_keys_at;
  }
  return header;
}

void count_from_export(filter::Piece& piece, const filter::ExportHeader& header, Duration elapsed) {
  if (!header.exported_at) return;
  std::chrono::milliseconds& left = piece.rotates_in;
  if (left == 0ms) left = filter::rotation_period(header.goal);
  left += std::chrono::ceil<std::chrono::milliseconds>(elapsed);
}

void Exports::begin(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
                    const Done<std::shared_ptr<Export>>& done) {
  describe(target, format, context, [=, this](const Result<Description>& found) {
    if (!found) return done(fail(found.error()));
    done(std::make_shared<Export>(tools_, versions_, *found, format, context.access));
  });
}

void Exports::begin_with_version(const FilterTarget& target, filter::FileFormat format,
                                 const RequestContext& context, const Done<VersionedExport>& done) {
  describe(target, format, context, [=, this](const Result<Description>& found) {
    if (!found) return done(fail(found.error()));
    const auto unread = [&] {
      return std::make_shared<Export>(tools_, versions_, *found, format, context.access);
    };
    versions_.find(unread(), [source = unread(), done](const Result<std::optional<std::uint64_t>>& version) {
      if (!version) return done(fail(version.error()));
      done(VersionedExport{source, *version});
    });
  });
}

void Exports::describe(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
                       const Done<Description>& done) {
  catalog_.describe(target, context, [=, this](Result<Description> found) {
    if (!found) return done(fail(found.error()));
    if (found->descriptor.filling) return done(fail(still_filling(found->descriptor)));
    const filter::FilterKind& kind = found->descriptor.goal.kind();
    if (format == filter::FileFormat::guava && !kind.can(filter::Capability::guava)) {
      return done(fail(ErrorCode::incompatible, "the type of \"{}\" is {}, and Guava's format holds only {}",
                       found->descriptor.name, kind.name(), filter::type_names(filter::Capability::guava)));
    }
    // Where no node can tell whether the filter has changed, it counts as changed.
    if (!found->revision) found->revision = random_();
    done(std::move(found));
  });
}

Export::Export(const TransferTools& tools, FileVersions& versions, const Description& filter,
               filter::FileFormat format, const Access& access)
    : clock_(tools.shards.clock()),
      versions_(versions),
      filter_(
          std::make_shared<const KnownFilter>(filter.descriptor, tools.shards.view().shards, clock_.now())),
      reader_(
          {tools, filter_, access,
           make_error(ErrorCode::unavailable,
                      "the filter \"{}\" was dropped or replaced, or its settings changed, during its export",
                      filter_->name)},
          PlaceReader::Places::partitions),
      header_(export_header(*filter_, tools.shards.view().version, clock_.unix_time())),
      began_(clock_.now()),
      format_(format),
      writer_(std::make_unique<filter::VersionedWriter>(format)) {
  // A log that an operator has taken back can reach a position twice, but hardly with the same count.
  const std::array<std::uint64_t, 6> state{
      filter.revision.value(),
      filter.count,
      header_.split_parents.size(),
      static_cast<std::uint64_t>(format),
      tools.shards.view().version,
      static_cast<std::uint64_t>(header_.lost_keys_at.value_or(UnixTime{}).time_since_epoch().count())};
  revision_ = XXH3_64bits(state.data(), sizeof state);
}

Export::Export(const TransferTools& tools, FileVersions& versions, Export& idle)
    : clock_(tools.shards.clock()),
      versions_(versions),
      filter_(idle.filter_),
      reader_(tools, idle.reader_),
      header_(std::move(idle.header_)),
      began_(idle.began_),
      revision_(idle.revision_),
      format_(idle.format_),
      writer_(std::move(idle.writer_)),
      stage_(idle.stage_),
      place_(idle.place_),
      layers_(std::move(idle.layers_)) {}

void Export::read(const Done<std::string>& done) {
  if (stage_ == Stage::ended) return done(std::string{});
  if (stage_ == Stage::header) {
    stage_ = Stage::pieces;
    return done(writer_->begin(header_));
  }
  if (reader_.ended()) {
    stage_ = Stage::ended;
    std::string last = writer_->end();
    versions_.note(*this, writer_->version());
    return done(std::move(last));
  }
  read_pieces([this, done](const Result<std::vector<filter::Piece>>& pieces) {
    if (!pieces) return done(fail(pieces.error()));
    std::string bytes;
    for (const filter::Piece& piece : *pieces) bytes += writer_->write(piece);
    bytes.empty() ? read(done) : done(std::move(bytes));
  });
}

void Export::read_pieces(const Done<std::vector<filter::Piece>>& done) {
  reader_.read([self = shared_from_this(), done](Result<std::vector<filter::Piece>> pieces) {
    if (!pieces) return done(fail(pieces.error()));
    std::vector<filter::Piece> needed;
    for (filter::Piece& piece : *pieces) {
      if (!self->agrees(piece)) {
        return done(
            fail(ErrorCode::unavailable,
                 "a partition of \"{}\" split during its export, and for lack of memory its halves grew "
                 "layers of different sizes; export it again",
                 self->filter_->name));
      }
      if (!piece.adds_to_copy()) continue;
      count_from_export(piece, self->header_, self->clock_.now() - self->began_);
      const std::uint32_t place = piece.partition;
      needed.push_back(reframed(std::move(piece), self->filter_->map.tree(), place));
    }
    done(std::move(needed));
  });
}

bool Export::agrees(const filter::Piece& piece) {
  if (std::exchange(place_, piece.partition) != piece.partition) layers_.clear();
  const std::vector<std::uint32_t> numbers = filter::layer_numbers(piece.layers);
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    const filter::LayerGeometry whole = piece.layers[at].geometry.over({});
    if (layers_.try_emplace(numbers[at], whole).first->second != whole) return false;
  }
  return true;
}

}  // namespace bloomery
