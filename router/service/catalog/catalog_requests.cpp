#include "router/service/catalog/catalog_requests.hpp"

#include <algorithm>
#include <utility>

#include "common/base/limits.hpp"
#include "common/cluster/upgrade.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "router/service/catalog/conditional_write.hpp"
#include "router/service/tokens/quota.hpp"

namespace bloomery {
namespace {

// The error that names the first setting in which the two differ, if any does.
std::optional<Error> conflict(const Descriptor& existing, const Settings& settings) {
  const auto idle_text = [](std::uint32_t seconds) { return seconds > 0 ? std::to_string(seconds) : "null"; };
  const filter::Goal& has = existing.goal;
  const filter::Goal asked = settings.for_kind(has.kind()).goal;
  std::optional<Error> error;
  const auto compare = [&](std::string_view setting, auto there, auto wanted) {
    if (error || there == wanted) return;
    error = make_error(ErrorCode::filter_exists, "the filter \"{}\" exists, and its {} is {}, not {}",
                       existing.name, setting, there, wanted);
  };
  compare("type", has.kind().name(), asked.kind().name());
  compare("layout", name_of(has.kind().layout()), name_of(asked.kind().layout()));
  compare("window_seconds", has.window_seconds, asked.window_seconds);
  compare("capacity", has.capacity, asked.capacity);
  compare("error_rate", has.error_rate, asked.error_rate);
  compare("grow", has.grow, asked.grow);
  compare("expansion", has.stated_expansion(), asked.stated_expansion());
  const std::optional<filter::Plan> plan = asked.partitions == 0 ? filter::plan(asked) : std::nullopt;
  // A rolling filter keeps its partitions when its capacity changes.
  if (asked.partitions != 0 || !has.kind().can(filter::Capability::rotate))
    compare("partitions", has.partitions, plan ? plan->partitions : asked.partitions);
  compare("seed", existing.seed, settings.seed.value_or(existing.seed));
  compare("idle_seconds", idle_text(existing.idle_seconds), idle_text(settings.idle_seconds));
  if (!error && existing.expiry && !settings.ttl) return unasked_expiry(existing.name);
  return error;
}

std::uint64_t bytes_gained(Descriptor filter, const SettingsChange& change) {
  const std::optional<Resize> resize = plan_resize(filter, change).value_or(std::nullopt);
  if (!resize) return 0;
  const std::uint64_t before = bytes_when_new(filter);
  filter.first_layer = resize->first_layer;
  return std::max(bytes_when_new(filter), before) - before;
}

}  // namespace

Result<void> check_distinct(const FilterTarget& target, const FilterTarget& from) {
  if (from.name != target.name) return {};
  return fail(ErrorCode::invalid_request, "from is \"{}\" itself; name another filter", from.name);
}

void CatalogRequests::create(const FilterTarget& target, const Settings& settings,
                             const RequestContext& context, const Done<Creation>& done) {
  design(target.name, settings, context, [=, this](const Result<Descriptor>& wanted) {
    if (!wanted) return done(fail(wanted.error()));
    const Settings alike{.goal = wanted->goal,
                         .seed = wanted->seed,
                         .ttl = settings.ttl,
                         .idle_seconds = wanted->idle_seconds};
    const auto make = [=, this, wanted = *wanted](const Done<Creation>& made) {
      create_as(wanted, settings.like ? alike : settings, target.precondition, context, made);
    };
    if (context.access.quota() == nullptr) return make(done);
    // To ask for a filter that exists takes no room.
    descriptors_.look_up(target.name, context, [=, bytes = bytes_when_new(*wanted)](const auto& found) {
      if (!found && !failed_with(found, ErrorCode::filter_not_found)) return done(fail(found.error()));
      within_quota<Creation>(context, found ? 0 : bytes, done, make);
    });
  });
}

void CatalogRequests::design(const std::string& name, const Settings& settings, const RequestContext& context,
                             const Done<Descriptor>& done) {
  const auto make = [=, this, ttl = settings.ttl, idle = settings.idle_seconds](
                        const filter::Goal& goal, std::uint64_t seed, const filter::LayerGeometry& layer,
                        std::uint32_t models_idle = 0) {
    Descriptor wanted{.name = name, .goal = goal, .seed = seed, .first_layer = layer};
    wanted.idle_seconds = idle > 0 ? idle : models_idle;
    if (ttl) wanted.expiry = Expiry{shards_.clock().unix_time() + *ttl, *ttl};
    done(std::move(wanted));
  };
  if (settings.like) {
    if (const Result<void> own = context.access.allow_name(*settings.like); !own)
      return done(fail(own.error()));
    return descriptors_.look_up(*settings.like, context, [=](const Result<SharedDescriptor>& found) {
      found ? make((*found)->goal, (*found)->seed, (*found)->first_layer, (*found)->idle_seconds)
            : done(fail(found.error()));
    });
  }
  // Bad settings are refused at once, also by a cluster that has no version yet.
  if (const Result<filter::Plan> plan = plan_filter(settings); !plan) return done(fail(plan.error()));
  shards_.when_founded(context, done, [=, this] {
    const Settings possible = settings.for_version(shards_.view().version);
    const Result<filter::Plan> plan = plan_filter(possible);
    if (!plan) return done(fail(plan.error()));
    filter::Goal goal = possible.goal;
    goal.partitions = plan->partitions;
    make(goal, goal.kind().hashing().foreign ? 0 : settings.seed.value_or(random_() & limits::seed),
         plan->first_layer);
  });
}

void CatalogRequests::create_as(const Descriptor& wanted, const Settings& settings,
                                const Precondition& precondition, const RequestContext& context,
                                const Done<Creation>& done) {
  const auto on_existing = [=, this](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(found.error()));
    if (auto error = precondition.refusal(wanted.name, found->get())) return done(fail(*std::move(error)));
    if (auto error = conflict(**found, settings)) return done(fail(*std::move(error)));
    measure(
        *found, context, Detail::totals,
        [done](const Result<Description>& described) {
          done(described.map([](const Description& filter) { return Creation{filter, false}; }));
        },
        [=, this] { create_as(wanted, settings, precondition, context, done); });
  };
  if (precondition.refusal(wanted.name, nullptr))
    return descriptors_.find_if_any({wanted.name, precondition}, context, on_existing);

