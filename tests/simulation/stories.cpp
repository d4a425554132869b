#include "tests/simulation/stories.hpp"

#include <algorithm>
#include <utility>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::sim {
namespace {

constexpr std::size_t most_story_requests = 8;
constexpr std::chrono::seconds story_span = 3s;  // of windows and lifetimes

// In true time, on the fastest and the slowest of the simulated clocks.
constexpr Duration shortest_story_span = Duration{story_span} * 1000 / 1100;
constexpr Duration longest_story_span = Duration{story_span} * 1000 / 900;

}  // namespace

void Stories::run_for(Duration span) {
  end_ = world_.now() + span;
  act();
}

void Stories::act() {
  if (world_.now() >= end_) return;
  world_.after(random_.between(0ms, 150ms), [this] { act(); });
  if (in_flight_ >= most_story_requests) return;
  if (!claims_.empty() && random_.percent(70)) {
    return check(claims_[claims_.size() - 1 - random_.below(std::min<std::size_t>(claims_.size(), 16))],
                 false);
  }
  const auto tell = random_.one_of({&Stories::tell_counting, &Stories::tell_rolling, &Stories::tell_expiry,
                                    &Stories::tell_idleness, &Stories::tell_merge});
  (this->*tell)();
}

// `kept` are added twice and `gone` once, and each is removed once.
void Stories::tell_counting() {
  const std::string name = new_name();
  const Keys kept = new_keys();
  const Keys gone = new_keys();
  const Then remove = [=, this] {
    claim({name, kept, filter::Answer::yes, "a remove counted twice, or took another key with it"});
    const RetryId id = random_.percent(50) ? RetryId{{random_.next(), 2}} : std::nullopt;
    for (int sends = id ? 2 : 1; sends > 0; --sends)
      write(test::write_keys<request::Remove>, name, kept, [] {}, id);
    write(test::write_keys<request::Add>, name, gone, [=, this] {
      write(test::write_keys<request::Remove>, name, gone, [=, this] {
        world_.count("types: removed");
        claim({name, gone, filter::Answer::no, "an add counted twice, or a remove was lost"});
      });
    });
  };
  const auto kind = random_.one_of({filter::KindId::counters, filter::KindId::counters,
                                    filter::KindId::counted_hashes, filter::KindId::fingerprints});
  create(name, settings_for(kind), [=, this] {
    write(test::write_keys<request::Add>, name, kept,
          [=, this] { write(test::write_keys<request::Add>, name, kept, remove); });
  });
}

// The second add renews its keys, in the middle of some generation.
void Stories::tell_rolling() {
  const std::string name = new_name();
  const Keys keys = new_keys();
  const auto add = [=, this](const Keys& batch) {
    const Duration until = world_.now() + shortest_story_span;
    write(test::write_keys<request::Add>, name, batch, [=, this] {
      world_.count("types: added to a window");
      claim({name, batch, filter::Answer::yes, "a key left its window early", until});
    });
  };
  const Settings settings = settings_for(filter::KindId::rolling, 4);
  create(name, settings, [=, this] {
    add(keys);
    add(new_keys());
    world_.after(random_.between(0ms, 2s), [=, this] {
      if (world_.now() < end_) add(keys);
    });
    if (cluster_.view().version == oldest_version || !random_.percent(50)) return;
    const SettingsChange change{.window_seconds = 1, .capacity = random_.one_of<std::uint64_t>({2, 40})};
    const std::string changed = new_name();
    const Keys earlier = new_keys();
    create(changed, settings, [=, this] {
      const Duration until = world_.now() + shortest_story_span;
      write(test::write_keys<request::Add>, changed, earlier, [=, this] {
        claim({changed, earlier, filter::Answer::yes, "a change of its window lost a key early", until});
        ask([=, this](Router& router) {
          router.catalog().change_settings(
              changed, change, test::writer(router),
              if_done<Description>([this] { world_.count("types: changed a window"); }));
        });
      });
    });
  });
}

void Stories::tell_expiry() {
  const std::string name = new_name();
  const Keys keys = new_keys();
  const Duration until = world_.now() + shortest_story_span;
  const auto lives_as = [=, this](const std::string& last_name) {
    world_.count("types: set to expire");
    claim({last_name, keys, filter::Answer::yes, "a filter expired early", until});
  };
  Settings settings = settings_for(filter::KindId::bloom);
  settings.ttl = story_span;
  create(name, settings, [=, this] {
    write(test::write_keys<request::Add>, name, keys, [=, this] {
      if (random_.percent(50)) return lives_as(name);
      const std::string heir = new_name();
      const auto done = if_done<Description>([=] { lives_as(heir); });
      ask([=](Router& router) {
        router.catalog().replace(heir, name, {.overwrite = false}, test::writer(router), done);
      });
    });
  });
}

