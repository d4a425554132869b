#include "router/catalog_requests.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/cluster/client/expect_response.hpp"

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
  compare("type", filter::name_of(existing.goal.type), filter::name_of(wanted.goal.type));
  compare("window_seconds", existing.goal.window_seconds, wanted.goal.window_seconds);
  compare("capacity", existing.goal.capacity, wanted.goal.capacity);
  compare("error_rate", existing.goal.error_rate, wanted.goal.error_rate);
  compare("grow", existing.goal.grow, wanted.goal.grow);
  compare("expansion", existing.goal.expansion, wanted.goal.expansion);
  compare("partitions", existing.goal.partitions, wanted.goal.partitions);
  if (seed_given) compare("seed", existing.seed, wanted.seed);
  return error;
}

}  // namespace

void CatalogRequests::create(Descriptor wanted, bool seed_given, IdempotencyId id, Instant give_up_at,
                             Done<Creation> done) {
  wanted.first_shard = home_shard(wanted.name, directory_.shards());
  auto on_response = [=, this, done = std::move(done)](Response response) {
    auto created = expect_response<response::Created>(std::move(response));
    if (!created) return done(fail(created.error()));
    const SharedDescriptor filter = directory_.keep(std::move(created->descriptor));
    if (created->fresh) {
      return done(Creation{{*filter, 0, filter->goal.partitions * filter->first_layer.partition_bytes(), 0, 1,
                            filter->goal.capacity},
                           true});
    }
    if (auto error = conflict(*filter, wanted, seed_given)) return done(fail(*std::move(error)));
    measure(
        filter, give_up_at,
        [done](Result<Description> description) {
          if (!description) return done(fail(description.error()));
          done(Creation{*std::move(description), false});
        },
        [=, this] { create(wanted, seed_given, id, give_up_at, done); });
  };
  client_.call(wanted.first_shard, request::Create{wanted}, id, give_up_at, std::move(on_response));
}

void CatalogRequests::describe(const std::string& name, Instant give_up_at, Done<Description> done,
                               const SharedDescriptor& refused) {
  directory_.look_up(
      name, give_up_at, [=, this, done = std::move(done)](const Result<SharedDescriptor>& found) {
        if (!found) return done(fail(found.error()));
        const SharedDescriptor& filter = *found;
        if (refused && refused->id == filter->id && refused->generation == filter->generation) {
          return done(
              fail(ErrorCode::unavailable, "a shard lacks its partitions of the filter \"{}\"", name));
        }
        measure(filter, give_up_at, done, [=, this] { describe(name, give_up_at, done, filter); });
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
  const auto tally =
      std::make_shared<Tally>(Tally{{.descriptor = *descriptor, .capacity = descriptor->goal.capacity},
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
    if (--tally->awaited == 0) tally->done(std::move(tally->total));
  };
  for (std::uint32_t partition = 0; partition < shards; ++partition) {
    client_.call(descriptor->shard_of(partition, directory_.shards()),
                 request::Measure{{descriptor->id, descriptor->generation}}, std::nullopt, give_up_at,
                 on_response);
  }
}

void CatalogRequests::drop(const request::Drop& target, IdempotencyId id, Instant give_up_at,
                           Done<void> done) {
  client_.call(home_shard(target.name, directory_.shards()), target, id, give_up_at,
               [this, name = target.name, done = std::move(done)](Response response) {
                 directory_.forget(name);
                 const auto dropped = expect_response<response::Success>(std::move(response));
                 if (!dropped) return done(fail(dropped.error()));
                 done({});
               });
}

void CatalogRequests::set_expiry(const request::SetExpiry& set, IdempotencyId id, Instant give_up_at,
                                 Done<bool> done) {
  client_.call(home_shard(set.name, directory_.shards()), set, id, give_up_at,
               [done = std::move(done)](Response response) {
                 const auto changed = expect_response<response::Success>(std::move(response));
                 if (changed || changed.error().code == ErrorCode::precondition_failed) {
                   return done(changed.has_value());
                 }
                 done(fail(changed.error()));
               });
}

void CatalogRequests::replace(request::Replace target, IdempotencyId id, Instant give_up_at,
                              Done<Description> done) {
  if (target.from == target.name) {
    return done(fail(ErrorCode::invalid_request, "from is \"{}\" itself; name another filter", target.name));
  }
  directory_.look_up(target.from, give_up_at, [=, this](const Result<SharedDescriptor>& source) mutable {
    // With no source this may be a repeat, whose first reply the home shard remembers.
    if (!source && source.error().code != ErrorCode::filter_not_found) return done(fail(source.error()));
    if (source) target.source = **source;
    client_.call(home_shard(target.name, directory_.shards()), target, id, give_up_at,
                 [=, this, from = target.from](Response response) {
                   directory_.forget(from);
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
