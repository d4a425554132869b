#include "router/service/transfer/merges.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"
#include "common/wire/codec.hpp"
#include "router/service/tokens/quota.hpp"
#include "router/service/transfer/layer_merge.hpp"
#include "router/service/transfer/piece_sender.hpp"
#include "router/service/transfer/place_reader.hpp"

namespace bloomery {
namespace {

// What a refusal ends with.
const char* way_out(const filter::FilterKind& kind) {
  return kind.can(filter::Capability::redisbloom) ? ", or merge with add_layers" : "";
}

std::optional<std::string> obstacle_between(const Descriptor& into, const Descriptor& from, bool add_layers) {
  const filter::FilterKind& kind = into.goal.kind();
  const bool same_kind = into.goal.kind_id == from.goal.kind_id;
  if (add_layers && same_kind) {
    if (kind.can(filter::Capability::redisbloom)) return std::nullopt;
    return "add_layers is only for the layout redisbloom; leave it out";
  }
  auto obstacle = filter::merge_obstacle({into.goal, into.seed, into.first_layer},
                                         {from.goal, from.seed, from.first_layer});
  if (obstacle && same_kind) *obstacle += way_out(kind);
  return obstacle;
}

}  // namespace

// Goes through the source twice: to preview the union, and to make it. Each call has the whole timeout.
class Merges::Job : public std::enable_shared_from_this<Job> {
 public:
  Job(Merges& merges, const SharedDescriptor& into, const SharedDescriptor& from,
      const RequestContext& context, Done<Description> done)
      : merges_(merges),
        into_(into),
        from_(from),
        context_(context),
        done_(std::move(done)),
        reader_(followed(from), PlaceReader::Places::origins),
        sender_(followed(into)) {}

  void start(bool add_layers) {
    if (!add_layers) return read();
    merge_by_layers(followed(into_), followed(from_),
                    [self = shared_from_this()](const Result<void>& merged) {
                      merged ? self->end() : self->done_(fail(merged.error()));
                    });
  }

 private:
  using Taken = Done<PieceSender::Fates>;

  void read() {
    if (reader_.ended()) {
      if (!std::exchange(previewing_, false)) return end();
      gained_.clear();
      reader_.start_again();
    }
    reader_.read([self = shared_from_this()](Result<std::vector<filter::Piece>> pieces) {
      pieces ? self->send(*std::move(pieces)) : self->done_(fail(pieces.error()));
    });
  }

  [[nodiscard]] RequestContext next_step() const { return merges_.tools_.shards.context(context_.access); }

  [[nodiscard]] FollowedFilter followed(const SharedDescriptor& filter) const {
    return {merges_.tools_, filter, context_.access,
            make_error(ErrorCode::unavailable, "the filter \"{}\" was dropped or replaced during the merge",
                       filter->name)};
  }

  void send(std::vector<filter::Piece> pieces) {
    // Only a look at every page tells whether a count would pass its top. Counters stick instead.
    const filter::FilterKind& kind = into_->goal.kind();
    fits_unseen_ = previewing_ && !kind.can(filter::Capability::count | filter::Capability::resize);
    for (filter::Piece& piece : pieces) {
      if (!previewing_ && piece.pages.empty()) continue;
      const std::optional<PieceIdentity> identity = previewing_ ? std::nullopt : identify(piece);
      const std::uint32_t origin = piece.partition;
      sender_.add(origin, std::move(piece), identity);
    }
    const auto deliver = [this](PieceSender::Parcel parcel, const Taken& done) {
      previewing_ ? preview(std::move(parcel), done) : merge(std::move(parcel), done);
    };
    sender_.send(deliver, [self = shared_from_this()](const Result<void>& sent) {
      if (!sent) return self->done_(fail(sent.error()));
      if (self->fits_unseen_) self->reader_.skip_rest();
      self->read();
    });
  }