  request::Create create{wanted};
  create.descriptor.first_shard = home_shard(wanted.name, shards_.view().shards);
  shards_.to_home(wanted.name, create, context, [=, this](Result<response::Created> created) {
    if (!created) return done(fail(created.error()));
    const SharedDescriptor filter = descriptors_.keep(std::move(created->descriptor));
    if (!created->fresh) return on_existing(filter);
    done(Creation{
        {.descriptor = *filter, .bytes = bytes_when_new(*filter), .capacity = filter->goal.capacity}, true});
  });
}

void CatalogRequests::describe(const FilterTarget& target, const RequestContext& context, Detail detail,
                               const Done<Description>& done, const SharedDescriptor& refused) {
  descriptors_.find(target, context, [=, this](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(found.error()));
    if (detail == Detail::partitions && shards_.view().version == oldest_version)
      return done(fail(needs_upgrade(shards_.view())));
    const SharedDescriptor& filter = *found;
    if (refused && refused->id == filter->id && refused->generation == filter->generation &&
        refused->map_version() == filter->map_version()) {
      return done(
          fail(ErrorCode::unavailable, "a shard lacks its partitions of the filter \"{}\"", target.name));
    }
    measure(filter, context, detail, done, [=, this] { describe(target, context, detail, done, filter); });
  });
}

