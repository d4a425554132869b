#include "tests/simulation/traffic.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bloomery::sim {
namespace {

constexpr Duration gap = 25ms;
constexpr std::size_t batch_keys = 4;

}  // namespace

Traffic::Traffic(Simulation& cluster) : cluster_(cluster), world_(cluster.world) {
  cluster.heal();
  ++in_flight_;
  cluster.router(0).ask([this](Router& router) {
    const Settings settings{.goal = {.capacity = 2000,
                                     .error_rate = limits::min_error_rate,
                                     .partitions = cluster_.view().shards}};
    router.catalog().create(
        ledger_.name(), settings, test::writer(router), [this](const Result<Creation>& result) {
          if (!result) throw Violation{"a cluster at rest failed a create: " + result.error().message};
          ledger_.descriptor = result->description.descriptor;
          ledger_.stage = Ledger::Stage::live;
          --in_flight_;
        });
  });
  wait_until_idle();
  act();
}

void Traffic::act() {
  if (stopped_) return;
  world_.after(gap, [this] { act(); });
  std::vector<std::size_t> keys(batch_keys);
  for (std::size_t& key : keys) key = ledger_.new_key();
  add(0, keys);
  add(1, keys);
  for (std::size_t& key : keys) key = world_.random.below(ledger_.keys());
  check(world_.random.below(2), std::move(keys));
}

void Traffic::add(std::size_t router, const std::vector<std::size_t>& keys) {
  Ledger::Batch& batch = batches_.emplace_back();
  ledger_.begin(batch, keys);
  ledger_.begin_add(batch);
  const auto done = [this, &batch, began = world_.now()](const KeyResult& result) {
    on_answer(longest_add, began, result.error ? &*result.error : nullptr);
    ledger_.on_added(batch, result);
  };
  ++in_flight_;
  cluster_.router(router).ask([this, &batch, done](Router& service) {
    test::write_keys<request::Add>(service, ledger_.name(), batch.views, {}, done);
  });
}

void Traffic::check(std::size_t router, std::vector<std::size_t> keys) {
  Ledger::Batch& batch = batches_.emplace_back();
  ledger_.begin(batch, std::move(keys));
  const auto done = [this, &batch, began = world_.now()](const Result<std::vector<filter::Answer>>& result) {
    on_answer(longest_check, began, result ? nullptr : &result.error());
    ledger_.on_checked(batch, result);
  };
  ++in_flight_;
  cluster_.router(router).ask([this, &batch, done](Router& service) {
    test::check_keys(service, ledger_.name(), batch.views, done);
  });
}

void Traffic::on_answer(Duration& longest, Duration began, const Error* error) {
  --in_flight_;
  longest = std::max(longest, world_.now() - began);
  if (error != nullptr) return errors.push_back(*error);
  ++served;
}

void Traffic::wait_until_idle() {
  require(world_.run_until([this] { return in_flight_ == 0; }, 60s), "a request was never answered");
}

void Traffic::finish() {
  stopped_ = true;
  wait_until_idle();
  std::vector<std::size_t> keys(ledger_.keys());
  std::iota(keys.begin(), keys.end(), 0);
  const std::uint64_t served_before = served;
  check(0, std::move(keys));
  wait_until_idle();
  require(served > served_before, "the last check, of all keys, failed");
  ledger_.check_winners();
}

}  // namespace bloomery::sim