  void preview(PieceSender::Parcel parcel, const Taken& done) {
    std::vector<filter::Piece> outlines;
    outlines.reserve(parcel.batch.loads.size());
    for (const request::LoadPiece& load : parcel.batch.loads)
      outlines.push_back({load.piece.partition, load.piece.layers});
    const auto on_gains = [this, outlines, done](const Result<std::optional<response::Gains>>& reply) {
      if (!reply) return done(fail(reply.error()));
      const std::vector<response::Gain> gains = reply->value_or(response::Gains{}).gains;
      for (std::size_t at = 0; at < std::min(gains.size(), outlines.size()); ++at) {
        if (const Result<void> fits = count_in(outlines[at], gains[at]); !fits)
          return done(fail(fits.error()));
      }
      done(PieceSender::Fates(gains.size(), {true}));
    };
    const FollowedFilter& into = sender_.filter();
    if (outlines.size() > 1)
      return into.ask(parcel.shard, request::PreviewMerges{std::move(parcel.batch)}, std::nullopt, on_gains);
    into.ask(parcel.shard, request::PreviewMerge{std::move(parcel.batch.loads.front())}, std::nullopt,
             [on_gains](const Result<std::optional<response::Gain>>& reply) {
               on_gains(reply.map([](const std::optional<response::Gain>& gain) {
                 return gain ? std::optional{response::Gains{{*gain}}} : std::nullopt;
               }));
             });
  }

  [[nodiscard]] Result<void> count_in(const filter::Piece& theirs, const response::Gain& gain) {
    if (std::ranges::count(gain.keys, filter::count_overflow) > 0) {
      return fail(ErrorCode::filter_full,
                  "a key's counts in \"{}\" and \"{}\" add up to more than {}; remove it from one first",
                  into_->name, from_->name, UINT32_MAX);
    }
    if (filter::union_fits(gain.layers, theirs.layers)) return {};
    fits_unseen_ = false;
    std::vector<std::uint64_t>& gained = gained_[theirs.partition];
    gained.resize(std::max({gained.size(), gain.keys.size(), theirs.layers.size()}));
    for (std::size_t layer = 0; layer < gain.keys.size(); ++layer) gained[layer] += gain.keys[layer];
    if (filter::union_fits(gain.layers, theirs.layers, gained)) return {};
    return fail(
        ErrorCode::filter_full,
        "\"{}\" has no room for the keys of \"{}\" at its error_rate, as a merge does not make it grow; "
        "give filters that are to be merged the capacity of their union{}",
        into_->name, from_->name, way_out(into_->goal.kind()));
  }

  void merge(PieceSender::Parcel parcel, const Taken& done) const {
    const FollowedFilter& into = sender_.filter();
    const std::vector<PieceIdentity>& identities = parcel.identities;
    if (parcel.batch.loads.size() == 1 && (identities.empty() || !identities.front().range)) {
      return into.ask(
          parcel.shard, request::MergePiece{std::move(parcel.batch.loads.front())},
          identities.empty() ? std::nullopt : RetryId{identities.front().id},
          [done](const Result<std::optional<response::Success>>& reply) {
            done(reply.map([](const auto& taken) { return PieceSender::Fates{{taken.has_value()}}; }));
          });
    }
    into.ask(parcel.shard, request::MergePieces{std::move(parcel.batch), std::move(parcel.identities)},
             std::nullopt, [done](const Result<std::optional<response::PieceFates>>& reply) {
               done(reply.map([](const auto& all) { return all ? all->fates : PieceSender::Fates{}; }));
             });
  }

  // A repeat of the merge skips the hashes that it has brought already; or, of a kind that has no order of
  // hashes, the pieces that have the very same pages. Where keys never leave, it has no need to.
  [[nodiscard]] std::optional<PieceIdentity> identify(const filter::Piece& piece) {
    const RetryId& id = context_.retry_id;
    const filter::FilterKind& kind = into_->goal.kind();
    if (!id || !kind.can(filter::Capability::remove)) return std::nullopt;
    // Routers of every version must come to the same id, so these bytes are not the codec's.
    const std::string whole = codec::raw(id->high) + codec::raw(id->low);
    if (kind.can(filter::Capability::split)) {
      if (std::exchange(origin_, piece.partition) != piece.partition) next_hash_ = 0;
      const filter::KeyHash last = kind.pages().last_hash(piece);
      return PieceIdentity{idempotency_id(std::array<std::string_view, 2>{whole, codec::raw(from_->id)}),
                           filter::HashRange{std::exchange(next_hash_, last + 1), last}};
    }
    std::string pages = codec::raw(static_cast<std::uint32_t>(piece.pages.size()));
    for (const filter::Page& page : piece.pages) {
      pages += codec::raw(page.id.layer) + codec::raw(page.id.page) + codec::with_length(page.bytes);
    }
    return PieceIdentity{idempotency_id(std::array<std::string_view, 2>{whole, pages})};
  }