void CatalogRequests::measure(const SharedDescriptor& filter, const RequestContext& context, Detail detail,
                              const Done<Description>& done, std::function<void()> gone) {
  const auto fold = [filter, detail](Description& total, const response::Measurement& part) {
    for (const response::PartitionSize& size : part.each) {
      if (detail == Detail::partitions && filter->map.tree().answers(size.partition))
        total.partitions.push_back(
            {size.partition, filter->map.shard_of(size.partition), size.bytes, size.count});
    }
    total.last_add_at = std::max(total.last_add_at, part.last_add_at);
    total.include(part);
  };
  const auto make = [&filter, detail, version = shards_.view().version](ShardId shard) {
    if (version == oldest_version) return request::Measure{{filter->id, filter->generation}};
    if (detail == Detail::totals) return measure_of_totals(*filter, filter->map, shard);
    const auto numbers = filter->map.partitions_in(shard);
    return request::Measure{{filter->id, filter->generation}, {numbers.begin(), numbers.end()}};
  };
  const auto in_order = [filter, done](Result<Description> total) {
    const auto place = [&tree = filter->map.tree()](const PartitionRow& row) {
      return std::pair{tree.place_of(row.partition).origin, tree.place_of(row.partition).span.first()};
    };
    if (total) std::ranges::sort(total->partitions, {}, place);
    done(std::move(total));
  };
  shards_.ask_each(detail == Detail::totals ? shards_with_totals(filter->map) : filter->map.shards(), make,
                   context, Description::unmeasured(*filter), fold, in_order, std::move(gone));
}

void CatalogRequests::drop(const FilterTarget& target, const RequestContext& context,
                           const Done<void>& done) {
  const auto make = [name = target.name](const ExpectedFilter& expected) {
    return request::Drop{name, expected.only_ids};
  };
  const auto on_dropped = [this, name = target.name, done](const Result<void>& dropped) {
    descriptors_.forget(name);
    done(dropped);
  };
  ConditionalWrite<request::Drop>{shards_, descriptors_, target, context, make, ignoring_reply(on_dropped)}
      .run();
}

void CatalogRequests::change_settings(const FilterTarget& target, const SettingsChange& change,
                                      const RequestContext& context, const Done<Description>& done) {
  const auto make = [name = target.name, change](const ExpectedFilter& expected) {
    return request::ChangeSettings{name, change, expected.only_ids};
  };
  const auto write = [=, this](const Done<Description>& written) {
    const auto on_changed = [=, this](const Result<response::Created>& changed) {
      describe_arrival(changed, context, written);
    };
    ConditionalWrite<request::ChangeSettings>{shards_, descriptors_, target, context, make, on_changed}.run();
  };
  if (context.access.quota() == nullptr) return write(done);
  descriptors_.find(target, context, [=](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(found.error()));
    within_quota<Description>(context, bytes_gained(**found, change), done, write);
  });
}

void CatalogRequests::set_expiry(const FilterTarget& target, const ExpiryChange& change,
                                 const RequestContext& context, const Done<bool>& done) {
  const UnixTime now = shards_.clock().unix_time();
  const request::SetExpiry set{target.name, change,
                               std::clamp(change.at.value_or(now), now, now + limits::span) - now};
  shards_.when_founded(context, done, [=, this] {
    if (target.precondition.always_holds() || shards_.view().version >= 2)
      return write_expiry(target, set, context, done);
    write_expiry_between_lookups(target, set, context, done);
  });
}

void CatalogRequests::write_expiry(const FilterTarget& target, const request::SetExpiry& set,
                                   const RequestContext& context, const Done<bool>& done) {
  const auto make = [set](const ExpectedFilter& expected) {
    return request::SetExpiry{set.name, set.change, set.left, expected.only_ids};
  };
  const auto on_changed = [plain = target.precondition.always_holds(),
                           done](const Result<response::Success>& changed) {
    if (changed || (plain && failed_with(changed, ErrorCode::precondition_failed)))
      return done(changed.has_value());
    done(fail(changed.error()));
  };
  ConditionalWrite<request::SetExpiry>{shards_, descriptors_, target, context, make, on_changed}.run();
}

void CatalogRequests::write_expiry_between_lookups(const FilterTarget& target, const request::SetExpiry& set,
                                                   const RequestContext& context, const Done<bool>& done) {
  descriptors_.find(target, context, [=, this](const Result<SharedDescriptor>& before) {
    if (!before) return done(fail(before.error()));
    write_expiry(set.name, set, context, [=, this](const Result<bool>& changed) {
      if (!changed) return done(changed);
      descriptors_.look_up(set.name, context, [=](const Result<SharedDescriptor>& after) {
        if (!after || (*after)->id == (*before)->id) return done(changed);
        done(fail(ErrorCode::unavailable,
                  "\"{}\" was replaced meanwhile, and the change may have gone to the new filter; look at "
                  "its expiry",
                  set.name));
      });
    });
  });
}

