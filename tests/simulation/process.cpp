#include "tests/simulation/process.hpp"

#include <algorithm>

namespace bloomery::sim {

Process::Process(World& world, std::string name) : world_(world), name_(std::move(name)) {}

Instant Process::now() const {
  const Instant before = reading();
  if (!stepping_ || trap_.readings == 0 || --trap_.readings > 0) return before;
  world_.count("fault: pause between two clock readings");
  world_.trace(name_, "pauses in mid-step for {} us", trap_.length.count());
  world_.run_for(trap_.length);
  return world_.random.percent(50) ? before : reading();
}

void Process::take(World::Action event) {
  if (!running_) return;
  if (stepping_ || world_.now() < paused_until_ || !backlog_.empty()) {
    return backlog_.push_back(std::move(event));
  }
  stepping_ = true;
  event();
  stepping_ = false;
  catch_up();
}

void Process::pause(Duration length) {
  paused_until_ = std::max(paused_until_, world_.now() + length);
  world_.after(length, [this] { catch_up(); });
}

void Process::resume() {
  trap_ = {};
  paused_until_ = {};
  catch_up();
}

void Process::catch_up() {
  while (!backlog_.empty() && !stepping_ && world_.now() >= paused_until_) {
    stepping_ = true;
    for (auto left = world_.random.between(1, 20); left > 0 && !backlog_.empty(); --left) {
      const World::Action event = std::move(backlog_.front());
      backlog_.pop_front();
      event();
    }
    stepping_ = false;
  }
}

void Process::begin_run() {
  // The machine may have been rebooted.
  origin_ = Instant{world_.random.between(1s, 1000h)} - world_.now() * rate_ / 1000;
  running_ = true;
}

void Process::end_run() {
  running_ = false;
  ++run_;
  backlog_.clear();
  paused_until_ = {};
  trap_ = {};
}

void Process::every(Duration period, World::Action event) {
  const Duration length = true_length(period);
  repeat(world_.random.between(length / 2, length), length,
         std::make_shared<const World::Action>(std::move(event)));
}

void Process::repeat(Duration delay, Duration period, std::shared_ptr<const World::Action> event) {
  post(delay, [this, period, event = std::move(event)] {
    repeat(period, period, event);
    (*event)();
  });
}

}  // namespace bloomery::sim
