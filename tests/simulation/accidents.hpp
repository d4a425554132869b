#pragma once

#include <functional>
#include <utility>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Harm to so many copies that shards may have to stop, until an operator brings a good one back. Clients may
// get errors meanwhile, but never a wrong answer, and afterwards every key must be there.
class Accidents {
 public:
  struct Clients {
    std::function<void(Duration)> run_for;  // starts them, and returns at once
    std::function<void()> ask_for_every_key;
    std::function<void()> settle;  // ends all faults, waits for health, and verifies every answer
  };

  Accidents(Simulation& cluster, Clients clients)
      : cluster_(cluster), world_(cluster.world), random_(world_.random), clients_(std::move(clients)) {}

  // One accident from beginning to end, in a cluster that has healed and hides no damage.
  void play();

 private:
  void restore_older_copies();
  void lose_leader_in_power_cut();
  void lose_every_log();
  void damage_sole_journal();
  void damage_sole_database();

  [[nodiscard]] Drive::Image copy_of(NodeProcess& node);
  [[nodiscard]] NodeProcess& some_leader();
  void work_for(Duration least, Duration most);

  // Long enough for a node to give up on its peers, and to do whatever it would with data that it distrusts.
  void endure();

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Clients clients_;
};

}  // namespace bloomery::sim
