#include "router/service/transfer/dumps.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "common/filter/core/filter_kind.hpp"
#include "router/service/transfer/layer_reader.hpp"
#include "router/service/transfer/own_chunk.hpp"

namespace bloomery {
namespace {

// After the first, an iterator of our own format has this bit, which is above every offset and which a double
// can hold; then bits that name the dump; and then the number of the next chunk, or all ones for none.
constexpr std::int64_t own_iterator_bit = std::int64_t{1} << 52;
constexpr std::int64_t chunk_number_mask = (std::int64_t{1} << 24) - 1;

bool is_own_iterator(std::int64_t iterator) {
  return iterator >= own_iterator_bit && iterator < 2 * own_iterator_bit;
}

std::uint64_t source_of(const Descriptor& filter) {
  const std::array<std::uint64_t, 2> identity{filter.id, filter.generation};
  return XXH3_64bits(identity.data(), sizeof identity);
}

Error replaced_during_dump(const std::string& name) {
  return make_error(ErrorCode::invalid_request,
                    "\"{}\" was dropped or replaced during a dump; begin again with the iterator 0", name);
}

}  // namespace

struct OwnDump {
  std::shared_ptr<Export> source;
  OwnChunk next;
  std::uint64_t next_bytes = 0;
  DumpChunk latest;  // for a client that asks again

  // What its iterators share.
  [[nodiscard]] std::int64_t base() const {
    return own_iterator_bit | (static_cast<std::int64_t>(next.dump % own_iterator_bit) & ~chunk_number_mask);
  }
};

void Dumps::scan(const DumpCall& call, const RequestContext& context, const Done<DumpChunk>& done) {
  if (is_own_iterator(call.iterator)) return continue_own(call, done);
  tools_.descriptors.look_up(call.name, context, [=, this](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(found.error()));
    const FilterId id = (*found)->id;
    if ((*found)->filling) return done(fail(still_filling(**found)));
    if (unfinished_->may_mix(call, id)) return done(fail(replaced_during_dump(call.name)));
    scan_filter(call, *found, context, [=, this](Result<DumpChunk> chunk) {
      if (chunk) {
        unfinished_->advance(call, id, is_own_iterator(chunk->iterator) ? 0 : chunk->iterator,
                             tools_.shards.clock().now());
      }
      done(std::move(chunk));
    });
  });
}

void Dumps::scan_filter(const DumpCall& call, const SharedDescriptor& found, const RequestContext& context,
                        const Done<DumpChunk>& done) {
  if (found->goal.kind().can(filter::Capability::redisbloom))
    return scan_layers({tools_, found, context.access, replaced_during_dump(call.name)}, call.iterator, done);
  if (call.iterator == 1) return begin_own(call.name, context, done);
  if (call.iterator != 0) return done(DumpChunk{});
  const filter::ExportHeader header =
      export_header(*found, tools_.shards.view().version, tools_.shards.clock().unix_time());
  done(DumpChunk{1, write_own_chunk({.source = source_of(*found), .header = header})});
}

void Dumps::scan_layers(const FollowedFilter& source, std::int64_t iterator,
                        const Done<DumpChunk>& done) const {
  if (iterator < 0) return done(DumpChunk{});
  read_layers(source, [=, this](const Result<std::vector<filter::LayerState>>& layers) {
    if (!layers) return done(fail(layers.error()));
    if (iterator == 0) return done(DumpChunk{1, filter::write_dump_header(source.known().goal, *layers)});
    const auto place = filter::place_in_dump(*layers, static_cast<std::uint64_t>(iterator - 1));
    if (!place) return done(DumpChunk{});
    const std::uint64_t size = std::min(place->left, tools_.call_bytes());
    read_layer_bytes(source, *place, size, [=](Result<std::string> bytes) {
      if (!bytes) return done(fail(bytes.error()));
      done(DumpChunk{iterator + static_cast<std::int64_t>(size), *std::move(bytes)});
    });
  });
}

void Dumps::begin_own(const std::string& name, const RequestContext& context, const Done<DumpChunk>& done) {
  const auto on_begun = [this, name, done](const Result<std::shared_ptr<Export>>& source) {
    if (!source) return done(fail(source.error()));
    const auto dump = std::make_shared<OwnDump>(OwnDump{*source});
    dump->next = {.source = source_of((*source)->descriptor()),
                  .dump = std::max<std::uint64_t>(random_(), 1),
                  .header = (*source)->header()};
    fill_chunk(dump, [=, this](Result<DumpChunk> chunk) {
      if (!chunk || dump->next.last) return done(std::move(chunk));
      const Result<void> kept = unfinished_->keep({name, dump->base()}, dump, tools_.shards.clock().now());
      kept ? done(std::move(chunk)) : done(fail(kept.error()));
    });
  };
  exports_.begin(name, filter::FileFormat::bloomery, context, on_begun);
}

void Dumps::continue_own(const DumpCall& call, const Done<DumpChunk>& done) {
  const std::int64_t number = call.iterator & chunk_number_mask;
  const UnfinishedDumps::Key key{call.name, call.iterator - number};
  if (number == chunk_number_mask) {
    unfinished_->forget(key);
    return done(DumpChunk{});
  }
  const Result<std::shared_ptr<OwnDump>> taken = unfinished_->take_out(key, tools_.shards.clock().now());
  if (!taken) return done(fail(taken.error()));
  const std::shared_ptr<OwnDump>& dump = *taken;
  const auto put_back = [=, this](Result<DumpChunk> chunk) {
    unfinished_->put_back(key, dump, tools_.shards.clock().now());
    done(std::move(chunk));
  };
  if (number + 1 == dump->next.number) return put_back(dump->latest);
  if (number != dump->next.number || dump->next.last) {
    return put_back(fail(ErrorCode::invalid_request,
                         "this dump of \"{}\" is not at that iterator; begin again with the iterator 0",
                         call.name));
  }
  dump->source = exports_.take_over(*dump->source);
  fill_chunk(dump, [=, this](Result<DumpChunk> chunk) {
    if (chunk) return put_back(std::move(chunk));
    unfinished_->forget(key);
    done(std::move(chunk));
  });
}

void Dumps::fill_chunk(const std::shared_ptr<OwnDump>& dump, const Done<DumpChunk>& done) const {
  OwnChunk& next = dump->next;
  if (dump->source->has_pieces() && dump->next_bytes < tools_.call_bytes()) {
    return dump->source->read_pieces([this, dump, done](Result<std::vector<filter::Piece>> pieces) {
      if (!pieces) return done(fail(pieces.error()));
      for (filter::Piece& piece : *pieces) {
        dump->next_bytes += weight_of(piece);
        dump->next.pieces.push_back(std::move(piece));
      }
      fill_chunk(dump, done);
    });
  }
  next.last = !dump->source->has_pieces();
  if (!next.last && next.number + 1 == chunk_number_mask)
    return done(fail(ErrorCode::too_large, "the filter has too many chunks for a dump; export it"));
  dump->latest = {dump->base() + (next.last ? chunk_number_mask : next.number + 1), write_own_chunk(next)};
  dump->next_bytes = 0;
  next.pieces.clear();
  ++next.number;
  done(dump->latest);
}

}  // namespace bloomery
