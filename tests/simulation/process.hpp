#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "common/cluster/cluster_view.hpp"
#include "tests/simulation/world.hpp"

namespace bloomery::sim {

// A node or a router: it has its own clock, takes one event at a time, and can be paused or ended.
class Process : public Clock {
 public:
  Process(World& world, std::string name);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool running() const { return running_; }
  [[nodiscard]] std::uint32_t run() const { return run_; }  // rises whenever it ends
  [[nodiscard]] Instant now() const final;

  // Like now(), but it never pauses.
  [[nodiscard]] Instant reading() const { return origin_ + world_.now() * rate_ / 1000; }

  // How long its clock takes to move this far.
  [[nodiscard]] Duration true_length(Duration length) const { return length * 1000 / rate_ + 1us; }

  // Before it first runs. 1000 is true time.
  void set_clock_rate(std::int64_t permille) { rate_ = permille; }

  // Runs `event` in this process, as soon as it is not paused. Dropped unless it runs.
  void take(World::Action event);

  // Likewise after `delay`, but only in the present run of the process.
  template <class Event>
  void post(Duration delay, Event event) {
    world_.after(delay, [this, run = run_, event = std::move(event)]() mutable {
      if (run == run_) take(std::move(event));
    });
  }

  // By its own clock, for as long as this run lasts.
  void every(Duration period, World::Action event);

  void pause(Duration length);

  // Pauses inside one of its next readings of the clock, while the rest of the world goes on.
  void pause_at_reading(std::uint64_t readings, Duration length) { trap_ = {readings, length}; }
  [[nodiscard]] bool in_mid_step() const { return stepping_; }
  void resume();

  virtual void on_view(SharedView view) = 0;

 protected:
  void begin_run();
  void end_run();

  World& world_;

 private:
  struct Trap {
    std::uint64_t readings = 0;
    Duration length{};
  };

  void repeat(Duration delay, Duration period, std::shared_ptr<const World::Action> event);
  void catch_up();

  std::string name_;
  Instant origin_;
  std::int64_t rate_ = 1000;
  bool running_ = false;
  bool stepping_ = false;
  std::uint32_t run_ = 0;
  Duration paused_until_{};
  mutable Trap trap_;
  std::deque<World::Action> backlog_;
};

}  // namespace bloomery::sim
