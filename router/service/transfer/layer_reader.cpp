#include "router/service/transfer/layer_reader.hpp"

#include <algorithm>
#include <memory>

namespace bloomery {
namespace {

void read_cut(const FollowedFilter& source, filter::PageId from, std::uint64_t pages,
              const Done<filter::Cut>& done) {
  const auto most = static_cast<std::uint32_t>(std::min<std::uint64_t>(pages, filter::max_piece_pages));
  source.ask(source.known().map.shard_of(0), request::ReadPiece{source.ref(), 0, from, most}, std::nullopt,
             [gone = source.if_gone(), done](Result<std::optional<filter::Cut>> reply) {
               if (!reply) return done(fail(reply.error()));
               std::optional<filter::Cut>& cut = *reply;
               cut ? done(*std::move(cut)) : done(fail(gone));
             });
}

struct LayerRead : std::enable_shared_from_this<LayerRead> {
  LayerRead(FollowedFilter filter, filter::DumpPlace from, std::uint64_t size, Done<std::string> then)
      : source(std::move(filter)), place(from), bytes(size, '\0'), done(std::move(then)) {}

  void read_from(std::uint64_t page) {
    const std::uint64_t end = place.offset + bytes.size();
    if (page * filter::page_bytes >= end) return done(std::move(bytes));
    read_cut(source, {place.layer, static_cast<std::uint32_t>(page)},
             (end - 1) / filter::page_bytes - page + 1,
             [self = shared_from_this()](const Result<filter::Cut>& cut) {
               cut ? self->take(*cut) : self->done(fail(cut.error()));
             });
  }

  // The pages that it leaves out are zeros.
  void take(const filter::Cut& cut) {
    for (const filter::Page& page : cut.piece.pages) {
      const std::uint64_t start = std::uint64_t{page.id.page} * filter::page_bytes;
      const std::uint64_t first = std::max(start, place.offset);
      const std::uint64_t end = std::min(start + page.bytes.size(), place.offset + bytes.size());
      if (page.id.layer == place.layer && first < end)
        page.bytes.copy(&bytes[first - place.offset], end - first, first - start);
    }
    cut.next&& cut.next->layer == place.layer ? read_from(cut.next->page) : done(std::move(bytes));
  }

  FollowedFilter source;
  filter::DumpPlace place;
  std::string bytes;
  Done<std::string> done;
};

}  // namespace

void read_layers(const FollowedFilter& source, const Done<std::vector<filter::LayerState>>& done) {
  constexpr filter::PageId past_all{filter::max_layers, 0};
  read_cut(source, past_all, 1, [done](const Result<filter::Cut>& cut) {
    done(cut.map([](const filter::Cut& empty) { return empty.piece.layers; }));
  });
}

void read_layer_bytes(const FollowedFilter& source, filter::DumpPlace place, std::uint64_t size,
                      const Done<std::string>& done) {
  std::make_shared<LayerRead>(source, place, size, done)->read_from(place.offset / filter::page_bytes);
}

}  // namespace bloomery
