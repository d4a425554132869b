#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Does harm at random, but none that the promise does not cover. Each run draws on its own few kinds, which
// then meet each other more often.
class Faults {
 public:
  explicit Faults(Simulation& cluster);
  ~Faults() { cluster_.etcd.on_swapped = nullptr; }

  // Call it for a cluster that has healed: it may lose one node's data.
  void run_for(Duration span);

  // Whether a drive may hold damage that its node has not met yet.
  [[nodiscard]] bool may_hide_damage() const { return corrupted_; }

 private:
  struct Kind {
    std::string_view name;
    void (Faults::*strike)(NodeProcess& victim);
    bool loses_data = false;
  };

  void keep_striking();
  void ambush(const ShardRecord& before, const ShardRecord& after);
  void ambush_split(const SplitStep& step);
  void strike_soon(NodeId victim);
  void strike(NodeProcess& victim);
  [[nodiscard]] NodeProcess& choose_victim();
  [[nodiscard]] Duration some_time();
  [[nodiscard]] bool can_spare_a_node() const;
  [[nodiscard]] bool can_lose_data() const;

  // Unless the faults have ended by then.
  void later(Duration delay, World::Action action);

  void storm(NodeProcess& victim);
  void isolate(NodeProcess& victim);
  void cut_links(NodeProcess& victim);
  void split(NodeProcess& victim);
  void pause(NodeProcess& victim);
  void pause_in_mid_step(NodeProcess& victim);
  void crash(NodeProcess& victim);
  void cut_power(NodeProcess& victim);
  void stop(NodeProcess& victim);
  void stall_disk(NodeProcess& victim);
  void slow_disk(NodeProcess& victim);
  void fill_disk(NodeProcess& victim);
  void squeeze_memory(NodeProcess& victim);
  void upset_etcd(NodeProcess& victim);
  void freeze_etcd(NodeProcess& victim);
  void join(NodeProcess& victim);
  void drain(NodeProcess& victim);
  void remove(NodeProcess& victim);
  void replace(NodeProcess& victim);
  void lose_log_tail(NodeProcess& victim);
  void roll_back(NodeProcess& victim);
  void corrupt_page(NodeProcess& victim);
  void corrupt_log(NodeProcess& victim);
  void corrupt_journal(NodeProcess& victim);
  void lose_journal_writes(NodeProcess& victim);

  // Within `longest`, what lies under `prefix` on the victim's drive goes back to what it is now.
  void go_back(NodeProcess& victim, std::string_view prefix, Duration longest);

  Simulation& cluster_;
  World& world_;
  Random& random_;
  std::vector<Kind> kinds_;
  Duration longest_gap_;
  std::uint64_t ambush_percent_;
  Duration end_{};
  bool data_lost_ = false;
  bool corrupted_ = false;  // which may stay hidden through a healing
};

}  // namespace bloomery::sim