void CatalogRequests::replace(const FilterTarget& target, const FilterTarget& from,
                              const ReplaceOptions& options, const RequestContext& context,
                              const Done<Description>& done) {
  if (const Result<void> distinct = check_distinct(target, from); !distinct)
    return done(fail(distinct.error()));
  if (options.overwrite && !options.allow_shrink) {
    return refuse_shrink(target, from, context,
                         [=, this, measured = options](const Result<void>& large) mutable {
                           measured.allow_shrink = true;
                           large ? replace(target, from, measured, context, done) : done(fail(large.error()));
                         });
  }
  descriptors_.find(from, context, [=, this](const Result<SharedDescriptor>& source) {
    if (!source || !(*source)->goal.kind().can(filter::Capability::split))
      return replace_with(target, from, source, options, context, done);
    shards_.to_home(from.name, request::HoldSplits{from.name}, context,
                    [=, this](const Result<response::Success>& held) {
                      if (!held) return done(fail(held.error()));
                      descriptors_.find(from, context, [=, this](const Result<SharedDescriptor>& settled) {
                        replace_with(target, from, settled, options, context, done);
                      });
                    });
  });
}

void CatalogRequests::refuse_shrink(const FilterTarget& target, const FilterTarget& from,
                                    const RequestContext& context, const Done<void>& done) {
  const auto unmeasured = [done](const Error& error) {
    const bool passes =
        error.code == ErrorCode::filter_not_found || error.code == ErrorCode::precondition_failed;
    if (passes) return done({});
    done(fail(error.code, "{}; with allow_shrink the filters' keys need not be counted", error.message));
  };
  describe(target, context, [=, this](const Result<Description>& outgoing) {
    if (!outgoing) return unmeasured(outgoing.error());
    describe(from, context, [=, held = outgoing->count](const Result<Description>& incoming) {
      if (!incoming) return unmeasured(incoming.error());
      if (incoming->count >= held - held / 2) return done({});
      done(fail(
          ErrorCode::would_shrink,
          "\"{}\" has {} keys, and the filter that would take its place only {}; if that is meant, say so "
          "with allow_shrink",
          target.name, held, incoming->count));
    });
  });
}

void CatalogRequests::replace_with(const FilterTarget& target, const FilterTarget& from,
                                   const Result<SharedDescriptor>& source, const ReplaceOptions& options,
                                   const RequestContext& context, const Done<Description>& done) {
  // With no source this may be a repeat, whose first reply the home shard remembers.
  if (!source && source.error().code != ErrorCode::filter_not_found &&
      source.error().code != ErrorCode::precondition_failed) {
    return done(fail(source.error()));
  }
  if (source && (*source)->filling) return done(fail(still_filling(**source)));
  const auto make = [=](const ExpectedFilter& expected) {
    request::Replace request{.name = target.name,
                             .from = from.name,
                             .only_if_free = !options.overwrite || expected.free,
                             .rebuild = options.rebuild,
                             .keep_as = options.keep_as};
    if (source) request.source = **source;
    if (!expected.free) request.only_ids = expected.only_ids;
    return request;
  };
  const auto on_replaced = [=, this](const Result<response::Created>& created) {
    descriptors_.forget(from.name);
    if (!source && failed_with(created, ErrorCode::filter_not_found)) return done(fail(source.error()));
    describe_arrival(created, context, done);
  };
  ConditionalWrite<request::Replace>{shards_, descriptors_, target, context, make, on_replaced}.run();
}

void CatalogRequests::describe_arrival(const Result<response::Created>& created,
                                       const RequestContext& context, const Done<Description>& done) {
  if (!created) return done(fail(created.error()));
  const SharedDescriptor filter = descriptors_.keep(created->descriptor);
  if (filter->goal.kind().can(filter::Capability::split)) shards_.rebalance(filter->name);
  measure(filter, context, Detail::totals, done, [=, this] {
    describe(filter->name, context, [filter, done](const Result<Description>& now) {
      // If it has gone again since, it holds nothing.
      done(now && now->descriptor.id == filter->id ? *now : Description{*filter});
    });
  });
}

}  // namespace bloomery
