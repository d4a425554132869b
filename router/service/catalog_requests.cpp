#include "router/service/catalog_requests.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/cluster/client/expect_response.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

// The error that names the first setting in which the two differ, if any does.
std::optional<Error> conflict(const Descriptor& existing, const Descriptor& wanted, bool seed_given) {
  std::optional<Error> error;
  const auto compare = [&](std::string_view setting, auto has, auto asked) {
    if (error || has == asked) return;
    error = make_error(ErrorCode::filter_exists, "the filter \"{}\" exists, and its {} is {}, not {}",
                       existing.name, setting, has, asked);
  };
  compare("type", existing.goal.kind().name(), wanted.goal.kind().name());
  compare("window_seconds", existing.goal.window_seconds, wanted.goal.window_seconds);
  compare("capacity", existing.goal.capacity, wanted.goal.capacity);
  compare("error_rate", existing.goal.error_rate, wanted.goal.error_rate);
  compare("grow", existing.goal.grow, wanted.goal.grow);
  compare("expansion", existing.goal.expansion, wanted.goal.expansion);
  compare("partitions", existing.goal.partitions, wanted.goal.partitions);
  if (seed_given) compare("seed", existing.seed, wanted.seed);
  if (!error && existing.expiry && !wanted.expiry) return unasked_expiry(existing.name);
  return error;
}

}  // namespace

void CatalogRequests::create(Descriptor wanted, const Precondition& precondition, bool seed_given,
                             IdempotencyId id, Instant give_up_at, Done<Creation> done) {
  wanted.first_shard = home_shard(wanted.name, directory_.shards());
  const auto on_existing = [=, this](const SharedDescriptor& filter) {
    if (auto error = precondition.refusal(wanted.name, filter.get())) return done(fail(*std::move(error)));
    if (auto error = conflict(*filter, wanted, seed_given)) return done(fail(*std::move(error)));
    measure(
        filter, give_up_at,
        [done](Result<Description> description) {
          if (!description) return done(fail(description.error()));
          done(Creation{*std::move(description), false});
        },
        [=, this] { create(wanted, precondition, seed_given, id, give_up_at, done); });
  };
  if (precondition.refusal(wanted.name, nullptr)) {
    return directory_.find_if_any({wanted.name, precondition}, give_up_at,
                                  [=](const Result<SharedDescriptor>& found) {
                                    if (!found) return done(fail(found.error()));
                                    on_existing(*found);
                                  });
  }
  auto on_response = [=, this, done = std::move(done)](Response response) {
    auto created = expect_response<response::Created>(std::move(response));
    if (!created) return done(fail(created.error()));
    const SharedDescriptor filter = directory_.keep(std::move(created->descriptor));
    if (!created->fresh) return on_existing(filter);
    done(Creation{{*filter, 0, filter->goal.partitions * filter->first_layer.partition_bytes(), 0, 1,
                   filter->goal.capacity},
                  true});
  };
  client_.call(wanted.first_shard, request::Create{wanted}, id, give_up_at, std::move(on_response));
}

void CatalogRequests::describe(const FilterTarget& target, Instant give_up_at, Done<Description> done,
                               const SharedDescriptor& refused) {
  directory_.find(
      target, give_up_at, [=, this, done = std::move(done)](const Result<SharedDescriptor>& found) {
        if (!found) return done(fail(found.error()));
        const SharedDescriptor& filter = *found;
        if (refused && refused->id == filter->id && refused->generation == filter->generation) {
          return done(
              fail(ErrorCode::unavailable, "a shard lacks its partitions of the filter \"{}\"", target.name));
        }
        measure(filter, give_up_at, done, [=, this] { describe(target, give_up_at, done, filter); });
      });
}

void CatalogRequests::measure(const SharedDescriptor& descriptor, Instant give_up_at, Done<Description> done,
                              std::function<void()> dropped) {
  struct Tally {
    Description total;
    std::uint32_t awaited = 0;  // 0 once it is called back
    Done<Description> done;
    std::function<void()> dropped;
  };
  const std::uint32_t partitions = descriptor->goal.partitions;
  const std::uint32_t shards = std::min(partitions, directory_.shards());
  const auto tally = std::make_shared<Tally>(
      Tally{{.descriptor = *descriptor, .capacity = descriptor->goal.capacity, .revision = 0},
            shards,
            std::move(done),
            std::move(dropped)});
  const auto on_response = [tally, partitions](Response response) {
    if (tally->awaited == 0) return;
    const bool gone = std::holds_alternative<response::NoPartition>(response);
    const auto part = expect_response<response::Measurement>(std::move(response));
    if (!part) {
      tally->awaited = 0;
      return gone ? tally->dropped() : tally->done(fail(part.error()));
    }
    tally->total.count += part->count;
    tally->total.bytes += part->bytes;
    tally->total.estimated_error_rate += part->error_rate_sum / partitions;
    tally->total.layers = std::max(tally->total.layers, part->most_layers);
    tally->total.capacity += part->grown_capacity;
    if (part->revision == 0) tally->total.revision.reset();
    if (tally->total.revision) *tally->total.revision += part->revision;
    if (--tally->awaited == 0) tally->done(std::move(tally->total));
  };
  for (std::uint32_t partition = 0; partition < shards; ++partition) {
    client_.call(descriptor->shard_of(partition, directory_.shards()),
                 request::Measure{{descriptor->id, descriptor->generation}}, std::nullopt, give_up_at,
                 on_response);
  }
}