// The add comes at any time, but mostly about when the filter would be dropped.
void Stories::tell_idleness() {
  const std::string name = new_name();
  const Keys keys = new_keys();
  Settings settings = settings_for(filter::KindId::bloom);
  settings.idle_seconds = 1;  // which with its margin is a story's span
  const auto add = [=, this] {
    if (world_.now() >= end_) return;
    const Duration until = world_.now() + shortest_story_span;
    write(test::write_keys<request::Add>, name, keys, [=, this] {
      world_.count("types: kept by an add");
      claim({name, keys, filter::Answer::yes, "a filter was dropped as idle after an add", until});
    });
  };
  told_idleness_ = true;
  create(name, settings, [=, this] {
    world_.after(random_.between(random_.percent(30) ? Duration{} : shortest_story_span, longest_story_span),
                 add);
  });
}

void Stories::tell_merge() {
  const std::string into = new_name();
  const std::string from = new_name();
  const Keys ours = new_keys();
  const Keys theirs = new_keys();
  const auto merged = if_done<Description>([=, this] {
    world_.count("types: merged");
    for (const Keys& keys : {ours, theirs}) claim({into, keys, filter::Answer::yes, "a union lacks a key"});
  });
  std::vector<filter::KindId> types;
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    const bool is_named = filter::find_kind(kind->type(), kind->layout()) == kind;
    if (is_named && kind->can(filter::Capability::merge)) types.push_back(kind->id());
  }
  const filter::KindId type = types[random_.between(0, types.size() - 1)];
  Settings settings = settings_for(type);
  // So small that the union often needs another layer.
  const bool by_layers = settings.goal.kind().can(filter::Capability::redisbloom);
  if (by_layers) settings.goal = {.capacity = 6, .error_rate = 0.1, .partitions = 1, .kind_id = type};
  const Then merge = [=, this] {
    ask([=](Router& router) { router.merges().run(into, from, test::writer(router), merged, by_layers); });
  };
  create(from, settings, [=, this] {
    create(into, {.like = from}, [=, this] {
      write(test::write_keys<request::Add>, from, theirs,
            [=, this] { write(test::write_keys<request::Add>, into, ours, merge); });
    });
  });
}

Stories::Keys Stories::new_keys() {
  const auto batch = std::make_shared<Batch>();
  batch->keys.resize(random_.between(1, 8));
  for (std::string& key : batch->keys) key = fmt::format("told-{}", made_++);
  batch->views.assign(batch->keys.begin(), batch->keys.end());
  return batch;
}

Settings Stories::settings_for(filter::KindId type, std::uint64_t capacity) {
  const filter::FilterKind& kind = filter::kind_of(type);
  const filter::Goal goal{
      .capacity = capacity,
      .error_rate = limits::min_error_rate,
      .grow = kind.can(filter::Capability::grow),
      .partitions = kind.hashing().foreign ? 1 : random_.one_of<std::uint32_t>({1, 1, 3}),
      .kind_id = type,
      .window_seconds = kind.can(filter::Capability::rotate) ? std::uint32_t{story_span.count()} : 0};
  return {.goal = cluster_.perhaps_splitting(goal, 20)};
}

void Stories::create(const std::string& name, const Settings& settings, const Then& then) {
  ask([=, this](Router& router) {
    router.catalog().create(name, settings, test::writer(router), if_done<Creation>(then));
  });
}

void Stories::write(Write verb, const std::string& name, const Keys& keys, const Then& then, RetryId id) {
  ask([=, this](Router& router) {
    verb(router, name, keys->views, id, [this, keys, then](const KeyResult& result) {
      --in_flight_;
      if (!result.error) then();
    });
  });
}

void Stories::claim(Claim claim) {
  claims_.push_back(claim);
  check(claim, false);
}

// Once all is `settled`, it must succeed, and all that had a term must be gone.
void Stories::check(const Claim& claim, bool settled) {
  const auto done = [=, this](const Result<std::vector<filter::Answer>>& result) {
    --in_flight_;
    const bool missing = !result && result.error().code == ErrorCode::filter_not_found;
    if (!result && !missing) {
      if (settled) cluster_.on_failed_at_rest(result.error());
      return;
    }
    const auto all_are = [&](filter::Answer answer) {
      return !missing && std::ranges::count(*result, answer) == std::ssize(*result);
    };
    if (world_.now() < claim.until) {
      require(all_are(claim.answer), "{}: {} in {}", claim.broken, claim.keys->keys.front(), claim.name);
    } else if (settled) {
      require(missing || all_are(filter::Answer::no), "{} outlasts its time", claim.name);
    }
  };
  ask([=](Router& router) { test::check_keys(router, claim.name, claim.keys->views, done); });
}

void Stories::ask(std::function<void(Router&)> request) {
  ++in_flight_;
  cluster_.router(random_.below(2)).ask(std::move(request));
}

void Stories::verify() {
  // A review that could not reach a partition is made again a span later.
  if (told_idleness_) world_.run_for(2 * longest_story_span);
  if (claims_.empty()) return;
  // A late copy of an add renews its keys.
  world_.run_for(cluster_.network.time_to_drain() + longest_story_span * 5 / 4 + 1s);
  for (const Claim& claim : claims_) check(claim, true);
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

}  // namespace bloomery::sim
