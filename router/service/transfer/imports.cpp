#include "router/service/transfer/imports.hpp"

#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/cluster/upgrade.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "router/service/tokens/quota.hpp"
#include "router/service/transfer/piece_sender.hpp"

namespace bloomery {
namespace {

constexpr Duration keep_alive_period = limits::import_silence / 10;

// What the pieces of a file take once they are loaded, however few of their pages hold keys.
class Footprint {
 public:
  void include(const filter::Piece& piece) {
    std::uint64_t& known = by_partition_[piece.partition];
    const std::uint64_t bytes = std::max(known, bytes_of(piece.layers));
    all_ += bytes - std::exchange(known, bytes);
  }
  [[nodiscard]] std::uint64_t bytes() const { return all_; }

 private:
  std::map<std::uint32_t, std::uint64_t> by_partition_;
  std::uint64_t all_ = 0;
};

}  // namespace

std::uint64_t bytes_of(std::span<const filter::LayerState> layers) {
  std::uint64_t bytes = 0;
  for (const filter::LayerState& layer : layers) bytes += layer.geometry.bytes();
  return bytes;
}

// Origins go round the shards from the home shard on. Each half that answers goes to a shard with fewest.
std::vector<Split> splits_of(const filter::ExportHeader& header, ShardId home, std::uint32_t shards) {
  if (header.split_parents.empty()) return {};
  const std::uint32_t origins = header.goal.partitions;
  const filter::PartitionTree tree{origins, header.split_parents};
  using Load = std::pair<std::uint32_t, std::uint32_t>;  // a shard's partitions, and its distance from home
  std::vector<Load> loads(shards);
  for (std::uint32_t step = 0; step < shards; ++step) loads[step].second = step;
  for (std::uint32_t origin = 0; origin < origins; ++origin)
    loads[origin % shards].first += tree.answers(origin) ? 1U : 0U;
  std::priority_queue fewest{std::greater<>{}, std::move(loads)};

  std::uint32_t number = origins;
  const auto next_shard = [&]() -> ShardId {
    if (!tree.answers(number++)) return home;
    const auto [partitions, step] = fewest.top();
    fewest.pop();
    fewest.emplace(partitions + 1, step);
    return (home + step) % shards;
  };
  std::vector<Split> splits;
  splits.reserve(header.split_parents.size());
  for (const std::uint32_t parent : header.split_parents) {
    const bool done = parent != filter::PartitionTree::no_parent;
    splits.push_back({done ? parent : 0, next_shard(), next_shard(),
                      done ? Split::Status::done : Split::Status::abandoned});
  }
  return splits;
}

Result<Descriptor> descriptor_to_import(const std::string& name, const filter::ExportHeader& header,
                                        const ImportOptions& options) {
  // Guava and RedisBloom allow any rate.
  const bool too_fine =
      header.goal.error_rate < limits::min_error_rate && !header.goal.kind().hashing().foreign;
  if (too_fine || header.goal.expansion > limits::expansion || header.seed > limits::seed)
    return fail(ErrorCode::invalid_request, "the file's error_rate, expansion or seed is out of range");
  return Descriptor{.name = name,
                    .goal = header.goal,
                    .seed = header.seed,
                    .first_layer = header.first_layer,
                    .lost_keys_at = header.lost_keys_at,
                    .created_at = options.created_at,
                    .last_add_at = options.last_add_at,
                    .idle_seconds = options.idle_seconds};
}

class Imports::Job final : public Import, public std::enable_shared_from_this<Job> {
 public:
  Job(Imports& imports, FilterTarget target, const ImportOptions& options, Access access)
      : imports_(imports),
        access_(std::move(access)),
        target_(std::move(target)),
        options_(options),
        reader_(filter::make_reader(options.format)) {}

