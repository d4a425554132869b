#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Short lives of filters of the other types, and of those that expire or are merged. Each story has filters
// of its own, and ends at the first write whose outcome is unknown.
class Stories {
 public:
  explicit Stories(Simulation& cluster) : cluster_(cluster), world_(cluster.world), random_(world_.random) {}

  void run_for(Duration span);
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }

  // In a cluster that has healed.
  void verify();

 private:
  using Then = std::function<void()>;
  using Write = decltype(&test::write_keys<request::Add>);

  struct Batch {
    std::vector<std::string> keys;
    std::vector<std::string_view> views;
  };
  using Keys = std::shared_ptr<const Batch>;

  // What every check of some keys must say.
  struct Claim {
    std::string name;
    Keys keys;
    filter::Answer answer = filter::Answer::yes;
    std::string_view broken;               // what another answer means
    Duration until = Simulation::forever;  // in true time; they must be gone some time after
  };

  void act();
  void tell_counting();
  void tell_rolling();
  void tell_expiry();
  void tell_idleness();
  void tell_merge();

  [[nodiscard]] std::string new_name() { return fmt::format("story{}", made_++); }
  [[nodiscard]] Keys new_keys();
  [[nodiscard]] Settings settings_for(filter::KindId type, std::uint64_t capacity = 40);

  // Each goes on only if it succeeds.
  void create(const std::string& name, const Settings& settings, const Then& then);
  void write(Write verb, const std::string& name, const Keys& keys, const Then& then, RetryId id = {});

  template <class T>
  [[nodiscard]] Done<T> if_done(Then then) {
    return [this, then = std::move(then)](const Result<T>& result) {
      --in_flight_;
      if (result) then();
    };
  }

  void claim(Claim claim);
  void check(const Claim& claim, bool settled);
  void ask(std::function<void(Router&)> request);

  Simulation& cluster_;
  World& world_;
  Random& random_;
  Duration end_{};
  std::size_t in_flight_ = 0;
  std::uint64_t made_ = 0;
  bool told_idleness_ = false;
  std::vector<Claim> claims_;
};

}  // namespace bloomery::sim
