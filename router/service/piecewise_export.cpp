#include "router/service/piecewise_export.hpp"

#include <xxhash.h>

#include <array>

#include "common/cluster/client/expect_response.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

PiecewiseExport::PiecewiseExport(const Clock& clock, ShardClient& client, const Description& filter,
                                 filter::FileFormat format, ProtocolVersion version, Pace pace)
    : clock_(clock),
      client_(client),
      descriptor_(filter.descriptor),
      header_{descriptor_.goal, descriptor_.seed, descriptor_.first_layer},
      began_(clock.now()),
      pace_(pace),
      writer_(filter::make_writer(format)) {
  if (version >= 2) {
    // Rounded up, as every time in the file is, so that no key leaves early.
    if (descriptor_.goal.kind().can(filter::Capability::rotate))
      header_.exported_at = clock.unix_time() + 1ms;
    header_.lost_keys_at = descriptor_.lost_keys_at;
  }
  // A log that an operator has taken back can reach a position twice, but hardly with the same count.
  const std::array<std::uint64_t, 5> state{
      filter.revision.value(), filter.count, static_cast<std::uint64_t>(format), version,
      static_cast<std::uint64_t>(header_.lost_keys_at.value_or(UnixTime{}).time_since_epoch().count())};
  revision_ = XXH3_64bits(state.data(), sizeof state);
}

void PiecewiseExport::read(Done<std::string> done) {
  if (stage_ == Stage::ended) return done(std::string{});
  if (stage_ == Stage::header) {
    stage_ = Stage::pieces;
    return done(writer_->begin(header_));
  }
  if (partition_ == descriptor_.goal.partitions) {
    stage_ = Stage::ended;
    return done(writer_->end());
  }
  client_.call(
      descriptor_.shard_of(partition_, pace_.shards),
      request::ReadPiece{{descriptor_.id, descriptor_.generation}, partition_, next_, pace_.piece_pages},
      std::nullopt, clock_.now() + pace_.timeout,
      [self = shared_from_this(), done = std::move(done)](Response response) {
        self->on_piece(std::move(response), done);
      });
}

void PiecewiseExport::on_piece(Response response, Done<std::string> done) {
  if (std::holds_alternative<response::NoPartition>(response)) {
    return done(fail(ErrorCode::unavailable, "the filter \"{}\" was dropped or replaced during its export",
                     descriptor_.name));
  }
  Result<filter::Cut> cut = expect_response<filter::Cut>(std::move(response));
  if (!cut) return done(fail(cut.error()));
  next_ = cut->next.value_or(filter::PageId{});
  if (!cut->next) ++partition_;
  // The counts that go with a page are those of its own piece, so one with no page adds nothing.
  if (cut->piece.pages.empty()) return read(std::move(done));
  if (header_.exported_at) {
    std::chrono::milliseconds& left = cut->piece.rotates_in;
    if (left == 0ms) left = filter::rotation_period(descriptor_.goal);
    left += std::chrono::ceil<std::chrono::milliseconds>(clock_.now() - began_);
  }
  done(writer_->write(cut->piece));
}

}  // namespace bloomery
