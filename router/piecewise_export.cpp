#include "router/piecewise_export.hpp"

#include "common/cluster/client/expect_response.hpp"

namespace bloomery {

void PiecewiseExport::read(Done<std::string> done) {
  if (stage_ == Stage::ended) return done(std::string{});
  if (stage_ == Stage::header) {
    stage_ = Stage::pieces;
    return done(writer_->begin({descriptor_.goal, descriptor_.seed, descriptor_.first_layer}));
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
  const Result<filter::Cut> cut = expect_response<filter::Cut>(std::move(response));
  if (!cut) return done(fail(cut.error()));
  next_ = cut->next.value_or(filter::PageId{});
  if (!cut->next) ++partition_;
  // The counts that go with a page are those of its own piece, so one with no page adds nothing.
  if (cut->piece.pages.empty()) return read(std::move(done));
  done(writer_->write(cut->piece));
}

}  // namespace bloomery
