#include "router/service/transfer/layer_merge.hpp"

#include <algorithm>
#include <memory>

#include "router/service/transfer/layer_reader.hpp"

namespace bloomery {
namespace {

class LayerMerge : public std::enable_shared_from_this<LayerMerge> {
 public:
  LayerMerge(FollowedFilter into, FollowedFilter from, Done<void> done)
      : into_(std::move(into)), from_(std::move(from)), done_(std::move(done)) {}

  void start() {
    with_layers(from_, [this](std::vector<filter::LayerState> layers) {
      theirs_ = std::move(layers);
      place_layer();
    });
  }

 private:
  using Then = std::function<void()>;
  using Visit = std::function<void(const filter::Piece&, const Then&)>;

  // A layer of `into` that might take the one at hand.
  struct Place {
    std::uint32_t layer = 0;
    std::uint64_t gained = 0;  // keys
  };

  // The partition of such a filter never splits, so one that is not found is gone.
  template <class Op>
  void ask(const FollowedFilter& filter, Op request, std::function<void(typename Op::Reply)> then,
           const Then& if_refused = {}) {
    filter.ask(filter.known().map.shard_of(0), std::move(request), std::nullopt,
               [self = shared_from_this(), &filter, then, if_refused](auto reply) {
                 const bool refused = failed_with(reply, ErrorCode::filter_full) ||
                                      failed_with(reply, ErrorCode::incompatible);
                 if (refused && if_refused) return if_refused();
                 if (!reply) return self->done_(fail(reply.error()));
                 *reply ? then(**std::move(reply)) : self->done_(fail(filter.if_gone()));
               });
  }

  void with_layers(const FollowedFilter& filter,
                   const std::function<void(std::vector<filter::LayerState>)>& then) {
    read_layers(filter, [self = shared_from_this(), then](Result<std::vector<filter::LayerState>> layers) {
      layers ? then(*std::move(layers)) : self->done_(fail(layers.error()));
    });
  }

  // Goes through the pages of the layer at hand that hold keys.
  void for_each_piece(std::uint32_t page, const Visit& visit, const Then& then) {
    const std::uint64_t left = theirs_[at_].geometry.pages() - page;
    const auto most = static_cast<std::uint32_t>(std::min<std::uint64_t>(left, from_.tools().piece_pages));
    ask(from_, request::ReadPiece{from_.ref(), 0, {at_, page}, most}, [=, this](filter::Cut cut) {
      std::erase_if(cut.piece.pages, [this](const filter::Page& one) { return one.id.layer != at_; });
      const Then go_on = [=, this, next = cut.next] {
        next && next->layer == at_ ? for_each_piece(next->page, visit, then) : then();
      };
      cut.piece.pages.empty() ? go_on() : visit(cut.piece, go_on);
    });
  }

  // For that layer of `into`, or for a new one after its last.
  [[nodiscard]] request::LoadPiece aimed_at(std::uint32_t layer, std::uint64_t count,
                                            std::vector<filter::Page> pages = {}) const {
    filter::Piece piece{.pages = std::move(pages)};
    for (const filter::LayerState& own : ours_) piece.layers.push_back({own.geometry});
    if (layer == ours_.size()) piece.layers.push_back({theirs_[at_].geometry});
    piece.layers[layer].count = std::min(count, piece.layers[layer].geometry.capacity);
    for (filter::Page& page : piece.pages) page.id.layer = layer;
    return {into_.ref(), std::move(piece)};
  }

  void place_layer() {
    with_layers(into_, [this](std::vector<filter::LayerState> layers) {
      ours_ = std::move(layers);
      places_.clear();
      for (std::uint32_t layer = 0; layer < ours_.size(); ++layer) {
        if (ours_[layer].geometry == theirs_[at_].geometry) places_.push_back({layer});
      }
      has_keys_ = false;
      const Visit weigh = [this](const filter::Piece& piece, const Then& then) {
        has_keys_ = true;
        theirs_[at_].count = std::max<std::uint64_t>(piece.layers[at_].count, 1);
        preview(std::make_shared<std::vector<filter::Page>>(piece.pages), 0, then);
      };
      for_each_piece(0, weigh, [this] {
        std::ranges::stable_sort(places_, {}, &Place::gained);
        const bool is_held = !has_keys_ || (!places_.empty() && places_.front().gained == 0);
        is_held ? next_layer() : reserve(0);
      });
    });
  }

  void preview(const std::shared_ptr<std::vector<filter::Page>>& pages, std::size_t place, const Then& then) {
    if (place == places_.size()) return then();
    const std::uint32_t layer = places_[place].layer;
    ask(into_, request::PreviewMerge{aimed_at(layer, theirs_[at_].count, *pages)},
        [=, this](const response::Gain& gain) {
          places_[place].gained += gain.keys.at(layer);
          preview(pages, place + 1, then);
        });
  }

  // In the places in turn, and at last in a new layer.
  void reserve(std::size_t place) {
    const bool is_new = place == places_.size();
    if (is_new && ours_.size() == filter::max_layers) {
      return done_(fail(ErrorCode::filter_full, "\"{}\" has {} layers, and no room for another",
                        into_.known().name, filter::max_layers));
    }
    const std::uint32_t layer = is_new ? static_cast<std::uint32_t>(ours_.size()) : places_[place].layer;
    const std::uint64_t keys =
        is_new ? theirs_[at_].count : std::min(theirs_[at_].count, places_[place].gained);
    // A new layer is refused only if `into` has grown meanwhile, which it cannot do for ever.
    ask(
        into_, request::MergePiece{aimed_at(layer, keys)}, [=, this](response::Success) { fill(layer); },
        [=, this] { is_new ? place_layer() : reserve(place + 1); });
  }

  void fill(std::uint32_t layer) {
    wrote_ = true;
    const Visit send = [=, this](const filter::Piece& piece, const Then& then) {
      const Then unite = [=, this] {
        ask(into_, request::MergePiece{aimed_at(layer, 0, piece.pages)},
            [then](response::Success) { then(); });
      };
      const std::uint64_t counted = theirs_[at_].count;
      if (piece.layers[at_].count <= counted) return unite();
      // `from` has taken keys since it was weighed.
      theirs_[at_].count = piece.layers[at_].count;
      ask(
          into_, request::MergePiece{aimed_at(layer, theirs_[at_].count - counted)},
          [unite](response::Success) { unite(); }, [this] { place_layer(); });
    };
    for_each_piece(0, send, [this] { next_layer(); });
  }

  void next_layer() {
    if (++at_ < theirs_.size()) return place_layer();
    if (wrote_) return done_({});
    // It counts as an add even so (R27).
    ask(into_, request::MergePiece{aimed_at(0, 0)}, [this](response::Success) { done_({}); });
  }

  FollowedFilter into_;
  FollowedFilter from_;
  Done<void> done_;
  std::vector<filter::LayerState> theirs_;  // those that `from` had at the start
  std::vector<filter::LayerState> ours_;    // as last read
  std::uint32_t at_ = 0;                    // in `theirs_`
  bool has_keys_ = false;                   // that one has
  std::vector<Place> places_;
  bool wrote_ = false;
};

}  // namespace

void merge_by_layers(FollowedFilter into, FollowedFilter from, Done<void> done) {
  std::make_shared<LayerMerge>(std::move(into), std::move(from), std::move(done))->start();
}

}  // namespace bloomery
