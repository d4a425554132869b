#include "router/service/transfer/loads.hpp"

#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "common/filter/core/filter_kind.hpp"
#include "router/service/tokens/quota.hpp"
#include "router/service/transfer/imports.hpp"
#include "router/service/transfer/layer_reader.hpp"
#include "router/service/transfer/own_chunk.hpp"
#include "router/service/transfer/piece_sender.hpp"

namespace bloomery {
namespace {

auto bad_data() { return fail(ErrorCode::invalid_request, "received bad data"); }

// What the first chunk of a dump says, in either format.
struct FirstChunk {
  filter::ExportHeader header;
  ChunkLoad load;
};

std::optional<FirstChunk> read_first_chunk(std::string_view bytes) {
  if (const std::optional<OwnChunk> own = read_own_chunk(bytes))
    return own->dump == 0 ? std::optional{FirstChunk{own->header, {.source = own->source}}} : std::nullopt;
  const auto read = filter::read_dump_header(bytes);
  const auto* header = std::get_if<filter::DumpHeader>(&read);
  if (header == nullptr) return std::nullopt;
  return FirstChunk{header->filter,
                    {XXH3_64bits(bytes.data(), bytes.size()), header->layers, header->bytes()}};
}

// Of a chunk in RedisBloom's format, whose iterator is at least its size.
Result<filter::DumpPlace> place_of_chunk(std::span<const filter::LayerState> layers, DumpRange range) {
  const std::optional<filter::DumpPlace> place = filter::place_in_dump(layers, range.first);
  if (!place) return fail(ErrorCode::invalid_request, "invalid offset - no link found");
  if (range.end - range.first > place->left)
    return fail(ErrorCode::invalid_request, "invalid chunk - Too big for current filter");
  return *place;
}

}  // namespace

// One chunk. Each call that it makes has the whole timeout.
class Loads::Job : public std::enable_shared_from_this<Job> {
 public:
  Job(const TransferTools& tools, std::string name, std::int64_t iterator, std::string_view bytes,
      Access access, Done<void> done)
      : tools_(tools),
        name_(std::move(name)),
        iterator_(iterator),
        bytes_(bytes),
        access_(std::move(access)),
        done_(std::move(done)) {}

  void run() {
    tools_.shards.to_home(name_, request::FindLoad{name_}, next_step(),
                          [self = shared_from_this()](const Result<response::Load>& found) {
                            if (self->iterator_ == 1 && failed_with(found, ErrorCode::filter_not_found))
                              return self->begin();
                            found ? self->take(*found) : self->done_(fail(found.error()));
                          });
  }

 private:
  [[nodiscard]] RequestContext next_step() const { return tools_.shards.context(access_); }

  // Makes a callback that keeps the job alive, and ends it at an error.
  template <class T, class Step>
  [[nodiscard]] Done<T> if_done(Step step) {
    return [self = shared_from_this(), step](const Result<T>& result) {
      result ? step(*result) : self->done_(fail(result.error()));
    };
  }

  [[nodiscard]] FollowedFilter follow(const Descriptor& filter) const {
    return {
        tools_,
        std::make_shared<const KnownFilter>(filter, tools_.shards.view().shards, tools_.shards.clock().now()),
        access_, request::load_is_over(name_)};
  }

  // Of a chunk in RedisBloom's format. It wraps, and so lies in no layer, if the iterator is the size.
  [[nodiscard]] DumpRange byte_range() const {
    const std::uint64_t end = static_cast<std::uint64_t>(iterator_) - 1;
    return {end - bytes_.size(), end};
  }

  void begin() {
    const std::optional<FirstChunk> first = read_first_chunk(bytes_);
    if (!first) return done_(bad_data());
    Result<Descriptor> wanted = descriptor_to_import(name_, first->header, {});
    if (!wanted) return done_(bad_data());
    const std::uint32_t shards = tools_.shards.view().shards;
    wanted->splits = splits_of(first->header, home_shard(name_, shards), shards);
    wanted->filling = true;
    with_quota(std::max(bytes_when_new(*wanted), bytes_of(first->load.layers)),
               [this, filter = *wanted, load = first->load] { stage(filter, load); });
  }