void CatalogRequests::drop(const FilterTarget& target, IdempotencyId id, Instant give_up_at,
                           Done<void> done) {
  const auto make = [name = target.name](const GuardedCalls::Guard& guard) {
    return request::Drop{name, guard.only_ids};
  };
  guarded_.call(target, make, id, give_up_at,
                [this, name = target.name, done = std::move(done)](Response response) {
                  directory_.forget(name);
                  const auto dropped = expect_response<response::Success>(std::move(response));
                  if (!dropped) return done(fail(dropped.error()));
                  done({});
                });
}

void CatalogRequests::set_expiry(const FilterTarget& target, const ExpiryChange& change, Duration left,
                                 IdempotencyId id, Instant give_up_at, Done<bool> done) {
  const bool guarded = !target.precondition.always_holds();
  if (guarded && directory_.view()->version < 2) {
    return set_expiry_between_lookups(target, {target.name, change, left}, id, give_up_at, done);
  }
  const auto make = [name = target.name, change, left](const GuardedCalls::Guard& guard) {
    return request::SetExpiry{name, change, left, guard.only_ids};
  };
  guarded_.call(target, make, id, give_up_at, [guarded, done = std::move(done)](Response response) {
    const auto changed = expect_response<response::Success>(std::move(response));
    if (changed || (!guarded && changed.error().code == ErrorCode::precondition_failed)) {
      return done(changed.has_value());
    }
    done(fail(changed.error()));
  });
}

void CatalogRequests::set_expiry_between_lookups(const FilterTarget& target, const request::SetExpiry& set,
                                                 IdempotencyId id, Instant give_up_at,
                                                 const Done<bool>& done) {
  directory_.find(target, give_up_at, [=, this](const Result<SharedDescriptor>& before) {
    if (!before) return done(fail(before.error()));
    set_expiry(set.name, set.change, set.left, id, give_up_at, [=, this](const Result<bool>& changed) {
      if (!changed) return done(changed);
      directory_.look_up(set.name, give_up_at, [=](const Result<SharedDescriptor>& after) {
        if (!after || (*after)->id == (*before)->id) return done(changed);
        done(fail(ErrorCode::unavailable,
                  "\"{}\" was replaced meanwhile, and the change may have gone to the new filter; look at "
                  "its expiry",
                  set.name));
      });
    });
  });
}

void CatalogRequests::replace(const FilterTarget& target, const FilterTarget& from, bool only_if_free,
                              IdempotencyId id, Instant give_up_at, Done<Description> done) {
  if (from.name == target.name) {
    return done(fail(ErrorCode::invalid_request, "from is \"{}\" itself; name another filter", from.name));
  }
  directory_.find(from, give_up_at, [=, this](const Result<SharedDescriptor>& source) {
    // With no source this may be a repeat, whose first reply the home shard remembers.
    if (!source && source.error().code != ErrorCode::filter_not_found &&
        source.error().code != ErrorCode::precondition_failed) {
      return done(fail(source.error()));
    }
    const auto make = [=](const GuardedCalls::Guard& guard) {
      request::Replace request{
          .name = target.name, .from = from.name, .only_if_free = only_if_free || guard.free};
      if (source) request.source = **source;
      if (!guard.free) request.only_ids = guard.only_ids;
      return request;
    };
    guarded_.call(target, make, id, give_up_at, [=, this](Response response) {
      directory_.forget(from.name);
      if (!source && std::holds_alternative<Error>(response) &&
          std::get<Error>(response).code == ErrorCode::filter_not_found) {
        return done(fail(source.error()));
      }
      describe_arrival(std::move(response), give_up_at, done);
    });
  });
}

void CatalogRequests::describe_arrival(Response response, Instant give_up_at, Done<Description> done) {
  auto created = expect_response<response::Created>(std::move(response));
  if (!created) return done(fail(created.error()));
  const SharedDescriptor filter = directory_.keep(std::move(created->descriptor));
  // If it has gone again since, it holds nothing.
  measure(filter, give_up_at, done, [filter, done] { done(Description{*filter}); });
}

}  // namespace bloomery
