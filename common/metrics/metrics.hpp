#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/time.hpp"

// The figures of this process, as Prometheus reads them. An instrument has one writer at a time, so writing
// takes no lock, locked instruction or allocation: each loop or thread makes its own, and those with the same
// family and labels are shown as one series. Making and destroying one takes a lock.
namespace bloomery::metrics {

enum class Kind : std::uint8_t {
  counter,    // summed, with those that are gone
  gauge,      // summed
  highest,    // a gauge that shows the largest of its instruments
  histogram,  // of seconds
};

// families.hpp has them all.
struct Family {
  std::string_view name;
  Kind kind;
  std::string_view help;
};

// Values come from a small set: a fixed one, the prefixes of the templates, or the names of a few filters.
using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

inline constexpr std::array<Duration, 16> bucket_ends{100us, 250us, 500us, 1ms,   2500us, 5ms,    10ms, 25ms,
                                                      50ms,  100ms, 250ms, 500ms, 1s,     2500ms, 5s,   10s};

// What the registry reads of an instrument. It has cache lines of its own.
struct alignas(64) Cell {
  std::atomic<double> value = 0;  // of a histogram, the sum
  std::array<std::atomic<std::uint64_t>, bucket_ends.size() + 1> buckets{};
  std::function<double()> probe;

  void add(double more) {
    value.store(value.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
  }
};

// Shown from its making to its end. It can be moved, not copied.
class Instrument {
 protected:
  Instrument(const Family& family, Labels labels, std::function<double()> probe = {});

  std::unique_ptr<Cell, std::function<void(Cell*)>> cell_;
};

class Counter : Instrument {
 public:
  explicit Counter(const Family& family, Labels labels = {}) : Instrument(family, labels) {}
  void add(std::uint64_t more = 1) { cell_->add(static_cast<double>(more)); }
};

class Gauge : Instrument {
 public:
  explicit Gauge(const Family& family, Labels labels = {}) : Instrument(family, labels) {}
  void add(double more) { cell_->add(more); }
  void set(auto value) { cell_->value.store(static_cast<double>(value), std::memory_order_relaxed); }
};

class Histogram : Instrument {
 public:
  explicit Histogram(const Family& family, Labels labels = {}) : Instrument(family, labels) {}
  void observe(Duration elapsed);
};

// A counter or gauge that is asked at each scrape: on any thread, and under the registry's lock.
class Probe : Instrument {
 public:
  Probe(const Family& family, std::function<double()> read, Labels labels = {})
      : Instrument(family, labels, std::move(read)) {}
};

inline constexpr std::string_view content_type = "text/plain; version=0.0.4; charset=utf-8";

// Every series, with the process's own memory, CPU time and version. From any thread. One with a label
// that `is_shown` turns down is left out.
using LabelTest = std::function<bool(std::string_view label, std::string_view value)>;
[[nodiscard]] std::string render(const LabelTest& is_shown = {});

}  // namespace bloomery::metrics
