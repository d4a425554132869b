#include "tests/simulation/platform.hpp"

#include <string_view>
#include <utility>

namespace bloomery::sim {

void Loop::post(std::function<void()> task) {
  tasks_.push_back(std::move(task));
  if (tasks_.size() > 1) return;
  Random& random = world_.random;
  process_.post(random.percent(10) ? random.between(1us, 500us) : 1us, [this] { turn(); });
}

void Loop::turn() {
  for (const std::function<void()>& task : std::exchange(tasks_, {})) run(task);
}

void Loop::every(Duration period, std::function<void()> task) {
  process_.every(period, [this, task = std::move(task)] { run(task); });
}

std::unique_ptr<node::Links> Loop::make_links(node::Links::OnFrame on_frame,
                                              node::Links::OnClosed on_closed) {
  return network_.make_links(
      process_,
      [this, on_frame = std::move(on_frame)](NodeId node, std::string_view frame) {
        run([&] { on_frame(node, frame); });
      },
      [this, on_closed = std::move(on_closed)](NodeId node) { run([&] { on_closed(node); }); });
}

class DiskThreads::Runner final : public node::Thread, public std::enable_shared_from_this<Runner> {
 public:
  Runner(DiskThreads& owner, std::string_view name, Step step)
      : owner_(owner), for_pages_(name == "pages"), for_log_(name == "log"), step_(std::move(step)) {}

  void wake() override {
    if (step_ && !busy_ && !std::exchange(woken_, true)) step_after(owner_.world_.random.between(5us, 50us));
  }

  void join() override {
    while (step_) step();
  }

  [[nodiscard]] bool can_hurry() const { return step_ && busy_ && !owner_.drive_.stalled(for_pages_); }

  void step() {
    woken_ = false;
    Drive& drive = owner_.drive_;
    const Instant now = owner_.process_.reading();
    if (for_log_ && busy_) drive.unseen_time = now - stepped_at_;
    stepped_at_ = now;
    const std::optional<Duration> rest = step_();
    drive.unseen_time = {};
    busy_ = rest == 0s;
    if (!rest) {
      step_ = nullptr;
    } else if (busy_) {
      step_after(drive.sync_delay + owner_.world_.random.between(100us, drive.longest_job));
    } else if (!woken_) {
      step_after(owner_.process_.true_length(*rest));
    }
  }

 private:
  void step_after(Duration delay) {
    owner_.world_.after(delay, [self = shared_from_this(), appointment = ++appointment_] {
      if (!self->step_ || appointment != self->appointment_) return;
      if (self->owner_.drive_.stalled(self->for_pages_)) return self->step_after(20ms);
      self->step();
    });
  }

  DiskThreads& owner_;
  bool for_pages_;
  bool for_log_;
  Instant stepped_at_;
  Step step_;  // empty once it has ended
  bool busy_ = false;
  bool woken_ = false;
  std::uint64_t appointment_ = 0;
};

std::unique_ptr<node::Thread> DiskThreads::start(const char* name, node::Thread::Step step) {
  struct Handle final : node::Thread {
    explicit Handle(Thread& given) : runner(given) {}
    void wake() override { runner.wake(); }
    void join() override { runner.join(); }
    Thread& runner;
  };
  Runner& runner = *runners_.emplace_back(std::make_shared<Runner>(*this, name, std::move(step)));
  runner.wake();
  return std::make_unique<Handle>(runner);
}

void DiskThreads::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  for (std::size_t index = 0; index < count; ++index) task(index);
}

void DiskThreads::hurry_one() {
  std::vector<Runner*> busy;
  for (const auto& runner : runners_) {
    if (runner->can_hurry()) busy.push_back(runner.get());
  }
  if (!busy.empty()) world_.random.one_of(busy)->step();
}

}  // namespace bloomery::sim
