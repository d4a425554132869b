#include "tests/simulation/workload.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tests/simulation/either_route.hpp"

namespace bloomery::sim {
namespace {

using filter::Answer;
using Stage = Ledger::Stage;

constexpr std::size_t most_in_flight = 24;

template <class T>
const Error* error_of(const Result<T>& result) {
  return result ? nullptr : &result.error();
}

}  // namespace

Workload::Workload(Simulation& cluster)
    : cluster_(cluster),
      world_(cluster.world),
      random_(world_.random),
      longest_gap_(random_.one_of<Duration>({100ms, 250ms, 500ms})),
      drop_percent_(random_.one_of<std::uint64_t>({0, 2, 10})),
      names_(random_.between(1, 3)) {
  cluster.watch_splits([this](const SplitStep& step) { meet_split(step); });
}

Settings Workload::some_settings() {
  // At this rate no run meets a false positive.
  const filter::Goal goal{.capacity = random_.one_of<std::uint64_t>({4, 30, 200}),
                          .error_rate = limits::min_error_rate,
                          .grow = random_.percent(85),
                          .partitions = random_.one_of<std::uint32_t>({1, 1, 2, 3, 5}),
                          .kind_id = cluster_.some_growing_kind()};
  return {.goal = cluster_.perhaps_splitting(goal, 50)};
}

RetryId Workload::maybe_id() { return random_.percent(50) ? RetryId{{random_.next(), 0}} : std::nullopt; }

void Workload::run_for(Duration span) {
  end_ = world_.now() + span;
  act();
}

void Workload::act() {
  if (!active()) return;
  world_.after(random_.between(0ms, random_.percent(30) ? 2ms : longest_gap_), [this] { act(); });
  if (in_flight_ >= most_in_flight) return;
  Name& name = names_[random_.below(names_.size())];
  if (name.ledger == nullptr) return open(name, fmt::format("f{}", ledgers_.size()));
  Ledger& ledger = *name.ledger;
  if (ledger.stage == Stage::dropped && random_.percent(40)) {
    if (!name.reusable) return open(name, fmt::format("f{}", ledgers_.size()));
    ledger.stage = Stage::succeeded;
    return open(name, ledger.name());
  }
  if (ledger.stage == Stage::live && random_.percent(drop_percent_)) {
    ledger.stage = Stage::dropping;
    return drop(name, ledger, maybe_id(), random_.percent(50));
  }
  if (random_.percent(5)) return describe(ledger);
  if (random_.percent(5)) return list(ledger);
  if (ledger.keys() == 0 || random_.percent(65)) return add(ledger);
  std::vector<std::size_t> keys{ledger.new_key()};
  for (std::size_t back = 1; back <= std::min<std::size_t>(ledger.keys(), 8); ++back) {
    keys.push_back(random_.percent(70) ? ledger.keys() - back : random_.below(ledger.keys()));
  }
  check(ledger, std::move(keys), false);
}

// A split is over in milliseconds, and would seldom meet a write by chance.
void Workload::meet_split(const SplitStep& step) {
  for (Ledger& ledger : ledgers_) {
    if (!ledger.descriptor || ledger.descriptor->id != step.filter) continue;
    // So that a router has the new map before the parent is retired.
    if (step.kind == SplitStep::Kind::retire && active()) describe(ledger);
    if (!random_.percent(25)) continue;
    world_.after(random_.between(0ms, 2ms), [this, &ledger] {
      if (active() && in_flight_ < most_in_flight && ledger.stage == Stage::live) add(ledger);
    });
  }
}

void Workload::again_soon(World::Action action) {
  world_.after(random_.between(0ms, 500ms), [this, action = std::move(action)] {
    if (active()) action();
  });
}

void Workload::on_answer(const Ledger& ledger, std::string_view request, const Error* error) {
  --in_flight_;
  world_.trace("client", "{} {}: {}", request, ledger.name(), error != nullptr ? error->message : "done");
  world_.count(error == nullptr ? "client: served" : "client: got an error");
}

void Workload::open(Name& name, std::string text) {
  const bool same_name = name.ledger != nullptr && name.ledger->name() == text;
  Ledger& ledger = ledgers_.emplace_back(std::move(text), static_cast<std::uint32_t>(ledgers_.size()));
  if (same_name) {
    ledger.may_return = name.ledger->may_return;
    world_.count("catalog: name used again");
  } else {
    name = {some_settings()};
  }
  name.ledger = &ledger;
  create(name, ledger, maybe_id());
}

void Workload::create(Name& name, Ledger& ledger, RetryId id) {
  const auto done = [this, &name, &ledger, id](const Result<Creation>& result) {
    on_answer(ledger, "create", error_of(result));
    const bool first_attempt = !ledger.may_return;
    ledger.may_return = ledger.may_return || !result;
    if (!result) return again_soon([this, &name, &ledger, id] { create(name, ledger, id); });
    require(result->created || !first_attempt, "filter {} existed before it was created", ledger.name());
    ledger.descriptor = result->description.descriptor;
    ledger.stage = Stage::live;
  };
  ask([&name, &ledger, id, done](Router& router) {
    router.catalog().create(ledger.name(), name.settings, test::writer(router, id), done);
  });
}

void Workload::drop(Name& name, Ledger& ledger, RetryId id, bool by_id) {
  const auto done = [this, &name, &ledger, id, by_id](const Result<void>& result) {
    on_answer(ledger, "drop", error_of(result));
    if (result || result.error().code != ErrorCode::unavailable) {
      ledger.stage = Stage::dropped;
      world_.count("catalog: filter dropped");
      // The router's cache still has the filter, perhaps.
      return check(ledger, {ledger.new_key()}, false);
    }
    name.reusable = name.reusable && by_id;
    again_soon([this, &name, &ledger, id, by_id] { drop(name, ledger, id, by_id); });
  };
  ask([&ledger, id, by_id, done](Router& router) {
    router.catalog().drop(
        {ledger.name(),
         {.only_ids = by_id ? std::optional{std::vector{ledger.descriptor->id}} : std::nullopt}},
        test::writer(router, id), done);
  });
}

void Workload::add(Ledger& ledger) {
  std::vector<std::size_t> keys(random_.percent(10) ? random_.one_of<std::size_t>({24, 24, 120})
                                                    : random_.between(1, 4));
  for (std::size_t& key : keys) {
    key = ledger.keys() > 0 && random_.percent(20) ? random_.below(ledger.keys()) : ledger.new_key();
  }
  for (auto racers = random_.percent(25) ? 2 : 1; racers > 0; --racers) {
    const auto batch = std::make_shared<Ledger::Batch>();
    ledger.begin(*batch, keys);
    ledger.begin_add(*batch);
    send_add(ledger, batch, maybe_id());
  }
}

void Workload::send_add(Ledger& ledger, const SharedBatch& batch, RetryId id) {
  world_.trace("client", "adds key {} and {} more to {}", batch->texts[0], batch->texts.size() - 1,
               ledger.name());
  const auto done = [this, &ledger, batch, id](const KeyResult& result) {
    on_answer(ledger, "add", result.error ? &*result.error : nullptr);
    ledger.on_added(*batch, result);
    if (result.error && result.error->code == ErrorCode::filter_full) return world_.count("filter: full");
    if (!result.error) {
      ask_deposed_leaders(ledger, batch->texts[0]);
      ask_last_parent(ledger, batch->texts[0]);
    }
    if (!id || !random_.percent(result.error ? 70 : 25)) return;
    again_soon([this, &ledger, batch, id] {
      world_.count("client: repeated an add");
      send_add(ledger, batch, id);
    });
  };
  ask([&ledger, batch, id, done](Router& router) {
    add_by_either_route(router, ledger.name(), batch->views, id, done);
  });
}

// A router with an old view might do the same, but seldom at the worst moment.
void Workload::ask_deposed_leaders(Ledger& ledger, const std::string& key) {
  if (ledger.stage != Stage::live || !ledger.descriptor) return;
  for (const NodeId id : cluster_.members()) {
    bool deposed = false;
    for (ShardId shard = 0; shard < cluster_.view().shards; ++shard) {
      const node::Host* host = cluster_.node(id).host(shard);
      deposed |= host != nullptr && host->shard(shard).replica.leader() != nullptr &&
                 cluster_.view().records[shard].leader != id;
    }
    if (!deposed) continue;
    world_.count("client: asked a deposed leader");
    cluster_.check_at(id, *ledger.descriptor, key, [key, id](Answer answer) {
      require(answer == Answer::yes, "an acknowledged key is absent: {}, on node {}", key, id);
    });
  }
}

// As a router does that has not heard of the split.
void Workload::ask_last_parent(const Ledger& ledger, const std::string& key) {
  if (ledger.stage != Stage::live || !ledger.descriptor || ledger.descriptor->splits.empty()) return;
  Descriptor earlier = *ledger.descriptor;
  earlier.splits.pop_back();
  for (const NodeId id : cluster_.members()) {
    cluster_.check_at(id, earlier, key, [key](Answer answer) {
      require(answer == Answer::yes, "an acknowledged key is absent: {}, in a partition that has split", key);
    });
  }
}

void Workload::check(Ledger& ledger, std::vector<std::size_t> keys, bool must_succeed) {
  const auto batch = std::make_shared<Ledger::Batch>();
  ledger.begin(*batch, std::move(keys));
  const auto done = [this, &ledger, batch, must_succeed](const Result<std::vector<Answer>>& result) {
    on_answer(ledger, "check", error_of(result));
    ledger.on_checked(*batch, result);
    if (must_succeed && !result) cluster_.on_failed_at_rest(result.error());
  };
  ask([&ledger, batch, done](Router& router) {
    check_by_either_route(router, ledger.name(), batch->views, done);
  });
}

void Workload::describe(Ledger& ledger) {
  const auto done = [this, &ledger, began = ledger.stage](const Result<Description>& result) {
    on_answer(ledger, "describe", error_of(result));
    ledger.on_outcome(began, error_of(result));
    if (!result || began != Stage::live || ledger.stage != Stage::live) return;
    require(result->descriptor.id == ledger.descriptor->id, "filter {} has another id", ledger.name());
    ledger.descriptor = result->descriptor;
  };
  ask([&ledger, done](Router& router) {
    router.catalog().describe(ledger.name(), test::writer(router), done);
  });
}

void Workload::list(Ledger& ledger) {
  const auto done = [this, &ledger, began = ledger.stage](const Result<FilterPage>& page) {
    on_answer(ledger, "list", error_of(page));
    if (!page || began != Stage::live || ledger.stage != Stage::live) return;
    require(!page->filters.empty() && page->filters.front().id == ledger.descriptor->id,
            "filter {} is not listed", ledger.name());
  };
  ask([&ledger, done](Router& router) {
    router.lists().list({ledger.name(), "", 1}, test::writer(router), done);
  });
}

void Workload::ask_for_every_key(bool must_succeed) {
  for (Ledger& ledger : ledgers_) {
    if (ledger.stage == Stage::succeeded) continue;
    std::vector<std::size_t> keys(ledger.keys());
    std::iota(keys.begin(), keys.end(), 0);
    check(ledger, std::move(keys), must_succeed && ledger.stage == Stage::live);
  }
}

void Workload::verify() {
  for (const Ledger& ledger : ledgers_) ledger.check_winners();
  ask_for_every_key(true);
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

}  // namespace bloomery::sim
