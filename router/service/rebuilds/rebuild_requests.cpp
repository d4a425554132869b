#include "router/service/rebuilds/rebuild_requests.hpp"

#include <utility>

#include "common/cluster/upgrade.hpp"
#include "router/service/tokens/quota.hpp"

namespace bloomery {
namespace {

request::Create creation_for(RebuildId id, Descriptor wanted, std::uint32_t shards) {
  wanted.first_shard = home_shard(wanted.name, shards);
  wanted.rebuild = Rebuild{.id = id, .loads_here = true};
  wanted.only_loaded = true;
  return {std::move(wanted)};
}

}  // namespace

Error in_users_words(Error error, const std::string& name, RebuildId id) {
  const std::string hidden = successor_name(id);
  if (const std::size_t at = error.message.find(hidden); at != std::string::npos)
    error.message.replace(at, hidden.size(), name + " (rebuilt)");
  return error;
}

RebuildId RebuildRequests::new_id(const std::string& name) {
  const std::uint32_t shards = shards_.view().shards;
  RebuildId id = random_();
  while (id == 0 || home_shard(successor_name(id), shards) != home_shard(name, shards)) ++id;
  return id;
}

void RebuildRequests::begin(const FilterTarget& target, const Changes& changes, const RequestContext& context,
                            const Done<RebuildId>& done) {
  descriptors_.find_if_any(target, context, [=, this](const Result<SharedDescriptor>& found) {
    if (!found) return done(fail(found.error()));
    if (shards_.view().version == oldest_version) return done(fail(needs_upgrade(shards_.view())));
    const SharedDescriptor& filter = *found;
    const Result<Settings> settings = changes(filter ? &filter->goal : nullptr);
    if (!settings) return done(fail(settings.error()));
    // The home shard refuses it, unless this is a repeat.
    if (filter && filter->is_rebuilding()) return mirror_adds(*filter, 0, context, done);
    catalog_.design(target.name, *settings, context, [=, this](const Result<Descriptor>& wanted) {
      if (!wanted) return done(fail(wanted.error()));
      within_quota<RebuildId>(context, bytes_when_new(*wanted), done,
                              [=, this](const Done<RebuildId>& begun) {
                                const RebuildId id = new_id(target.name);
                                filter ? begin_succeeding(*filter, *wanted, id, context, begun)
                                       : begin_first(*wanted, id, context, begun);
                              });
    });
  });
}

void RebuildRequests::begin_first(Descriptor wanted, RebuildId id, const RequestContext& context,
                                  const Done<RebuildId>& done) {
  wanted.filling = true;
  const request::Create create = creation_for(id, std::move(wanted), shards_.view().shards);
  shards_.to_home(create.descriptor.name, create, context, [=](const Result<response::Created>& created) {
    if (!created) return done(fail(created.error()));
    const Descriptor& filter = created->descriptor;
    if (created->fresh) return done(filter.rebuild_id());
    if (filter.is_rebuilding()) return done(fail(rebuild_under_way(filter)));
    done(fail(ErrorCode::overloaded, "\"{}\" was created meanwhile; try again", filter.name));
  });
}

void RebuildRequests::begin_succeeding(const Descriptor& filter, Descriptor wanted, RebuildId id,
                                       const RequestContext& context, const Done<RebuildId>& done) {
  wanted.name = successor_name(id);
  wanted.succeeds = filter.lineage();
  const request::Create create = creation_for(id, std::move(wanted), shards_.view().shards);
  shards_.to_home(create.descriptor.name, create, shards_.context(context.access),
                  [=, this](const Result<response::Created>& created) {
                    if (!created) return done(fail(in_users_words(created.error(), filter.name, id)));
                    mirror_adds(filter, id, context, done);
                  });
}

void RebuildRequests::mirror_adds(const Descriptor& filter, RebuildId id, const RequestContext& context,
                                  const Done<RebuildId>& done) {
  const auto on_begun = [=, this, name = filter.name](const Result<response::Created>& created) {
    descriptors_.forget(name);
    const Result<RebuildId> begun =
        created.map([](const response::Created& now) { return now.descriptor.rebuild_id(); });
    // After `unavailable` it may yet begin. If not, the successor's lease ends it.
    if (id == 0 || begun == id || failed_with(begun, ErrorCode::unavailable)) return done(begun);
    catalog_.drop(successor_name(id), shards_.context(context.access),
                  [done, begun](const Result<void>& /*dropped*/) { done(begun); });
  };
  shards_.to_home(filter.name, request::BeginRebuild{filter.name, filter.id, id}, context, on_begun);
}

// A rebuild's id names one filter, so a precondition that holds now holds for as long as that lasts.
void RebuildRequests::add(const FilterTarget& target, RebuildId id, KeyViews keys,
                          const RequestContext& context, const KeysDone& done) {
  const std::string& name = target.name;
  if (!target.precondition.always_holds()) {
    return descriptors_.test_precondition(target, context, [=, this](const Result<void>& held) {
      held ? add(name, id, keys, context, done) : done({.error = held.error()});
    });
  }
  const auto on_added = [=](KeyResult result) {
    if (result.error && (result.error->code == ErrorCode::filter_not_found ||
                         result.error->code == ErrorCode::precondition_failed)) {
      result.error = make_error(ErrorCode::not_found, "the rebuild {:016x} of \"{}\" has ended", id, name);
    }
    if (result.error) result.error = in_users_words(*result.error, name, id);
    done(std::move(result));
  };
  shards_.to_home(
      name, request::RenewRebuild{name, id}, context, [=, this](const Result<response::Names>& loaded) {
        if (!loaded) return done({.error = loaded.error()});
        keys_.run(key_operation<request::Add>, {loaded->names.at(0), {.loads = id}}, keys, context, on_added);
      });
}

void RebuildRequests::commit(const FilterTarget& target, RebuildId id, const Commit& options,
                             const RequestContext& context, const Done<Description>& done) {
  const std::string& name = target.name;
  if (options.keep_as == name)
    return done(fail(ErrorCode::invalid_request, "keep_as is \"{}\" itself; give another name", name));
  // With no successor to swap in, this tells why, or what an earlier attempt was told.
  const auto commit_in_place = [=, this](const std::optional<Error>& refusal = {}) {
    shards_.to_home(name, request::CommitFirstBuild{name, id}, context, [=, this](const auto& created) {
      if (refusal && failed_with(created, ErrorCode::not_found)) return done(fail(*refusal));
      catalog_.describe_arrival(created, context, done);
    });
  };
  descriptors_.look_up(name, context, [=, this](const Result<SharedDescriptor>& found) {
    if (!found && found.error().code != ErrorCode::filter_not_found) return done(fail(found.error()));
    if (!found) return commit_in_place();
    const std::optional<Error> refusal = target.precondition.refusal(name, found->get());
    if ((*found)->rebuild_id() != id) return commit_in_place(refusal);
    if (refusal) return done(fail(*refusal));
    if (!(*found)->mirrors_adds()) return commit_in_place();
    const ReplaceOptions swap{
        .allow_shrink = options.allow_shrink, .rebuild = id, .keep_as = options.keep_as};
    catalog_.replace(name, successor_name(id), swap, context, [=](const Result<Description>& swapped) {
      if (failed_with(swapped, ErrorCode::filter_not_found)) return commit_in_place();
      done(swapped.map_error([&](const Error& error) { return in_users_words(error, name, id); }));
    });
  });
}

void RebuildRequests::abandon(const FilterTarget& target, RebuildId id, const RequestContext& context,
                              const Done<void>& done) {
  const std::string& name = target.name;
  if (!target.precondition.always_holds()) {
    return descriptors_.test_precondition(target, context, [=, this](const Result<void>& held) {
      held ? abandon(name, id, context, done) : done(held);
    });
  }
  shards_.to_home(name, request::EndRebuild{name, id, "it was abandoned"}, context,
                  [=, this](const Result<response::Success>& ended) {
                    descriptors_.forget(name);
                    done(ended.map([](response::Success) {}));
                  });
}

}  // namespace bloomery
