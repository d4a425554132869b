#include "router/service/transfer/exports.hpp"

#include <xxhash.h>

#include <array>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

void Exports::begin(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
                    const Done<std::shared_ptr<Export>>& done) {
  catalog_.describe(target, context, [=, this](Result<Description> found) {
    if (!found) return done(fail(found.error()));
    const filter::FilterKind& kind = found->descriptor.goal.kind();
    if (format == filter::FileFormat::guava && !kind.can(filter::Capability::guava)) {
      return done(fail(ErrorCode::incompatible, "the type of \"{}\" is {}, and Guava's format holds only {}",
                       found->descriptor.name, kind.name(), filter::type_names(filter::Capability::guava)));
    }
    // Where no node can tell whether the filter has changed, it counts as changed.
    if (!found->revision) found->revision = random_();
    done(std::make_shared<Export>(shards_, *found, format, piece_pages_, context.access));
  });
}

Export::Export(ShardCalls& shards, const Description& filter, filter::FileFormat format,
               std::uint32_t piece_pages, Access access)
    : shards_(shards),
      descriptor_(filter.descriptor),
      header_{descriptor_.goal, descriptor_.seed, descriptor_.first_layer},
      began_(shards.clock().now()),
      piece_pages_(piece_pages),
      access_(access),
      writer_(filter::make_writer(format)) {
  const ProtocolVersion version = shards.view().version;
  if (version >= 2) {
    // Rounded up, as every time in the file is, so that no key leaves early.
    if (descriptor_.goal.kind().can(filter::Capability::rotate))
      header_.exported_at = shards.clock().unix_time() + 1ms;
    header_.lost_keys_at = descriptor_.lost_keys_at;
  }
  // A log that an operator has taken back can reach a position twice, but hardly with the same count.
  const std::array<std::uint64_t, 5> state{
      filter.revision.value(), filter.count, static_cast<std::uint64_t>(format), version,
      static_cast<std::uint64_t>(header_.lost_keys_at.value_or(UnixTime{}).time_since_epoch().count())};
  revision_ = XXH3_64bits(state.data(), sizeof state);
}

void Export::read(const Done<std::string>& done) {
  if (stage_ == Stage::ended) return done(std::string{});
  if (stage_ == Stage::header) {
    stage_ = Stage::pieces;
    return done(writer_->begin(header_));
  }
  if (partition_ == descriptor_.goal.partitions) {
    stage_ = Stage::ended;
    return done(writer_->end());
  }
  shards_.to_partition(
      PartitionMap{descriptor_, shards_.view().shards}, partition_,
      request::ReadPiece{{descriptor_.id, descriptor_.generation}, partition_, next_, piece_pages_},
      shards_.context(access_),
      make_error(ErrorCode::unavailable, "the filter \"{}\" was dropped or replaced during its export",
                 descriptor_.name),
      [self = shared_from_this(), done](Result<filter::Cut> cut) {
        cut ? self->on_piece(*std::move(cut), done) : done(fail(cut.error()));
      });
}

void Export::on_piece(filter::Cut cut, const Done<std::string>& done) {
  next_ = cut.next.value_or(filter::PageId{});
  if (!cut.next) ++partition_;
  // The counts that go with a page are those of its own piece, so one with no page adds nothing.
  if (cut.piece.pages.empty()) return read(done);
  if (header_.exported_at) {
    std::chrono::milliseconds& left = cut.piece.rotates_in;
    if (left == 0ms) left = filter::rotation_period(descriptor_.goal);
    left += std::chrono::ceil<std::chrono::milliseconds>(shards_.clock().now() - began_);
  }
  done(writer_->write(cut.piece));
}

}  // namespace bloomery
