#include "node/shard/catalog/intent.hpp"

#include <set>

#include "common/protocol/partition_map.hpp"
#include "node/shard/catalog/catalog.hpp"
#include "node/shard/replies/reply_memory.hpp"

namespace bloomery::node {

namespace {

// A client's repeat may come this long after a reply that the parent gave just before it was sealed.
constexpr Duration recall_window = limits::idempotency_window + 1min;

IntentCalls split_calls(const Descriptor& filter, Step step, ShardId home, std::uint32_t shards,
                        LogPosition stamp) {
  const PartitionMap map{filter, shards};
  const Split& split = filter.splits.back();
  const std::uint32_t lower = map.tree().numbers() - 2;
  const ShardId parents = map.shard_of(split.parent);
  if (step == Step::copying) {
    return {{parents, request::Divide{{filter.id, filter.generation},
                                      split.parent,
                                      lower,
                                      map.shard_of(lower),
                                      map.shard_of(lower + 1),
                                      home,
                                      stamp}}};
  }
  std::set<ShardId> asked;
  if (step == Step::settling) asked.insert(parents);
  if (split.status != Split::Status::done) asked.insert({map.shard_of(lower), map.shard_of(lower + 1)});
  IntentCalls calls;
  for (const ShardId shard : asked)
    calls.emplace_back(shard, request::MakePartitions{filter, home, stamp, true});
  return calls;
}

}  // namespace

StepRules rules_of(Step step) {
  switch (step) {
    case Step::making:
    case Step::staging:
    case Step::locking:
      return {.may_fail = true};
    case Step::loading:
    case Step::reserved:
      return {};
    case Step::removing:
    case Step::unlocking:
      return {.undoes = true};
    // A switch cannot fail, and erases the source's name before it ends. So a list shows the incoming filter
    // from its start, and never lacks it.
    case Step::switching:
      return {.listed = true, .in_flux = true};
    case Step::leaving:
    case Step::lent:
    case Step::resizing:
      return {.visible = true, .listed = true, .in_flux = true};
    case Step::halving:
    case Step::copying:
    case Step::sealing:
      return {.visible = true, .listed = true, .may_fail = true};
    case Step::settling:
    case Step::marking:
    case Step::unsealing:
      return {.visible = true, .listed = true};
  }
  return {};
}

IntentCalls calls_for(const Descriptor& descriptor, const Intent& intent, ShardId home, std::uint32_t shards,
                      LogPosition stamp) {
  IntentCalls calls;
  const auto to_partitions = [&](const Descriptor& filter, const Request& request) {
    for (const ShardId shard : PartitionMap{filter, shards}.shards_ever()) calls.emplace_back(shard, request);
  };
  const auto to_source = [&](Request request) {
    calls.emplace_back(home_shard(intent.from, shards), std::move(request));
  };

  const auto unlock = [&](bool taken) {
    if (!intent.from.empty()) to_source(request::UnlockName{intent.from, taken, intent.owner, stamp});
    if (!intent.kept) return;
    const std::string& name = intent.kept->name;
    calls.emplace_back(home_shard(name, shards), request::UnlockName{name, taken, intent.owner, stamp});
  };
  const auto raise_generation = [&](const Descriptor& filter) {
    to_partitions(filter, request::RaiseGeneration{{filter.id, filter.generation}, home, stamp});
  };

  switch (intent.step) {
    case Step::making:
    case Step::staging:
      to_partitions(descriptor, request::MakePartitions{descriptor, home, stamp});
      break;
    case Step::removing:
      to_partitions(descriptor, request::RemovePartitions{descriptor.id, home, stamp});
      break;
    case Step::locking:
      to_source(request::LockName{intent.from,
                                  {descriptor.id, descriptor.generation - 1},
                                  intent.owner,
                                  stamp,
                                  // A successor has none, and takes that of the filter which it succeeds.
                                  is_hidden(intent.from) ? std::nullopt : descriptor.expires_at(),
                                  descriptor.map_version(),
                                  descriptor.only_loaded,
                                  descriptor.idle_seconds});
      if (intent.kept)
        calls.emplace_back(home_shard(intent.kept->name, shards),
                           request::ReserveName{*intent.kept, intent.owner, stamp});
      break;
    case Step::unlocking:
      unlock(false);
      break;
    case Step::switching:
      if (intent.kept) {
        raise_generation(*intent.kept);
      } else if (intent.outgoing) {
        to_partitions(*intent.outgoing, request::RemovePartitions{intent.outgoing->id, home, stamp});
      }
      unlock(true);
      // A replace has raised the generation by now, and an import has not.
      if (intent.from.empty() && descriptor.generation > 0) raise_generation(descriptor);
      break;
    case Step::leaving:
      raise_generation(descriptor);
      break;
    case Step::marking:
      to_partitions(descriptor, request::MarkRebuild{descriptor.id, descriptor.rebuild_mark(), home, stamp});
      break;
    case Step::sealing:
      to_partitions(descriptor, request::SealIdle{descriptor.id, descriptor.idle_span(), home, stamp});
      break;
    case Step::unsealing:
      to_partitions(descriptor, request::SealIdle{descriptor.id, std::nullopt, home, stamp});
      break;
    case Step::resizing:
      to_partitions(
          descriptor,
          request::ChangeGoal{
              {descriptor.id, descriptor.generation}, descriptor.goal, descriptor.first_layer, home, stamp});
      break;
    case Step::halving:
    case Step::copying:
    case Step::settling:
      return split_calls(descriptor, intent.step, home, shards, stamp);
    case Step::loading:
    case Step::lent:
    case Step::reserved:
      break;
  }
  return calls;
}

void finish_step(Catalog& catalog, ReplyMemory& replies, const command::FinishStep& outcome, LogIndex index,
                 ShardTime now) {
  std::optional<CatalogEntry> entry = catalog.entry(outcome.name);
  if (!entry || !entry->intent || entry->intent->index != outcome.intent) return;
  Descriptor& filter = entry->descriptor;
  Intent& intent = *entry->intent;
  const auto go_on = [&](Step step) {
    intent.index = index;
    intent.step = step;
    intent.failure = outcome.failure;
    catalog.put({filter, intent});
  };

  switch (intent.step) {
    case Step::making:
      if (outcome.failure) return go_on(Step::removing);
      [[fallthrough]];
    case Step::switching:
    case Step::marking:
    case Step::resizing:
      replies.remember(intent.ticket, response::Created{filter, true});
      return catalog.put({filter});
    case Step::staging:
      if (outcome.failure) return go_on(Step::removing);
      replies.remember(intent.ticket, response::Created{filter, true});
      return go_on(Step::loading);
    case Step::loading:
      return go_on(Step::removing);
    case Step::locking:
      return go_on(outcome.failure ? Step::unlocking : Step::switching);
    case Step::leaving:
      return go_on(Step::lent);
    case Step::removing:
    case Step::unlocking:
      // What failed may be tried again, so its reply is not kept for long.
      intent.ticket.kept = intent.ticket.kept && !intent.failure;
      replies.remember(intent.ticket, intent.failure ? Response{*intent.failure} : response::Success{});
      return intent.outgoing ? catalog.put({*intent.outgoing}) : catalog.erase(outcome.name);
    case Step::halving:
      if (!outcome.failure) return go_on(Step::copying);
      [[fallthrough]];
    case Step::copying:
      filter.splits.back().status = outcome.failure ? Split::Status::abandoned : Split::Status::done;
      filter.splits.back().recall_until = outcome.failure ? ShardTime{} : now + recall_window;
      return go_on(Step::settling);
    case Step::settling:
      return catalog.put({filter});
    case Step::sealing:
      return go_on(outcome.failure ? Step::unsealing : Step::removing);
    case Step::unsealing:
      filter.idle_due = next_review(now + 1s);
      return catalog.put({filter});
    case Step::lent:
    case Step::reserved:
      return;
  }
}

}  // namespace bloomery::node
