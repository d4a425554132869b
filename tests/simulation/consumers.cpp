#include "tests/simulation/consumers.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace bloomery::sim {
namespace {

constexpr const char* events_name = "events";
constexpr std::size_t open_events = 12;
constexpr std::size_t most_consumers = 12;

// By the fastest clock that a node can have.
Duration least_true_length(Duration lease) { return lease * 10 / 11 - 1ms; }

}  // namespace

Consumers::Consumers(Simulation& cluster) : cluster_(cluster), world_(cluster.world), random_(world_.random) {
  while (open_.size() < open_events) open_.push_back(new_event());
  cluster.watch_splits([this](const SplitStep& step) { meet_split(step); });
}

Consumers::Event* Consumers::new_event() {
  return &events_.emplace_back(Event{.key = fmt::format("event-{}", events_.size())});
}

Consumers::SharedBatch Consumers::batch_of(std::vector<Event*> events, Duration lease) {
  Batch batch{{random_.next() | 1U, lease}, std::move(events)};
  for (const Event* event : batch.events) batch.keys.emplace_back(event->key);
  return std::make_shared<const Batch>(std::move(batch));
}

void Consumers::ask(std::function<void(Router&)> request) {
  ++in_flight_;
  cluster_.router(random_.below(2)).ask(std::move(request));
}

void Consumers::later(World::Action action) {
  world_.after(random_.between(0ms, random_.percent(50) ? 3ms : 600ms), [this, action = std::move(action)] {
    if (active()) action();
  });
}

void Consumers::run_for(Duration span) {
  end_ = world_.now() + span;
  unverified_ = true;
  act();
}

void Consumers::act() {
  if (!active()) return;
  world_.after(random_.between(0ms, random_.percent(30) ? 2ms : 300ms), [this] { act(); });
  if (filter_ != 0) return consume();
  if (idle() && cluster_.view().version != oldest_version) create();
}

// A split is over in milliseconds, and would seldom meet a claim by chance.
void Consumers::meet_split(const SplitStep& step) {
  if (step.filter != filter_ || !random_.percent(25)) return;
  world_.after(random_.between(0ms, 2ms), [this] {
    if (active()) consume();
  });
}

void Consumers::create() {
  if (!settings_) {
    // At this rate no run meets a false positive.
    const filter::Goal goal{
        .capacity = 200,
        .error_rate = limits::min_error_rate,
        .partitions = random_.one_of<std::uint32_t>({1, 1, 3}),
        .kind_id = random_.percent(50) ? filter::KindId::set : cluster_.some_growing_kind()};
    settings_ = Settings{.goal = cluster_.perhaps_splitting(goal, 90)};
  }
  ask([this, settings = *settings_](Router& router) {
    router.catalog().create(events_name, settings, test::writer(router),
                            [this](const Result<Creation>& made) {
                              --in_flight_;
                              if (made) filter_ = made->description.descriptor.id;
                            });
  });
}

void Consumers::consume() {
  if (in_flight_ >= most_consumers) return;
  std::vector<Event*> events(random_.between(1, 6));
  for (Event*& event : events) {
    Event*& open = open_[random_.below(open_.size())];
    event = open;
    if (open->added_at) open = new_event();
  }
  work(batch_of(std::move(events), random_.one_of<Duration>({200ms, 1s, 4s, 4s})));
}

void Consumers::work(const SharedBatch& batch) {
  claim(batch, [this, batch](const response::Claims& claims) {
    const std::uint64_t fate = random_.below(100);
    if (fate < 25) return later([this, batch, answers = claims.answers] { add(batch, answers); });
    if (fate < 40) return later([this, batch] { work(batch); });
    if (fate < 55) return later([this, batch] { release(batch, {}, [](bool /*done*/) {}); });
    if (fate < 70) return later([this, batch] { release_and_claim_again(batch); });
    if (fate < 80) later([this, batch] { check(batch); });
  });
}

// A repeat of the release must not end the new claims.
void Consumers::release_and_claim_again(const SharedBatch& batch) {
  const RequestId id{random_.next(), 0};
  const auto repeat = [this, batch, id](const response::Claims& /*claims*/) {
    if (!active()) return;
    world_.count("claims: repeated a release");
    ask([this, batch, id](Router& router) {
      router.keys().run(
          key_operation<request::Release>, events_name, batch->keys, test::writer(router, id),
          [this, batch](const KeyResult& /*result*/) { --in_flight_; }, batch->lease);
    });
  };
  release(batch, id, [this, batch, repeat](bool done) {
    if (done && active()) claim(batch, repeat);
  });
}

void Consumers::claim(const SharedBatch& batch, Claimed then) {
  const auto done = [this, batch, then = std::move(then),
                     sent_at = world_.now()](const response::Claims& claims) {
    --in_flight_;
    std::set<const Event*> granted;
    for (std::size_t at = 0; at < claims.answers.size(); ++at) {
      Event& event = *batch->events[at];
      require(claims.answers[at] != ClaimAnswer::granted || granted.insert(&event).second,
              "{} was granted twice in one batch", event.key);
      judge(event, batch->lease, sent_at, claims.answers[at]);
    }
    then(claims);
  };
  ask([batch, done](Router& router) {
    router.keys().run<response::Claims>(key_operation<request::Claim>, events_name, batch->keys,
                                        test::writer(router), done, batch->lease);
  });
}

