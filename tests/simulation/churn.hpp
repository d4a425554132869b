#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"
#include "tests/simulation/table_model.hpp"

namespace bloomery::sim {

// Clients that fill and empty a set or a counting filter again and again, with stray and repeated removes,
// and hold every answer to a TableModel. Now and then they export it, import a copy, merge it into that, and
// go on with both.
class Churn {
 public:
  // A `large` table divides into several pages at each high tide, and they join at each low one.
  Churn(Simulation& cluster, bool large);

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // In a cluster that has healed.
  void verify();

 private:
  using Keys = TableModel::Keys;
  using Views = std::shared_ptr<const std::vector<std::string_view>>;
  using SharedRead = std::shared_ptr<const TableModel::Read>;

  struct Table {
    TableModel model;
    FilterId id = 0;
    bool rising = true;
    bool takes_writes = true;
  };

  struct Writing {
    Table& table;
    TableModel::Write write;
    Views views;
    RetryId id;
    bool ended = false;
  };

  // A copy on its way. Nobody else uses it until it is among `tables_`.
  struct Copying {
    Table& source;
    Table copy;
    TableModel::Read read;  // of the source, by the export and then by the merge
    std::string file;
    RetryId merge_id;
    std::int64_t merges = 0;
    bool merged = false;
  };
  using SharedCopying = std::shared_ptr<Copying>;

  void act();
  void meet_split(const SplitStep& step);
  void create();
  [[nodiscard]] Table new_table();

  void move_tide(Table& table);
  void write_a_few(Table& table);
  void write(Table& table, bool removes, Keys keys);
  void send(const std::shared_ptr<Writing>& writing);

  void check(const Table& table, const SharedRead& read, bool at_rest);
  void count(const Table& table, const SharedRead& read, bool at_rest);
  void describe(const Table& table, const SharedRead& all, bool at_rest);

  void copy(Table& source);
  void save(const SharedCopying& copying, const std::shared_ptr<Export>& source);
  void load(const SharedCopying& copying, Router& router);
  void merge(const SharedCopying& copying);
  void end_copy(const SharedCopying& copying, bool made);

  [[nodiscard]] Keys some_keys(std::uint64_t most);
  [[nodiscard]] Views views_of(const Keys& keys) const;
  [[nodiscard]] bool active() const { return world_.now() < end_; }
  [[nodiscard]] bool counts() const;
  void ask(std::function<void(Router&)> request);
  void wait_until_idle();
  void on_answer(const Table& table, std::string_view request, const Error* error, bool at_rest = false);

  Simulation& cluster_;
  World& world_;
  Random& random_;
  bool large_;
  TableModel::Key key_count_;
  Settings settings_;
  std::vector<std::string> texts_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  std::uint32_t names_ = 0;
  std::uint32_t copies_left_ = 2;
  bool making_ = false;  // a table, by a create or as a copy
  std::deque<Table> tables_;
  std::vector<std::shared_ptr<Writing>> unfinished_;  // to be retried once the cluster has healed
};

}  // namespace bloomery::sim
