#include "router/service/transfer/followed_filter.hpp"

#include <memory>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

void FollowedFilter::follow(Done<void> done) {
  const auto on_found = [this, done = std::move(done)](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(failed_with(found, ErrorCode::filter_not_found) ? if_gone_ : found.error()));
    const KnownFilter& now = **found;
    if (now.id != filter_->id || now.generation != filter_->generation ||
        now.map_version() <= filter_->map_version()) {
      return done(fail(if_gone_));
    }
    filter_ = *found;
    done({});
  };
  tools_.descriptors.look_up(filter_->name, tools_.shards.context(access_), on_found);
}

Done<void> after_all(std::size_t calls, Done<void> done) {
  struct Awaited {
    std::size_t calls;
    Done<void> done;
    Result<void> outcome;
  };
  return [all = std::make_shared<Awaited>(Awaited{calls, std::move(done)})](const Result<void>& one) {
    if (all->outcome) all->outcome = one;
    if (--all->calls == 0) all->done(all->outcome);
  };
}

filter::Piece reframed(filter::Piece piece, const filter::PartitionTree& tree, std::uint32_t number) {
  const filter::LayerGeometry own = piece.layers.front().geometry;
  if (const filter::Span span = tree.place_of(number).span; span != own.span())
    piece = own.kind().pages().reframe(piece, span);
  piece.partition = number;
  return piece;
}

}  // namespace bloomery
