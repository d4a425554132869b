#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Clients that race to claim a few events, and then add them, renew or release their claims, or die. No two
// may hold an event at once, and none may be told that it was seen before somebody has added it (R26).
class Consumers {
 public:
  explicit Consumers(Simulation& cluster);

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // Once the faults have ended: every event that was not added is granted again, and at once after a release.
  void verify();

 private:
  // In true time.
  struct Grant {
    LeaseId lease = 0;
    Duration told_at{};
    Duration sure_until{};
  };

  struct Event {
    std::string key;
    std::vector<Grant> grants;
    bool maybe_added = false;
    std::optional<Duration> added_at;  // when that was first acknowledged
  };

  struct Batch {
    Lease lease;
    std::vector<Event*> events;
    std::vector<std::string_view> keys;
  };
  using SharedBatch = std::shared_ptr<const Batch>;
  using Claimed = std::function<void(const response::Claims&)>;

  void act();
  void meet_split(const SplitStep& step);
  void create();
  void consume();
  void work(const SharedBatch& batch);
  void release_and_claim_again(const SharedBatch& batch);

  void claim(const SharedBatch& batch, Claimed then);
  void judge(Event& event, const Lease& lease, Duration sent_at, ClaimAnswer answer);
  void release(const SharedBatch& batch, RetryId id, std::function<void(bool)> then);
  void add(const SharedBatch& batch, const std::vector<ClaimAnswer>& claims);
  void check(const SharedBatch& batch);

  [[nodiscard]] Event* new_event();
  [[nodiscard]] SharedBatch batch_of(std::vector<Event*> events, Duration lease);
  [[nodiscard]] bool all_granted(const SharedBatch& batch);
  [[nodiscard]] bool active() const { return world_.now() < end_; }
  void later(World::Action action);
  void ask(std::function<void(Router&)> request);
  void wait_until_idle();

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  std::optional<Settings> settings_;
  FilterId filter_ = 0;
  bool unverified_ = false;
  std::deque<Event> events_;
  std::vector<Event*> open_;  // those that consumers ask for
};

}  // namespace bloomery::sim
