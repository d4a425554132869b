#include "router/service/transfer/bulk_import.hpp"

#include <algorithm>
#include <utility>

#include "router/service/tokens/quota.hpp"

namespace bloomery {
namespace {

// Of one entry, which a shard applies in one go, and of all that go out together.
constexpr std::size_t filters_per_import_call = 256;
constexpr std::uint64_t bytes_per_import_call = limits::mib;
constexpr std::uint64_t weight_per_import_round = 2 * limits::mib;
constexpr std::uint64_t bytes_per_import_round = 8 * limits::mib;

struct ParsedFile {
  std::optional<WholeFilter> filter;  // none if it is not small
  std::chrono::milliseconds aged{};
};

Result<ParsedFile> parse_file(const std::string& name, const ImportOptions& options, std::string_view bytes,
                              UnixTime now) {
  const std::unique_ptr<filter::FileReader> reader = filter::make_reader(options.format);
  WholeFilter whole;
  std::chrono::milliseconds aged{};
  for (;;) {
    filter::FileReader::Item item = reader->read(bytes);
    if (const auto* header = std::get_if<filter::ExportHeader>(&item)) {
      if (header->goal.partitions != 1 || !header->split_parents.empty()) return ParsedFile{};
      Result<Descriptor> wanted = descriptor_to_import(name, *header, options);
      if (!wanted) return fail(wanted.error());
      whole.descriptor = *std::move(wanted);
      aged = options.age ? filter::age_of(*header, now) : 0ms;
    } else if (auto* piece = std::get_if<filter::Piece>(&item)) {
      if (filter::age_piece(*piece, whole.descriptor.goal, whole.descriptor.first_layer, aged))
        whole.pieces.push_back(std::move(*piece));
    } else {
      break;
    }
  }
  if (const auto fault = reader->finish()) return fail(Error{ErrorCode::invalid_request, fault->message});
  if (whole.bytes() > limits::small_filter_bytes) return ParsedFile{};
  if (const std::optional<UnixTime> at = options.expires_at)
    whole.descriptor.expiry = Expiry{*at, std::clamp(*at, now, now + limits::span) - now};
  return ParsedFile{std::move(whole), aged};
}

class HeldImport final : public Import, public std::enable_shared_from_this<HeldImport> {
 public:
  HeldImport(ShardCalls& shards, Imports& imports, CatalogRequests& catalog, std::string name,
             const ImportOptions& options, Access access)
      : shards_(shards),
        imports_(imports),
        catalog_(catalog),
        name_(std::move(name)),
        options_(options),
        access_(std::move(access)) {}

  void write(std::string_view bytes, Done<void> done) override {
    if (staged_) return staged_->write(bytes, std::move(done));
    held_ += bytes;
    if (held_.size() <= limits::small_file_bytes) return done({});
    staged_ = imports_.begin(name_, options_, shards_.context(access_));
    staged_->write(held_, [self = shared_from_this(), done = std::move(done)](const Result<void>& written) {
      done(written);
    });
  }

  void finish(Done<Description> done) override {
    if (staged_) return staged_->finish(std::move(done));
    const auto alone = std::make_shared<BulkImport>(shards_, imports_, options_.overwrite, access_);
    alone->add(name_, options_, std::move(held_),
               [self = shared_from_this(), done = std::move(done)](const Result<Arrival>& made) {
                 if (!made) return done(fail(made.error()));
                 self->aged_ = made->aged;
                 self->catalog_.describe_arrival(response::Created{made->descriptor, true},
                                                 self->shards_.context(self->access_), done);
               });
    alone->flush([] {});
  }

  [[nodiscard]] std::chrono::milliseconds aged() const override { return staged_ ? staged_->aged() : aged_; }

