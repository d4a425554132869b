#pragma once

#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// A client that fills a Bloom filter with one add, and then asks for keys that it lacks while it splits. Each
// must get the answer of a filter that never split, false positives included.
class Probes {
 public:
  explicit Probes(Simulation& cluster) : cluster_(cluster), world_(cluster.world) {}

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return !asking_; }

  // In a cluster that has healed.
  void verify();

 private:
  void act();
  void create(Router& router);
  void fill(Router& router);
  void probe(Router& router, bool at_rest);

  Simulation& cluster_;
  World& world_;
  Duration end_{};
  bool asking_ = false;
  bool filled_ = false;
  std::vector<filter::Answer> expected_;  // once the filter is created
};

}  // namespace bloomery::sim