  void write(std::string_view bytes, Done<void> done) override {
    using Reader = filter::FileReader;
    Reader::Item item = reader_->read(bytes);
    while (auto* piece = std::get_if<filter::Piece>(&item)) {
      if (speaks_version_1() &&
          (piece->earlier || !filter::all_begin_with(piece->layers, header_.first_layer)))
        return undo(needs_upgrade(imports_.tools_.shards.view()), std::move(done));
      if (queue(std::move(*piece))) break;
      item = reader_->read(bytes);
    }
    if (std::holds_alternative<Reader::Hungry>(item)) return done({});
    if (const auto* fault = std::get_if<Reader::Fault>(&item)) {
      return undo({ErrorCode::invalid_request, fault->message}, std::move(done));
    }
    Done<void> then = [self = shared_from_this(), bytes, done = std::move(done)](const Result<void>& step) {
      if (!step) return self->undo(step.error(), done);
      self->write(bytes, done);
    };
    if (const auto* header = std::get_if<filter::ExportHeader>(&item)) return begin(*header, then);
    load(then);
  }

  void finish(Done<Description> done) override {
    if (const auto fault = reader_->finish())
      return undo({ErrorCode::invalid_request, fault->message}, std::move(done));
    load([self = shared_from_this(), done = std::move(done)](const Result<void>& loaded) {
      loaded ? self->publish(done) : self->undo(loaded.error(), done);
    });
  }

  [[nodiscard]] std::chrono::milliseconds aged() const override { return aged_; }

 private:
  [[nodiscard]] RequestContext next_step() const { return imports_.tools_.shards.context(access_); }
  [[nodiscard]] bool speaks_version_1() const { return imports_.tools_.shards.view().version < 2; }

  [[nodiscard]] std::chrono::milliseconds age_now() const {
    return options_.age ? filter::age_of(header_, imports_.tools_.shards.clock().unix_time()) : 0ms;
  }

  // True once enough pieces are waiting.
  [[nodiscard]] bool queue(filter::Piece piece) {
    INVARIANT(sender_.has_value());
    if (!filter::age_piece(piece, header_.goal, header_.first_layer, age_now())) return false;
    if (speaks_version_1()) piece.rotates_in = {};
    const std::uint32_t origin = sender_->filter().tree().place_of(piece.partition).origin;
    footprint_.include(piece);
    sender_->add(origin, std::move(piece));
    return sender_->is_full();
  }

  // In these, `then` keeps the job alive.
  void begin(const filter::ExportHeader& header, const Done<void>& then) {
    header_ = header;
    aged_ = age_now();
    // The first test spares the memory. The second decides, since the name is locked from stage() to the end.
    test_precondition([=, this](const Result<void>& held) {
      if (!held) return then(held);
      hold_quota(header.goal.partitions * header.first_layer.partition_bytes(), then, [=, this] {
        stage(header,
              [=, this](const Result<void>& staged) { staged ? test_precondition(then) : then(staged); });
      });
    });
  }

  // For so many bytes in all. No measurement sees the filter before it has its name.
  void hold_quota(std::uint64_t bytes, const Done<void>& then, const std::function<void()>& if_held) {
    const std::uint64_t more = std::max(bytes, held_bytes_) - held_bytes_;
    reserve_quota(next_step(), more, [=, this](const Result<QuotaHold>& hold) {
      if (!hold) return then(fail(hold.error()));
      held_bytes_ += more;
      if (*hold) holds_.push_back(*hold);
      if_held();
    });
  }

  void test_precondition(const Done<void>& then) {
    imports_.tools_.descriptors.test_precondition(target_, next_step(), then);
  }

