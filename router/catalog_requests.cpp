#include "router/catalog_requests.hpp"

#include <algorithm>
#include <iterator>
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
  compare("type", static_cast<int>(existing.type), static_cast<int>(wanted.type));
  compare("capacity", existing.goal.capacity, wanted.goal.capacity);
  compare("error_rate", existing.goal.error_rate, wanted.goal.error_rate);
  compare("grow", existing.goal.grow, wanted.goal.grow);
  compare("expansion", existing.goal.expansion, wanted.goal.expansion);
  compare("partitions", existing.goal.partitions, wanted.goal.partitions);
  if (seed_given) compare("seed", existing.seed, wanted.seed);
  return error;
}

void merge_page(std::vector<Descriptor>& page, std::vector<Descriptor> more, std::size_t limit) {
  const auto middle =
      page.insert(page.end(), std::move_iterator{more.begin()}, std::move_iterator{more.end()});
  std::ranges::inplace_merge(page, middle, {}, &Descriptor::name);
  if (page.size() > limit) page.resize(limit);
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
      return done(Creation{{*filter, 0, filter->goal.partitions * filter->first_layer.bytes(), 0}, true});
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
      std::make_shared<Tally>(Tally{{*descriptor}, shards, std::move(done), std::move(dropped)});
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
    if (--tally->awaited == 0) tally->done(std::move(tally->total));
  };
  for (std::uint32_t partition = 0; partition < shards; ++partition) {
    client_.call(descriptor->shard_of(partition, directory_.shards()),
                 request::Measure{{descriptor->id, descriptor->generation}}, std::nullopt, give_up_at,
                 on_response);
  }
}

void CatalogRequests::list(request::List page, Instant give_up_at, Done<FilterPage> done) {
  struct Tally {
    std::vector<Descriptor> filters;
    std::uint32_t awaited = 0;  // 0 once it is called back
    Done<FilterPage> done;
  };
  const auto tally = std::make_shared<Tally>(Tally{{}, directory_.shards(), std::move(done)});
  const std::uint32_t limit = page.limit++;  // one more shows whether another page follows
  const auto on_response = [tally, limit](Response response) {
    if (tally->awaited == 0) return;
    auto part = expect_response<response::Filters>(std::move(response));
    if (!part) {
      tally->awaited = 0;
      return tally->done(fail(part.error()));
    }
    merge_page(tally->filters, std::move(part->descriptors), limit + 1);
    if (--tally->awaited > 0) return;
    const bool more = tally->filters.size() > limit;
    if (more) tally->filters.pop_back();
    tally->done(FilterPage{std::move(tally->filters), more});
  };
  for (ShardId shard = 0; shard < directory_.shards(); ++shard) {
    client_.call(shard, page, std::nullopt, give_up_at, on_response);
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

void CatalogRequests::replace(request::Replace target, IdempotencyId id, Instant give_up_at,
                              Done<Description> done) {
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
