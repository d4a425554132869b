#include "router/service/piecewise_merge.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "common/cluster/client/expect_response.hpp"
#include "common/filter/core/merge.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

// Goes through the source twice: to gauge the union, and to make it.
class Merge : public std::enable_shared_from_this<Merge> {
 public:
  Merge(const Clock& clock, ShardClient& client, Descriptor into, Descriptor from, IdempotencyId id,
        Pace pace, Done<void> done)
      : clock_(clock),
        client_(client),
        into_(std::move(into)),
        from_(std::move(from)),
        id_(id),
        pace_(pace),
        done_(std::move(done)) {}

  void read() {
    ask<filter::Cut>(from_,
                     request::ReadPiece{{from_.id, from_.generation}, partition_, page_, pace_.piece_pages},
                     std::nullopt, [this](filter::Cut cut) {
                       if (gauging_) return gauge(std::move(cut));
                       unite(std::move(cut));
                     });
  }

 private:
  void gauge(filter::Cut cut) {
    const auto on_gain = [this, theirs = cut.piece.layers, next = cut.next](const response::Gain& gain) {
      if (filter::union_fits(gain.layers, theirs)) return go_on(std::nullopt);
      gained_.resize(std::max({gained_.size(), gain.keys.size(), theirs.size()}));
      for (std::size_t layer = 0; layer < gain.keys.size(); ++layer) gained_[layer] += gain.keys[layer];
      if (next || filter::union_fits(gain.layers, theirs, gained_)) return go_on(next);
      done_(fail(
          ErrorCode::filter_full,
          "\"{}\" has no room for the keys of \"{}\" at its error_rate, as a merge does not make it grow; "
          "give filters that are to be merged the capacity of their union",
          into_.name, from_.name));
    };
    ask<response::Gain>(into_, request::PreviewMerge{{{into_.id, into_.generation}, std::move(cut.piece)}},
                        std::nullopt, on_gain);
  }

  void unite(filter::Cut cut) {
    if (cut.piece.pages.empty()) return go_on(cut.next);
    const IdempotencyId id = id_of(cut.piece);
    ask<response::Success>(into_, request::MergePiece{{{into_.id, into_.generation}, std::move(cut.piece)}},
                           id, [this, next = cut.next](response::Success) { go_on(next); });
  }

  // A repeat of the merge skips only the pieces that have the very same pages.
  [[nodiscard]] IdempotencyId id_of(const filter::Piece& piece) const {
    if (!id_) return std::nullopt;
    // Routers of every version must come to the same id, so these bytes are not the codec's.
    const std::string merge = codec::raw(id_->high) + codec::raw(id_->low);
    std::string pages = codec::raw(static_cast<std::uint32_t>(piece.pages.size()));
    for (const filter::Page& page : piece.pages) {
      pages += codec::raw(page.id.layer) + codec::raw(page.id.page) + codec::with_length(page.bytes);
    }
    return idempotency_id(std::array<std::string_view, 2>{merge, pages});
  }

  // With no `page`, to the next partition.
  void go_on(std::optional<filter::PageId> page) {
    page_ = page.value_or(filter::PageId{});
    if (!page) {
      gained_.clear();
      partition_ = (partition_ + 1) % from_.goal.partitions;
      if (partition_ == 0 && !std::exchange(gauging_, false)) return pass_on_loss();
    }
    read();
  }

  // Whatever the source lacks, the union lacks too.
  void pass_on_loss() {
    if (!from_.lost_keys_at || from_.lost_keys_at <= into_.lost_keys_at) return done_({});
    client_.call(
        home_shard(into_.name, pace_.shards), request::MarkLost{into_.name, into_.id, *from_.lost_keys_at},
        std::nullopt, clock_.now() + pace_.timeout, [done = done_](Response response) {
          done(expect_response<response::Success>(std::move(response)).map([](response::Success) {}));
        });
  }

  template <class Wanted, class Then>
  void ask(const Descriptor& filter, Request request, IdempotencyId id, Then then) {
    client_.call(filter.shard_of(partition_, pace_.shards), std::move(request), id,
                 clock_.now() + pace_.timeout, [self = shared_from_this(), &filter, then](Response response) {
                   if (std::holds_alternative<response::NoPartition>(response)) {
                     return self->done_(fail(ErrorCode::unavailable,
                                             "the filter \"{}\" was dropped or replaced during the merge",
                                             filter.name));
                   }
                   Result<Wanted> wanted = expect_response<Wanted>(std::move(response));
                   if (!wanted) return self->done_(fail(wanted.error()));
                   then(*std::move(wanted));
                 });
  }

  const Clock& clock_;
  ShardClient& client_;
  Descriptor into_;
  Descriptor from_;
  IdempotencyId id_;
  Pace pace_;
  Done<void> done_;
  bool gauging_ = true;
  std::uint32_t partition_ = 0;
  filter::PageId page_;
  std::vector<std::uint64_t> gained_;  // by each layer of this partition, so far
};

}  // namespace

void merge_piecewise(const Clock& clock, ShardClient& client, const Descriptor& into, const Descriptor& from,
                     IdempotencyId id, Pace pace, Done<void> done) {
  if (const auto obstacle = filter::merge_obstacle({into.goal, into.seed, into.first_layer},
                                                   {from.goal, from.seed, from.first_layer})) {
    return done(fail(ErrorCode::incompatible, "\"{}\" cannot be merged into \"{}\": {}", from.name, into.name,
                     *obstacle));
  }
  std::make_shared<Merge>(clock, client, into, from, id, pace, std::move(done))->read();
}

}  // namespace bloomery
