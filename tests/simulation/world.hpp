#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <map>
#include <random>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/time.hpp"

namespace bloomery::sim {

// The product broke a promise.
struct Violation : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Violation{fmt::format(format, std::forward<Args>(args)...)};
}

// Avoids the standard distributions, which differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  std::uint64_t between(std::uint64_t least, std::uint64_t most) { return least + below(most - least + 1); }
  bool percent(std::uint64_t chance) { return chance > 0 && below(100) < chance; }

  Duration between(Duration least, Duration most) {
    return least + Duration{below(static_cast<std::uint64_t>((most - least).count()) + 1)};
  }

  template <class T>
  T one_of(std::initializer_list<T> items) {
    return std::data(items)[below(items.size())];
  }

  template <class T>
  const T& one_of(const std::vector<T>& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

// How often each path was reached. The names are literals.
using Tally = std::map<std::string_view, std::uint64_t>;

// True time, what is due to happen in it, and the only source of chance.
class World {
 public:
  using Action = std::function<void()>;

  World(std::uint64_t seed, bool tracing) : random(seed), tracing_(tracing) {}

  Random random;
  Tally tally;

  [[nodiscard]] Duration now() const { return now_; }
  void after(Duration delay, Action action);
  void run_for(Duration span);

  // False if `done` still does not hold after `limit`. It is asked once in every `step`.
  [[nodiscard]] bool run_until(const std::function<bool()>& done, Duration limit, Duration step = 1ms);

  void count(std::string_view path) { ++tally[path]; }

  // Of the time of every event, and all that was mixed in. Two runs of one seed give the same.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }
  void mix(std::uint64_t value) { fingerprint_ = (fingerprint_ ^ value) * 0x100000001b3U; }

  [[nodiscard]] bool tracing() const { return tracing_; }

  template <class... Args>
  void trace(std::string_view who, fmt::format_string<Args...> format, Args&&... args) const {
    if (tracing_) print(who, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  struct Due {
    Duration at;
    std::uint32_t order = 0;
    std::uint32_t slot = 0;
  };

  void print(std::string_view who, std::string_view text) const;

  bool tracing_;
  Duration now_{};
  std::uint32_t scheduled_ = 0;
  std::uint64_t fingerprint_ = 0;
  std::vector<Due> schedule_;  // a heap, soonest first
  std::vector<Action> actions_;
  std::vector<std::uint32_t> free_slots_;
};

}  // namespace bloomery::sim