  void stage(const filter::ExportHeader& header, const Done<void>& then) {
    const Result<Descriptor> designed = descriptor_to_import(target_.name, header, options_);
    if (!designed) return then(fail(designed.error()));

    const auto on_created = [this, then](const Result<response::Created>& created) {
      if (!created) return then(fail(created.error()));
      const TransferTools& tools = imports_.tools_;
      sender_.emplace(FollowedFilter{
          tools,
          std::make_shared<const KnownFilter>(created->descriptor, tools.shards.view().shards,
                                              tools.shards.clock().now()),
          access_,
          make_error(ErrorCode::unavailable, "the import of \"{}\" was undone, as its router fell silent",
                     target_.name)});
      imports_.staged_.push_back(
          {weak_from_this(), created->descriptor, imports_.tools_.shards.clock().now()});
      then({});
    };
    const RequestContext context = next_step();
    imports_.tools_.shards.when_founded(context, then, [=, this] {
      Descriptor wanted = *designed;
      if (speaks_version_1()) wanted.lost_keys_at = wanted.created_at = wanted.last_add_at = std::nullopt;
      const std::uint32_t shards = imports_.tools_.shards.view().shards;
      wanted.splits = splits_of(header, home_shard(target_.name, shards), shards);
      // Where If-None-Match wants a free name, a name in use must fail as a precondition does.
      const request::BeginImport begin{wanted, options_.overwrite || target_.precondition.must_be_free};
      imports_.tools_.shards.to_home(target_.name, begin, context, on_created);
    });
  }

  void load(const Done<void>& then) {
    hold_quota(footprint_.bytes(), then, [this, then] { sender_.value().load(then); });
  }

  void publish(const Done<Description>& done) {
    INVARIANT(sender_.has_value());
    imports_.end(sender_->filter().known(), true, [self = shared_from_this(), done](const auto& created) {
      for (const QuotaHold& hold : std::exchange(self->holds_, {})) {
        if (created) hold->fill();
      }
      if (created && self->options_.expires_at) return self->set_expiry(*created, done);
      self->imports_.catalog_.describe_arrival(created, self->next_step(), done);
    });
  }

  void set_expiry(const response::Created& created, const Done<Description>& done) {
    const auto on_set = [self = shared_from_this(), created, done](const Result<bool>& set) {
      if (set) return self->imports_.catalog_.describe_arrival(created, self->next_step(), done);
      done(fail(ErrorCode::unavailable, "\"{}\" is imported, but may not expire: {}", created.descriptor.name,
                set.error().message));
    };
    imports_.catalog_.set_expiry({target_.name, {.only_ids = std::vector{created.descriptor.id}}},
                                 {.at = options_.expires_at}, next_step(), on_set);
  }

  // The error is told once the name and the memory are free again.
  template <class T>
  void undo(Error error, Done<T> done) {
    if (!sender_) return done(fail(std::move(error)));
    imports_.end(
        sender_->filter().known(), false,
        [error = std::move(error), done = std::move(done)](const auto& /*ended*/) { done(fail(error)); });
  }

  Imports& imports_;
  Access access_;
  FilterTarget target_;
  ImportOptions options_;
  filter::ExportHeader header_;
  std::chrono::milliseconds aged_{};
  std::unique_ptr<filter::FileReader> reader_;
  Footprint footprint_;
  std::vector<QuotaHold> holds_;
  std::uint64_t held_bytes_ = 0;
  std::optional<PieceSender> sender_;  // once the home shard has begun the import
};

std::shared_ptr<Import> Imports::begin(const FilterTarget& target, const ImportOptions& options,
                                       const RequestContext& context) {
  return std::make_shared<Job>(*this, target, options, context.access);
}

void Imports::on_tick() {
  const Instant now = tools_.shards.clock().now();
  for (auto next = staged_.begin(); next != staged_.end();) {
    Staged& staged = *next++;
    const Descriptor& filter = staged.filter;
    if (staged.job.expired()) {
      end(Descriptor{filter}, false, [](const auto& /*ended*/) {});
    } else if (now >= staged.kept_at + keep_alive_period) {
      staged.kept_at = now;
      tools_.shards.to_shard(filter.first_shard, request::KeepImporting{filter.name, filter.id},
                             {.deadline = now + keep_alive_period}, [](const auto& /*kept*/) {});
    }
  }
}

// If the home shard never hears of this, the silence that follows undoes the import.
void Imports::end(const Descriptor& filter, bool whole, Done<response::Created> done) {
  staged_.remove_if([&](const Staged& staged) { return staged.filter.id == filter.id; });
  tools_.shards.to_shard(filter.first_shard, request::EndImport{filter.name, filter.id, whole},
                         tools_.shards.context(Access::full()), std::move(done));
}

}  // namespace bloomery
