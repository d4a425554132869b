#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "tests/simulation/ledger.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// A constant load on one filter that spans all shards: clients race to add the same new keys through both
// routers, and check earlier ones. It measures what they see.
class Traffic {
 public:
  // Waits until the cluster is at rest, creates the filter, and starts.
  explicit Traffic(Simulation& cluster);

  Duration longest_add{};
  Duration longest_check{};
  std::uint64_t served = 0;
  std::vector<Error> errors;

  [[nodiscard]] Duration longest_pause() const { return std::max(longest_add, longest_check); }
  [[nodiscard]] const Descriptor& filter() const { return *ledger_.descriptor; }

  // Stops, and waits for the last answers. Then checks every key and its winner, or throws a Violation.
  void finish();

 private:
  void act();
  void add(std::size_t router, const std::vector<std::size_t>& keys);
  void check(std::size_t router, std::vector<std::size_t> keys);
  void on_answer(Duration& longest, Duration began, const Error* error);
  void wait_until_idle();

  Simulation& cluster_;
  World& world_;
  Ledger ledger_{"orders", 0};
  std::deque<Ledger::Batch> batches_;
  std::size_t in_flight_ = 0;
  bool stopped_ = false;
};

}  // namespace bloomery::sim
