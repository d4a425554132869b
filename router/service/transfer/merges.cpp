#include "router/service/transfer/merges.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {

// Goes through the source twice: to preview the union, and to make it. Each call has the whole timeout.
class Merges::Job : public std::enable_shared_from_this<Job> {
 public:
  Job(Merges& merges, Descriptor into, Descriptor from, const RequestContext& context, Done<Description> done)
      : merges_(merges),
        into_(std::move(into)),
        from_(std::move(from)),
        context_(context),
        done_(std::move(done)) {}

  void read() {
    ask(from_, request::ReadPiece{{from_.id, from_.generation}, partition_, page_, merges_.piece_pages_},
        std::nullopt,
        [this](filter::Cut cut) { previewing_ ? preview(std::move(cut)) : merge(std::move(cut)); });
  }

 private:
  [[nodiscard]] RequestContext next_step(RetryId id = {}) const {
    return merges_.shards_.context(context_.access, id);
  }

  // Only a look at every page tells whether one would. Counters stick instead.
  [[nodiscard]] bool counts_may_overflow() const {
    const filter::FilterKind& kind = into_.goal.kind();
    return kind.can(filter::Capability::count) && kind.can(filter::Capability::resize);
  }

  void preview(filter::Cut cut) {
    const auto on_gain = [this, theirs = cut.piece.layers, next = cut.next](const response::Gain& gain) {
      if (std::ranges::count(gain.keys, filter::count_overflow) > 0) {
        return done_(
            fail(ErrorCode::filter_full,
                 "a key's counts in \"{}\" and \"{}\" add up to more than {}; remove it from one first",
                 into_.name, from_.name, UINT32_MAX));
      }
      if (!counts_may_overflow() && filter::union_fits(gain.layers, theirs)) return go_on(std::nullopt);
      gained_.resize(std::max({gained_.size(), gain.keys.size(), theirs.size()}));
      for (std::size_t layer = 0; layer < gain.keys.size(); ++layer) gained_[layer] += gain.keys[layer];
      if (next || filter::union_fits(gain.layers, theirs, gained_)) return go_on(next);
      done_(fail(
          ErrorCode::filter_full,
          "\"{}\" has no room for the keys of \"{}\" at its error_rate, as a merge does not make it grow; "
          "give filters that are to be merged the capacity of their union",
          into_.name, from_.name));
    };
    ask(into_, request::PreviewMerge{{{into_.id, into_.generation}, std::move(cut.piece)}}, std::nullopt,
        on_gain);
  }

  void merge(filter::Cut cut) {
    if (cut.piece.pages.empty()) return go_on(cut.next);
    const RetryId id = id_of(cut.piece);
    ask(into_, request::MergePiece{{{into_.id, into_.generation}, std::move(cut.piece)}}, id,
        [this, next = cut.next](response::Success) { go_on(next); });
  }

  // A repeat of the merge skips only the pieces that have the very same pages.
  [[nodiscard]] RetryId id_of(const filter::Piece& piece) const {
    const RetryId& id = context_.retry_id;
    if (!id) return std::nullopt;
    // Routers of every version must come to the same id, so these bytes are not the codec's.
    const std::string whole = codec::raw(id->high) + codec::raw(id->low);
    std::string pages = codec::raw(static_cast<std::uint32_t>(piece.pages.size()));
    for (const filter::Page& page : piece.pages) {
      pages += codec::raw(page.id.layer) + codec::raw(page.id.page) + codec::with_length(page.bytes);
    }
    return idempotency_id(std::array<std::string_view, 2>{whole, pages});
  }

  // With no `page`, to the next partition.
  void go_on(std::optional<filter::PageId> page) {
    page_ = page.value_or(filter::PageId{});
    if (!page) {
      gained_.clear();
      partition_ = (partition_ + 1) % from_.goal.partitions;
      if (partition_ == 0 && !std::exchange(previewing_, false)) return pass_on_loss();
    }
    read();
  }

  // Whatever the source lacks, the union lacks too.
  void pass_on_loss() {
    if (!from_.lost_keys_at || from_.lost_keys_at <= into_.lost_keys_at) return describe();
    merges_.shards_.to_home(into_.name, request::MarkLost{into_.name, into_.id, *from_.lost_keys_at},
                            next_step(),
                            [self = shared_from_this()](const Result<response::Success>& marked) {
                              marked ? self->describe() : self->done_(fail(marked.error()));
                            });
  }

  void describe() {
    merges_.catalog_.describe(
        into_.name, next_step(), [done = done_, id = into_.id](const Result<Description>& merged) {
          if (!merged || merged->descriptor.id == id) return done(merged);
          done(fail(ErrorCode::unavailable, "the filter \"{}\" was replaced during the merge",
                    merged->descriptor.name));
        });
  }

  template <class Op, class Then>
  void ask(const Descriptor& filter, Op request, RetryId id, const Then& then) {
    merges_.shards_.to_partition(
        PartitionMap{filter, merges_.shards_.view().shards}, partition_, std::move(request), next_step(id),
        make_error(ErrorCode::unavailable, "the filter \"{}\" was dropped or replaced during the merge",
                   filter.name),
        [self = shared_from_this(), then](auto reply) {
          reply ? then(*std::move(reply)) : self->done_(fail(reply.error()));
        });
  }

  Merges& merges_;
  Descriptor into_;
  Descriptor from_;
  RequestContext context_;
  Done<Description> done_;
  bool previewing_ = true;
  std::uint32_t partition_ = 0;
  filter::PageId page_;
  std::vector<std::uint64_t> gained_;  // by each layer of this partition, so far
};

void Merges::run(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
                 const Done<Description>& done) {
  if (const Result<void> distinct = check_distinct(target, from); !distinct)
    return done(fail(distinct.error()));
  const auto begin = [=, this](const Descriptor& into, const Descriptor& source) {
    if (const auto obstacle = filter::merge_obstacle({into.goal, into.seed, into.first_layer},
                                                     {source.goal, source.seed, source.first_layer})) {
      return done(fail(ErrorCode::incompatible, "\"{}\" cannot be merged into \"{}\": {}", source.name,
                       into.name, *obstacle));
    }
    std::make_shared<Job>(*this, into, source, context, done)->read();
  };
  descriptors_.find(target, context, [=, this](const Result<SharedDescriptor>& into) {
    if (!into) return done(fail(into.error()));
    descriptors_.find(from, shards_.context(context.access), [=](const Result<SharedDescriptor>& source) {
      source ? begin(**into, **source) : done(fail(source.error()));
    });
  });
}

}  // namespace bloomery
