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

// Builds one edition of a filter after another, and puts each under the same name: by a replace, or by an
// export and an import. Meanwhile clients add to the edition, and read the name through both routers. Each
// edition holds a key of its own, so a reader can tell which one answered.
class Swapper {
 public:
  explicit Swapper(Simulation& cluster) : cluster_(cluster), world_(cluster.world), random_(world_.random) {}

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // In a cluster that has healed.
  void verify();

 private:
  enum class Stage : std::uint8_t { create, mark, fill, replace, save, load, drop };

  struct Edition {
    std::string name;
    std::vector<std::string> keys;  // acknowledged under its own name; the first is its mark
    std::size_t saved_keys = 0;     // of those, before its export began
    bool by_import = false;
    bool offered = false;  // a replace or a whole import has been sent
    bool gone = false;     // from its own name
  };
  enum class Mishap : std::uint8_t { none, abandoned, cut, corrupt };
  struct Upload {
    std::shared_ptr<Import> import;
    std::string bytes;
    Mishap mishap = Mishap::none;
    std::size_t sent = 0;
  };

  void act();
  void take_step();
  void create();
  void add(std::size_t number, std::function<void(bool)> then);
  void replace();
  void save(const std::shared_ptr<Export>& source);
  void load(const std::shared_ptr<Upload>& upload);
  void drop();
  void read(bool must_succeed);
  void end_step(Stage next);

  template <class Request>
  void ask(Request request) {
    ++in_flight_;
    cluster_.router(random_.below(2)).ask(std::move(request));
  }

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  std::uint64_t keys_made_ = 0;
  Stage stage_ = Stage::create;
  bool stepping_ = false;
  std::deque<Edition> editions_;
  std::optional<std::size_t> newest_;  // that is known to have had the name
  RetryId replace_id_;
  std::string file_;
};

}  // namespace bloomery::sim