  void with_quota(std::uint64_t bytes, const std::function<void()>& then) {
    reserve_quota(next_step(), bytes, if_done<QuotaHold>([then](const QuotaHold& hold) {
                    if (hold) hold->fill();
                    then();
                  }));
  }

  void stage(const Descriptor& wanted, const ChunkLoad& load) {
    tools_.shards.to_home(name_, request::BeginImport{wanted, false, load}, next_step(),
                          [self = shared_from_this(), load](const Result<response::Created>& begun) {
                            if (begun) return self->make_layers(begun->descriptor, load);
                            if (failed_with(begun, ErrorCode::filter_exists)) return self->done_(bad_data());
                            self->done_(fail(begun.error()));
                          });
  }

  // If they do not fit, the error is told once the name and the memory are free again.
  void make_layers(const Descriptor& filter, const ChunkLoad& load) {
    if (load.layers.size() <= 1) return done_({});
    PieceSender& sender = sender_.emplace(follow(filter));
    sender.add(0, {.layers = load.layers});
    sender.load([self = shared_from_this(), id = filter.id](const Result<void>& made) {
      if (made) return self->done_(made);
      self->tools_.shards.to_home(self->name_, request::EndImport{self->name_, id, false}, self->next_step(),
                                  [self, made](const auto& /*ended*/) { self->done_(made); });
    });
  }

  void take(const response::Load& found) {
    const Descriptor& filter = found.descriptor;
    if (iterator_ == 1) return found.chunks ? begin_again(filter, *found.chunks) : done_(bad_data());
    const bool as_redisbloom =
        found.chunks ? !found.chunks->layers.empty() : filter.goal.kind().can(filter::Capability::redisbloom);
    if (!as_redisbloom) return take_own(filter, found.chunks);
    if (iterator_ < 1 || static_cast<std::uint64_t>(iterator_) < bytes_.size()) return done_(bad_data());
    found.chunks ? take_bytes(filter, found.chunks->layers) : compare_bytes(filter);
  }

  // Two filters can have the same header. So once bytes have come, it may be that of another dump, whose own
  // bytes would then never be waited for.
  void begin_again(const Descriptor& filter, const ChunkLoad& load) {
    const std::optional<FirstChunk> first = read_first_chunk(bytes_);
    if (!first) return done_(bad_data());
    if (first->load.source == load.source && load.loaded.ranges.empty()) return make_layers(filter, load);
    done_(fail(still_filling(filter)));
  }

  void take_bytes(const Descriptor& filter, const std::vector<filter::LayerState>& layers) {
    const Result<filter::DumpPlace> place = place_of_chunk(layers, byte_range());
    if (!place) return done_(fail(place.error()));
    note_ = {name_, filter.id, byte_range()};
    sender_.emplace(follow(filter));
    send_bytes(layers, *place, bytes_);
  }

  // Even a chunk of zeros sends a piece, which brings the layers and their counts.
  void send_bytes(const std::vector<filter::LayerState>& layers, filter::DumpPlace place,
                  std::string_view rest) {
    const std::uint32_t pages = std::min(2 * tools_.piece_pages, filter::max_piece_pages);
    filter::Piece piece;
    do {
      piece = filter::next_dump_piece(layers, place, rest, pages);
    } while (piece.pages.empty() && !rest.empty());
    sender_.value().add(0, std::move(piece));
    send([=, this] { rest.empty() ? note() : send_bytes(layers, place, rest); });
  }