void Consumers::judge(Event& event, const Lease& lease, Duration sent_at, ClaimAnswer answer) {
  if (answer == ClaimAnswer::unsettled) return;
  world_.trace("client", "{} for the lease {:x}: {}", event.key, lease.id,
               claim_words.at(static_cast<std::size_t>(answer)));
  if (answer == ClaimAnswer::seen)
    return require(event.maybe_added, "{} is seen, but nobody added it", event.key);
  require(event.added_at.value_or(Duration::max()) >= sent_at, "{} was added, but is not seen", event.key);
  if (answer == ClaimAnswer::held) return world_.count("claims: held");

  const Grant grant{lease.id, world_.now(), sent_at + least_true_length(lease.length)};
  for (const Grant& other : event.grants) {
    require(
        other.lease == grant.lease || grant.told_at >= other.sure_until || other.told_at >= grant.sure_until,
        "{} was granted while another lease held it", event.key);
  }
  world_.count(event.grants.empty() ? "claims: granted" : "claims: granted again");
  event.grants.push_back(grant);
}

// With the keys that others hold too, which must stay theirs.
void Consumers::release(const SharedBatch& batch, RetryId id, std::function<void(bool)> then) {
  for (Event* event : batch->events) {
    for (Grant& grant : event->grants) {
      if (grant.lease == batch->lease.id) grant.sure_until = std::min(grant.sure_until, world_.now());
    }
  }
  const auto done = [this, batch, then = std::move(then)](const KeyResult& result) {
    --in_flight_;
    then(!result.error);
  };
  ask([batch, id, done](Router& router) {
    router.keys().run(key_operation<request::Release>, events_name, batch->keys, test::writer(router, id),
                      done, batch->lease);
  });
}

// Other keys come with them, so that the filter splits.
void Consumers::add(const SharedBatch& batch, const std::vector<ClaimAnswer>& claims) {
  std::vector<Event*> events(random_.one_of<std::size_t>({1, 10, 60}));
  std::ranges::generate(events, [this] { return new_event(); });
  for (std::size_t at = 0; at < claims.size(); ++at) {
    if (claims[at] == ClaimAnswer::granted) events.push_back(batch->events[at]);
  }
  for (Event* event : events) event->maybe_added = true;
  const SharedBatch added = batch_of(std::move(events), {});
  const auto done = [this, added](const KeyResult& result) {
    --in_flight_;
    for (std::size_t at = 0; at < result.answers.size(); ++at) {
      std::optional<Duration>& added_at = added->events[at]->added_at;
      if (!added_at && result.answers[at] != filter::Answer::unsettled) added_at = world_.now();
    }
  };
  ask([added, done](Router& router) {
    test::write_keys<request::Add>(router, events_name, added->keys, {}, done);
  });
}

void Consumers::check(const SharedBatch& batch) {
  const auto done = [this, batch](const Result<std::vector<filter::Answer>>& answers) {
    --in_flight_;
    for (std::size_t at = 0; answers && at < answers->size(); ++at) {
      const Event& event = *batch->events[at];
      require((*answers)[at] == filter::Answer::no || event.maybe_added, "a claim made {} present",
              event.key);
    }
  };
  ask([batch, done](Router& router) { test::check_keys(router, events_name, batch->keys, done); });
}

void Consumers::wait_until_idle() {
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

// Or seen.
bool Consumers::all_granted(const SharedBatch& batch) {
  bool granted = false;
  claim(batch, [&granted](const response::Claims& claims) {
    granted = !claims.error && std::ranges::count(claims.answers, ClaimAnswer::held) == 0;
  });
  wait_until_idle();
  return granted;
}

void Consumers::verify() {
  if (filter_ == 0 || !std::exchange(unverified_, false)) return;
  cluster_.heal();
  const SharedBatch all = batch_of(open_, 2s);
  for (const Duration limit = world_.now() + 60s; !all_granted(all); world_.run_for(500ms))
    require(world_.now() < limit, "a claim never lapses");

  // So soon, no call has been sent twice, and no lease has ended.
  const Duration soon = world_.now() + 1s;
  const std::vector<Event*> fresh{new_event(), new_event()};
  const SharedBatch first = batch_of(fresh, 2s);
  bool released = false;
  if (all_granted(first)) release(first, {}, [&released](bool done) { released = done; });
  wait_until_idle();
  if (!released) return;
  claim(batch_of(fresh, 2s), [this, soon](const response::Claims& claims) {
    if (claims.error || world_.now() > soon) return;
    require(claims.answers == std::vector(2, ClaimAnswer::granted), "a released key is not granted again");
    world_.count("claims: granted after a release");
  });
  wait_until_idle();
}

}  // namespace bloomery::sim
