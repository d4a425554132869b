#include "router/service/transfer/imports.hpp"

#include <optional>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

constexpr Duration keep_alive_period = limits::import_silence / 10;

}  // namespace

class Imports::Job final : public Import, public std::enable_shared_from_this<Job> {
 public:
  Job(Imports& imports, FilterTarget target, const ImportOptions& options, Access access)
      : imports_(imports),
        access_(access),
        target_(std::move(target)),
        options_(options),
        reader_(filter::make_reader(options.format)) {}

  void write(std::string_view bytes, Done<void> done) override {
    using Reader = filter::FileReader;
    Reader::Item item = reader_->read(bytes);
    while (std::holds_alternative<filter::Piece>(item) && !age(std::get<filter::Piece>(item))) {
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
    load(std::get<filter::Piece>(std::move(item)), std::move(then));
  }

  void finish(Done<Description> done) override {
    if (const auto fault = reader_->finish())
      return undo({ErrorCode::invalid_request, fault->message}, std::move(done));
    INVARIANT(filter_.has_value());
    imports_.end(*filter_, true, [self = shared_from_this(), done = std::move(done)](const auto& created) {
      self->imports_.catalog_.describe_arrival(created, self->next_step(), done);
    });
  }

  [[nodiscard]] std::chrono::milliseconds aged() const override { return aged_; }

 private:
  [[nodiscard]] RequestContext next_step() const { return imports_.shards_.context(access_); }
  [[nodiscard]] bool speaks_version_1() const { return imports_.shards_.view().version < 2; }

  [[nodiscard]] std::chrono::milliseconds age_now() const {
    return options_.age ? filter::age_of(header_, imports_.shards_.clock().unix_time()) : 0ms;
  }

  // False if nothing is left of the piece.
  [[nodiscard]] bool age(filter::Piece& piece) const {
    const bool lives = filter::age_piece(piece, header_.goal, age_now());
    if (speaks_version_1()) piece.rotates_in = {};
    return lives;
  }

  // In these, `then` keeps the job alive.
  void begin(const filter::ExportHeader& header, const Done<void>& then) {
    header_ = header;
    aged_ = age_now();
    // The first test spares the memory. The second decides, since the name is locked from stage() to the end.
    test_precondition([=, this](const Result<void>& held) {
      if (!held) return then(held);
      stage(header,
            [=, this](const Result<void>& staged) { staged ? test_precondition(then) : then(staged); });
    });
  }

  void test_precondition(const Done<void>& then) {
    if (target_.precondition.always_holds()) return then({});
    imports_.descriptors_.find_if_any(target_, next_step(), [then](const Result<SharedDescriptor>& found) {
      then(found.map([](const SharedDescriptor&) {}));
    });
  }

  void stage(const filter::ExportHeader& header, const Done<void>& then) {
    // Guava allows any rate.
    const bool too_fine =
        header.goal.error_rate < limits::min_error_rate && !header.goal.kind().can(filter::Capability::guava);
    if (too_fine || header.goal.expansion > limits::expansion || header.seed > limits::seed) {
      return then(
          fail(ErrorCode::invalid_request, "the file's error_rate, expansion or seed is out of range"));
    }

    const auto on_created = [this, then](const Result<response::Created>& created) {
      if (!created) return then(fail(created.error()));
      filter_ = created->descriptor;
      imports_.staged_.push_back({weak_from_this(), created->descriptor, imports_.shards_.clock().now()});
      then({});
    };
    const RequestContext context = next_step();
    imports_.shards_.when_founded(context, then, [=, this] {
      Descriptor wanted{
          .name = target_.name, .goal = header.goal, .seed = header.seed, .first_layer = header.first_layer};
      if (!speaks_version_1()) wanted.lost_keys_at = header.lost_keys_at;
      // Where If-None-Match wants a free name, a name in use must fail as a precondition does.
      const request::BeginImport begin{wanted, options_.overwrite || target_.precondition.must_be_free};
      imports_.shards_.to_home(target_.name, begin, context, on_created);
    });
  }

  void load(filter::Piece piece, Done<void> then) {
    INVARIANT(filter_.has_value());
    const std::uint32_t partition = piece.partition;
    imports_.shards_.to_partition(
        PartitionMap{*filter_, imports_.shards_.view().shards}, partition,
        request::LoadPiece{{filter_->id, filter_->generation}, std::move(piece)}, next_step(),
        make_error(ErrorCode::unavailable, "the import of \"{}\" was undone, as its router fell silent",
                   target_.name),
        ignoring_reply(std::move(then)));
  }

  // The error is told once the name and the memory are free again.
  template <class T>
  void undo(Error error, Done<T> done) {
    if (!filter_) return done(fail(std::move(error)));
    imports_.end(*filter_, false, [error = std::move(error), done = std::move(done)](const auto& /*ended*/) {
      done(fail(error));
    });
  }

  Imports& imports_;
  Access access_;
  FilterTarget target_;
  ImportOptions options_;
  filter::ExportHeader header_;
  std::chrono::milliseconds aged_{};
  std::unique_ptr<filter::FileReader> reader_;
  std::optional<Descriptor> filter_;
};

std::shared_ptr<Import> Imports::begin(const FilterTarget& target, const ImportOptions& options,
                                       const RequestContext& context) {
  return std::make_shared<Job>(*this, target, options, context.access);
}

void Imports::on_tick() {
  const Instant now = shards_.clock().now();
  for (auto next = staged_.begin(); next != staged_.end();) {
    Staged& staged = *next++;
    const Descriptor& filter = staged.filter;
    if (staged.job.expired()) {
      end(Descriptor{filter}, false, [](const auto& /*ended*/) {});
    } else if (now >= staged.kept_at + keep_alive_period) {
      staged.kept_at = now;
      shards_.to_shard(filter.first_shard, request::KeepImporting{filter.name, filter.id},
                       {.deadline = now + keep_alive_period}, [](const auto& /*kept*/) {});
    }
  }
}

// If the home shard never hears of this, the silence that follows undoes the import.
void Imports::end(const Descriptor& filter, bool whole, Done<response::Created> done) {
  staged_.remove_if([&](const Staged& staged) { return staged.filter.id == filter.id; });
  shards_.to_shard(filter.first_shard, request::EndImport{filter.name, filter.id, whole},
                   shards_.context(Access::write), std::move(done));
}

}  // namespace bloomery
