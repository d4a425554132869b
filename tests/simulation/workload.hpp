#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "tests/simulation/ledger.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Clients that create, fill, check, describe and drop a few filters through both routers.
class Workload {
 public:
  explicit Workload(Simulation& cluster);

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // Whatever the state of the cluster.
  void ask_for_every_key(bool must_succeed = false);

  // In a cluster that has healed: checks every key of every filter, and their winners.
  void verify();

 private:
  struct Name {
    Settings settings;
    Ledger* ledger = nullptr;
    bool reusable = true;  // no drop that would take any filter of this name is on its way
  };
  using SharedBatch = std::shared_ptr<Ledger::Batch>;

  void act();
  void meet_split(const SplitStep& step);
  void open(Name& name, std::string text);
  void create(Name& name, Ledger& ledger, RetryId id);
  void drop(Name& name, Ledger& ledger, RetryId id, bool by_id);
  void add(Ledger& ledger);
  void send_add(Ledger& ledger, const SharedBatch& batch, RetryId id);
  void check(Ledger& ledger, std::vector<std::size_t> keys, bool must_succeed);
  void list(Ledger& ledger);
  void describe(Ledger& ledger);
  void ask_last_parent(const Ledger& ledger, const std::string& key);
  void ask_deposed_leaders(Ledger& ledger, const std::string& key);

  [[nodiscard]] Settings some_settings();
  [[nodiscard]] RetryId maybe_id();
  [[nodiscard]] bool active() const { return world_.now() < end_; }
  void again_soon(World::Action action);
  void on_answer(const Ledger& ledger, std::string_view request, const Error* error);

  template <class Request>
  void ask(Request request) {
    ++in_flight_;
    cluster_.router(random_.below(2)).ask(std::move(request));
  }

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Duration longest_gap_;
  std::uint64_t drop_percent_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  std::deque<Name> names_;
  std::deque<Ledger> ledgers_;
};

}  // namespace bloomery::sim