  // A filter that answers takes a repeat, which changes nothing, and no other chunk: new bits would raise its
  // error rate unseen.
  void compare_bytes(const Descriptor& filter) {
    const FollowedFilter held = follow(filter);
    const auto on_layers = [this, held](const std::vector<filter::LayerState>& layers) {
      const Result<filter::DumpPlace> place = place_of_chunk(layers, byte_range());
      if (!place) return done_(fail(place.error()));
      read_layer_bytes(held, *place, bytes_.size(), if_done<std::string>([this](const std::string& own) {
                         filter::has_all_bits(own, bytes_) ? done_({}) : done_(bad_data());
                       }));
    };
    read_layers(held, if_done<std::vector<filter::LayerState>>(on_layers));
  }

  void take_own(const Descriptor& filter, const std::optional<ChunkLoad>& load) {
    std::optional<OwnChunk> chunk = read_own_chunk(bytes_);
    if (!chunk || chunk->dump == 0) return done_(bad_data());
    if (!load) return chunk->dump == filter.dump ? done_({}) : done_(bad_data());
    const filter::ExportHeader& header = chunk->header;
    if (chunk->source != load->source || (filter.dump != 0 && filter.dump != chunk->dump) ||
        header.goal != filter.goal || header.seed != filter.seed ||
        header.first_layer != filter.first_layer) {
      return done_(fail(request::from_another_dump(name_)));
    }
    note_ = {name_, filter.id, {chunk->number, std::uint64_t{chunk->number} + 1}, chunk->dump, chunk->last};
    if (load->loaded.has(note_.range)) return done_({});

    // The source may have split since the first chunk.
    const filter::PartitionTree tree{header.goal.partitions, header.split_parents};
    const auto age = filter::age_of(header, tools_.shards.clock().unix_time());
    PieceSender& sender = sender_.emplace(follow(filter));
    std::uint64_t largest = 0;
    for (filter::Piece& piece : chunk->pieces) {
      largest = std::max(largest, bytes_of(piece.layers));
      const std::uint32_t origin = tree.place_of(piece.partition).origin;
      if (filter::age_piece(piece, header.goal, header.first_layer, age))
        sender.add(origin, std::move(piece));
    }
    with_quota_to_grow(filter, largest, [this] { send([this] { note(); }); });
  }

  // For a partition that is to have so many bytes. Of several, only the next measurement tells what they
  // took.
  void with_quota_to_grow(const Descriptor& filter, std::uint64_t bytes, const std::function<void()>& then) {
    if (access_.quota() == nullptr || !filter.lies_only_in(filter.first_shard)) return with_quota(1, then);
    tools_.shards.to_shard(filter.first_shard, request::Measure{{filter.id, filter.generation}}, next_step(),
                           if_done<response::Measurement>([=, this](const response::Measurement& held) {
                             with_quota(std::max(bytes, held.bytes) - held.bytes, then);
                           }));
  }

  // Another copy of the chunk may complete the filter meanwhile, which may then refuse pieces.
  void send(const std::function<void()>& then) {
    sender_.value().load([self = shared_from_this(), then](const Result<void>& sent) {
      if (sent) return then();
      if (!failed_with(sent, ErrorCode::invalid_request)) return self->done_(sent);
      self->tools_.descriptors.look_up(self->name_, self->next_step(), [self, sent](const auto& found) {
        found && (*found)->id == self->note_.filter ? self->note() : self->done_(sent);
      });
    });
  }

  void note() {
    tools_.shards.to_home(name_, note_, next_step(),
                          if_done<response::Load>([this](const response::Load& load) {
                            if (!load.chunks && load.descriptor.goal.kind().can(filter::Capability::split))
                              tools_.shards.rebalance(name_);
                            done_({});
                          }));
  }

  TransferTools tools_;
  std::string name_;
  std::int64_t iterator_;
  std::string_view bytes_;
  Access access_;
  Done<void> done_;
  std::optional<PieceSender> sender_;
  request::NoteChunk note_;  // for when its pieces are durable
};

void Loads::load(const std::string& name, std::int64_t iterator, std::string_view bytes,
                 const RequestContext& context, const Done<void>& done) {
  std::make_shared<Job>(tools_, name, iterator, bytes, context.access, done)->run();
}

}  // namespace bloomery
