#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Rebuilds one filter again and again from a table, while clients add to it and read it through both routers
// (R25). A key enters the table when its add is acknowledged, so the filter must always have the whole table.
class Rebuilder {
 public:
  explicit Rebuilder(Simulation& cluster)
      : cluster_(cluster), world_(cluster.world), random_(world_.random) {}

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // In a cluster that has healed.
  void verify();

 private:
  enum class Stage : std::uint8_t { begin, find_stray, settle, load, commit, check_kept, abandon };
  using Views = std::shared_ptr<const std::vector<std::string_view>>;

  struct Key {
    std::string text;
    bool acknowledged = false;
    bool has_winner = false;
  };

  // What is known of the rebuild that is under way.
  struct Attempt {
    RetryId begin_id;
    RetryId commit_id;
    Settings settings;
    std::string keep_as;
    RebuildId id = 0;
    std::uint64_t first_mirrored_add = 0;
    std::size_t snapshot = 0;  // the rows that the table had when it was read
    std::size_t loaded = 0;
  };

  void act();
  void take_step();
  void end_step(Stage next);
  void plan();
  void begin();
  void find_stray();
  void load();
  void commit();
  void check_kept();
  void abandon();

  void add(const std::vector<std::size_t>& numbers, bool alone);
  void read(bool at_rest);

  std::size_t new_key();
  [[nodiscard]] Views rows(std::size_t first, std::size_t end) const;
  void ask(std::function<void(Router&)> request);

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  Stage stage_ = Stage::begin;
  bool stepping_ = false;
  Attempt attempt_;

  std::deque<Key> keys_;
  std::vector<std::size_t> table_;
  std::size_t first_rows_ = 0;  // which no client has added
  std::uint64_t adds_made_ = 0;
  std::set<std::uint64_t> open_adds_;
  bool commit_sent_ = false;
  bool built_ = false;
};

}  // namespace bloomery::sim
