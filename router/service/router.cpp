#include "router/service/router.hpp"

#include <algorithm>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "router/service/listing.hpp"
#include "router/service/piecewise_export.hpp"
#include "router/service/piecewise_merge.hpp"

namespace bloomery {
namespace {

// After this a router is ready even so: it can serve the shards that it does reach.
constexpr Duration greeting_timeout = 10s;

}  // namespace

Router::Router(const Clock& clock, ShardClient& client, Options options, std::uint64_t seed)
    : clock_(clock),
      client_(client),
      options_(options),
      random_(seed),
      directory_(client, options.cached_filters),
      catalog_(client, directory_),
      keys_(client, directory_, options.keys_in_flight),
      imports_(clock, client, directory_, catalog_, options.request_timeout),
      cluster_(clock, client, options.request_timeout) {}

void Router::on_view(SharedView view) {
  cluster_.on_view(view);
  directory_.on_view(std::move(view));
  if (!ready_by_ && directory_.view()->founded()) greet_shards();
}

void Router::on_tick() {
  directory_.on_tick(clock_.now());
  imports_.on_tick();
  cluster_.on_tick();
}

void Router::begin_shutdown() {
  shutting_down_ = true;
  cluster_.begin_shutdown();
}

void Router::greet_shards() {
  ready_by_ = clock_.now() + greeting_timeout;
  unreached_shards_ = directory_.shards();
  for (ShardId shard = 0; shard < directory_.shards(); ++shard) {
    client_.call(shard, request::Ping{}, std::nullopt, *ready_by_, [this](const Response& response) {
      if (std::holds_alternative<response::Success>(response)) --unreached_shards_;
    });
  }
}

bool Router::ready() const {
  return !shutting_down_ && ready_by_ && (unreached_shards_ == 0 || clock_.now() >= *ready_by_);
}

template <class T, class Operation>
void Router::when_founded(Done<T> done, Operation operation) {
  const Instant give_up_at = deadline();
  directory_.when_founded(give_up_at, [give_up_at, done = std::move(done),
                                       operation = std::move(operation)](const Result<void>& founded) {
    if (!founded) return done(fail(founded.error()));
    operation(give_up_at, done);
  });
}

void Router::create(const FilterTarget& target, const Settings& settings, IdempotencyId id,
                    Done<Creation> done) {
  if (settings.like) {
    return directory_.look_up(*settings.like, deadline(), [=, this](const Result<SharedDescriptor>& found) {
      if (!found) return done(fail(found.error()));
      const Descriptor& model = **found;
      create_as(
          {.name = target.name, .goal = model.goal, .seed = model.seed, .first_layer = model.first_layer},
          target.precondition, settings, id, done);
    });
  }
  const Result<filter::Plan> plan = plan_filter(settings);
  if (!plan) return done(fail(plan.error()));
  Descriptor wanted{
      .name = target.name,
      .goal = settings.goal,
      .seed = settings.goal.kind().hashing().foreign ? 0 : settings.seed.value_or(random_() & limits::seed),
      .first_layer = plan->first_layer};
  wanted.goal.partitions = plan->partitions;
  create_as(std::move(wanted), target.precondition, settings, id, std::move(done));
}

void Router::create_as(Descriptor wanted, const Precondition& precondition, const Settings& settings,
                       IdempotencyId id, Done<Creation> done) {
  if (settings.ttl) wanted.expiry = Expiry{clock_.unix_time() + *settings.ttl, *settings.ttl};
  const bool seed_given = settings.seed || settings.like;
  when_founded(std::move(done), [=, this](Instant give_up_at, Done<Creation> then) {
    catalog_.create(wanted, precondition, seed_given, id, give_up_at, std::move(then));
  });
}

void Router::describe(const FilterTarget& target, Done<Description> done) {
  catalog_.describe(target, deadline(), std::move(done));
}

void Router::list(const std::string& prefix, const std::string& after, std::uint32_t limit,
                  Done<FilterPage> done) {
  const request::List page{prefix, after, limit};
  when_founded(std::move(done), [this, page](Instant give_up_at, Done<FilterPage> then) {
    list_filters(client_, directory_.shards(), page, give_up_at, std::move(then));
  });
}

void Router::find(const std::string& name, Done<Descriptor> done) {
  directory_.look_up(name, deadline(), [done = std::move(done)](const Result<SharedDescriptor>& found) {
    done(found.map([](const SharedDescriptor& filter) { return *filter; }));
  });
}

void Router::count(Done<std::uint64_t> done) {
  when_founded(std::move(done), [this](Instant give_up_at, Done<std::uint64_t> then) {
    count_filters(client_, directory_.shards(), give_up_at, std::move(then));
  });
}

void Router::scan(std::uint64_t cursor, std::uint32_t limit, Done<NamePage> done) {
  const request::Scan scan{cursor, std::clamp(limit, 1U, limits::page_filters)};
  when_founded(std::move(done), [this, scan](Instant give_up_at, Done<NamePage> then) {
    scan_names(client_, directory_.shards(), scan, give_up_at, std::move(then));
  });
}

void Router::set_expiry(const FilterTarget& target, const ExpiryChange& change, IdempotencyId id,
                        Done<bool> done) {
  const UnixTime now = clock_.unix_time();
  const Duration left = std::clamp(change.at.value_or(now), now, now + limits::span) - now;
  when_founded(std::move(done), [=, this](Instant give_up_at, Done<bool> then) {
    catalog_.set_expiry(target, change, left, id, give_up_at, std::move(then));
  });
}

void Router::drop(const FilterTarget& target, IdempotencyId id, Done<void> done) {
  when_founded(std::move(done), [this, target, id](Instant give_up_at, Done<void> then) {
    catalog_.drop(target, id, give_up_at, std::move(then));
  });
}

void Router::replace(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                     Done<Description> done) {
  catalog_.replace(target, from, false, id, deadline(), std::move(done));
}

void Router::rename(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                    Done<Description> done) {
  catalog_.replace(target, from, true, id, deadline(), std::move(done));
}

void Router::merge(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
                   Done<Description> done) {
  if (from.name == target.name) {
    return done(fail(ErrorCode::invalid_request, "from is \"{}\" itself; name another filter", from.name));
  }
  directory_.find(target, deadline(), [=, this](const Result<SharedDescriptor>& into) {
    if (!into) return done(fail(into.error()));
    directory_.find(from, deadline(), [=, this](const Result<SharedDescriptor>& source) {
      if (!source) return done(fail(source.error()));
      merge_piecewise(clock_, client_, **into, **source, id, pace(), [=, this](const Result<void>& merged) {
        if (!merged) return done(fail(merged.error()));
        describe(target.name, [done, id = (*into)->id](const Result<Description>& united) {
          if (!united || united->descriptor.id == id) return done(united);
          done(fail(ErrorCode::unavailable, "the filter \"{}\" was replaced during the merge",
                    united->descriptor.name));
        });
      });
    });
  });
}

void Router::begin_export(const FilterTarget& target, filter::FileFormat format,
                          Done<std::shared_ptr<Export>> done) {
  describe(target, [=, this](const Result<Description>& found) {
    if (!found) return done(fail(found.error()));
    const Descriptor& source = found->descriptor;
    if (format == filter::FileFormat::guava && !source.goal.kind().can(filter::Capability::guava)) {
      return done(fail(ErrorCode::incompatible, "the type of \"{}\" is {}, and Guava's format holds only {}",
                       source.name, source.goal.kind().name(),
                       filter::type_names(filter::Capability::guava)));
    }
    Description state = *found;
    // Where no node can tell whether the filter has changed, it counts as changed.
    if (!state.revision) state.revision = random_();
    done(std::make_shared<PiecewiseExport>(clock_, client_, state, format, view()->version, pace()));
  });
}

std::shared_ptr<Import> Router::begin_import(const FilterTarget& target, const ImportOptions& options) {
  return imports_.begin(target, options);
}

void Router::add(const FilterTarget& target, Keys keys, IdempotencyId id,
                 std::function<void(Additions)> done) {
  keys_.start(KeyRequests::Verb::add, target, keys, id, deadline(), std::move(done));
}

void Router::remove(const FilterTarget& target, Keys keys, IdempotencyId id,
                    std::function<void(Additions)> done) {
  keys_.start(KeyRequests::Verb::remove, target, keys, id, deadline(), std::move(done));
}

void Router::check(const FilterTarget& target, Keys keys, Done<std::vector<filter::Answer>> done) {
  keys_.start(KeyRequests::Verb::check, target, keys, std::nullopt, deadline(), std::move(done));
}

}  // namespace bloomery