 private:
  ShardCalls& shards_;
  Imports& imports_;
  CatalogRequests& catalog_;
  std::string name_;
  ImportOptions options_;
  Access access_;
  std::string held_;
  std::shared_ptr<Import> staged_;
  std::chrono::milliseconds aged_{};
};

}  // namespace

std::shared_ptr<Import> begin_import(ShardCalls& shards, Imports& imports, CatalogRequests& catalog,
                                     const FilterTarget& target, const ImportOptions& options,
                                     const RequestContext& context) {
  // A precondition is tested while the name is locked.
  if (!target.precondition.always_holds()) return imports.begin(target, options, context);
  return std::make_shared<HeldImport>(shards, imports, catalog, target.name, options, context.access);
}

void BulkImport::add(std::string name, ImportOptions options, std::string file, Done<Arrival> done) {
  options.overwrite = overwrite_;
  Result<ParsedFile> parsed = parse_file(name, options, file, shards_.clock().unix_time());
  if (!parsed) return done(fail(parsed.error()));
  const ClusterView& view = shards_.view();
  std::optional<WholeFilter>& whole = parsed->filter;
  File kept{std::move(name), options, std::move(file), std::move(done)};
  if (!whole || !view.founded() || view.version == oldest_version) {
    apart_.push_back(std::move(kept));
    full_ = true;
    return;
  }
  whole->descriptor.first_shard = home_shard(kept.name, view.shards);
  kept.arrival = {whole->descriptor, parsed->aged};
  Parcel& parcel = parcels_[whole->descriptor.first_shard];
  parcel.bytes += whole->bytes();
  bytes_ += whole->bytes();
  weight_ += std::max<std::uint64_t>(whole->weight(), kept.bytes.size());
  parcel.files.push_back(std::move(kept));
  parcel.request.filters.push_back(*std::move(whole));
  full_ = full_ || parcel.files.size() >= filters_per_import_call || parcel.bytes >= bytes_per_import_call ||
          weight_ >= weight_per_import_round || bytes_ >= bytes_per_import_round;
}

void BulkImport::flush(const std::function<void()>& done) {
  weight_ = 0;
  full_ = false;
  if (parcels_.empty()) return stage_next(done);
  const auto self = shared_from_this();
  const Done<void> ended = [self, done](const Result<void>& sent) {
    for (const auto& [shard, unsent] : std::exchange(self->parcels_, {})) {
      for (const File& file : unsent.files) file.done(fail(sent.error()));
    }
    self->stage_next(done);
  };
  within_quota<void>(shards_.context(access_), std::exchange(bytes_, 0), ended,
                     [self](const Done<void>& sent) { self->send_parcels(sent); });
}

void BulkImport::send_parcels(const Done<void>& done) {
  const Done<void> answered = after_all(parcels_.size(), done);
  for (auto& [shard, parcel] : std::exchange(parcels_, {})) {
    parcel.request.overwrite = overwrite_;
    const auto files = std::make_shared<std::vector<File>>(std::move(parcel.files));
    shards_.to_shard(shard, std::move(parcel.request), shards_.context(access_),
                     [this, files, answered](const Result<response::ImportedFilters>& reply) {
                       take_reply(*files, reply);
                       answered({});
                     });
  }
}

void BulkImport::take_reply(std::vector<File>& files, const Result<response::ImportedFilters>& reply) {
  using Fate = response::ImportedFilters::Fate;
  for (std::size_t at = 0; at < files.size(); ++at) {
    File& file = files[at];
    if (!reply) {
      file.done(fail(reply.error()));
    } else if (at >= std::min(reply->fates.size(), reply->ids.size()) || reply->fates[at] >= Fate::apart) {
      apart_.push_back(std::move(file));
    } else if (reply->fates[at] == Fate::exists) {
      file.done(fail(request::name_in_use(file.name)));
    } else {
      Descriptor& made = file.arrival.descriptor;
      made.id = reply->ids[at];
      if (!made.created_at) made.created_at = reply->created_at;
      file.done(std::move(file.arrival));
    }
  }
}

void BulkImport::stage_next(const std::function<void()>& done) {
  if (apart_.empty()) return done();
  const auto file = std::make_shared<File>(std::move(apart_.front()));
  apart_.pop_front();
  const std::shared_ptr<Import> import = imports_.begin(file->name, file->options, shards_.context(access_));
  const Done<Description> ended = [self = shared_from_this(), file, import,
                                   done](const Result<Description>& made) {
    file->done(
        made.map([&](const Description& filter) { return Arrival{filter.descriptor, import->aged()}; }));
    self->stage_next(done);
  };
  import->write(file->bytes, [import, ended](const Result<void>& written) {
    written ? import->finish(ended) : ended(fail(written.error()));
  });
}

}  // namespace bloomery