  void end() {
    if (into_->goal.kind().can(filter::Capability::split)) merges_.tools_.shards.rebalance(into_->name);
    // Whatever the source lacks, the union lacks too.
    if (!from_->lost_keys_at || from_->lost_keys_at <= into_->lost_keys_at) return describe();
    merges_.tools_.shards.to_home(
        into_->name, request::MarkLost{into_->name, into_->id, *from_->lost_keys_at}, next_step(),
        [self = shared_from_this()](const Result<response::Success>& marked) {
          marked ? self->describe() : self->done_(fail(marked.error()));
        });
  }

  void describe() {
    merges_.catalog_.describe(
        into_->name, next_step(), [done = done_, id = into_->id](const Result<Description>& merged) {
          if (merged && merged->descriptor.is_rebuilding())
            return done(fail(rebuild_under_way(merged->descriptor)));
          if (!merged || merged->descriptor.id == id) return done(merged);
          done(fail(ErrorCode::unavailable, "the filter \"{}\" was replaced during the merge",
                    merged->descriptor.name));
        });
  }

  Merges& merges_;
  SharedDescriptor into_;  // both as they were at the beginning
  SharedDescriptor from_;
  RequestContext context_;
  Done<Description> done_;
  PlaceReader reader_;
  PieceSender sender_;
  bool previewing_ = true;
  std::uint32_t origin_ = 0;       // of the last piece that was identified
  filter::KeyHash next_hash_ = 0;  // after that piece
  bool fits_unseen_ = false;       // the latest pieces' partitions fit even if all their keys are new
  std::map<std::uint32_t, std::vector<std::uint64_t>> gained_;  // by each partition and layer, so far
};

void Merges::run(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
                 const Done<Description>& done, bool add_layers) {
  if (const Result<void> distinct = check_distinct(target, from); !distinct)
    return done(fail(distinct.error()));
  if (context.access.quota() == nullptr) return start(target, from, context, done, add_layers);
  catalog_.describe(target, context, [=, this](const Result<Description>& into) {
    if (!into) return done(fail(into.error()));
    catalog_.describe(from, context, [=, this, held = into->bytes](const Result<Description>& source) {
      if (!source) return done(fail(source.error()));
      // Layers that both have are united, and tables are not.
      const bool sums = add_layers || source->descriptor.goal.kind().can(filter::Capability::resize);
      within_quota<Description>(
          context, sums ? source->bytes : std::max(source->bytes, held) - held, done,
          [=, this](const Done<Description>& merged) { start(target, from, context, merged, add_layers); });
    });
  });
}

void Merges::start(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
                   const Done<Description>& done, bool add_layers) {
  const auto begin = [=, this](const SharedDescriptor& into, const SharedDescriptor& source) {
    // Its keys would not be mirrored.
    if (into->is_rebuilding()) return done(fail(rebuild_under_way(*into)));
    if (source->filling) return done(fail(still_filling(*source)));
    if (const auto obstacle = obstacle_between(*into, *source, add_layers)) {
      return done(fail(ErrorCode::incompatible, "\"{}\" cannot be merged into \"{}\": {}", source->name,
                       into->name, *obstacle));
    }
    const auto job = std::make_shared<Job>(*this, into, source, context, done);
    if (!into->only_loaded) return job->start(add_layers);
    tools_.shards.to_home(
        into->name, request::NoteAdds{into->name, into->id}, context,
        [=](const auto& noted) { noted ? job->start(add_layers) : done(fail(noted.error())); });
  };
  tools_.descriptors.find(target, context, [=, this](const Result<SharedDescriptor>& into) {
    if (!into) return done(fail(into.error()));
    tools_.descriptors.find(from, tools_.shards.context(context.access),
                            [=](const Result<SharedDescriptor>& source) {
                              source ? begin(*into, *source) : done(fail(source.error()));
                            });
  });
}

}  // namespace bloomery
