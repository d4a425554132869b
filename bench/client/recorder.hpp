#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/client/histogram.hpp"
#include "bench/client/protocol.hpp"

// Times in this file count from the start of the load.
namespace bloomery::bench {

struct Totals {
  std::uint64_t requests = 0;  // those that succeeded
  std::uint64_t keys = 0;
  Histogram latency;
};

// The requests that ended in one stretch of time.
struct Sample {
  Duration start{};
  Duration length{};
  std::uint64_t added_keys = 0;
  std::uint64_t removed_keys = 0;
  std::uint64_t checked_keys = 0;
  std::uint64_t errors = 0;
  Duration p50{};
  Duration p99{};
  Duration max{};
};

struct Pause {
  Duration start{};
  Duration length{};
};

struct Measurements {
  Duration elapsed{};
  Totals adds;
  Totals removes;
  Totals checks;
  Totals all;
  std::uint64_t errors = 0;
  std::map<std::string, std::uint64_t> errors_by_cause;  // the first few causes
  Pause longest_pause;  // of one connection, from sending a request until that or a later one succeeded
  std::vector<Sample> timeline;
};

struct Timing {
  Duration due{};
  Duration sent{};
  Duration ended{};
};

class Recorder {
 public:
  explicit Recorder(std::size_t connections) : waiting_since_(connections) {}

  // An empty `error` means success.
  void record(std::size_t connection, Operation operation, std::uint64_t keys, const Timing& timing,
              const std::string& error);

  [[nodiscard]] const Measurements& so_far() const { return measured_; }
  Measurements finish(Duration end);

 private:
  void advance_to(Duration now);
  void close_sample();
  void end_pause(std::optional<Duration>& since, Duration now);

  Measurements measured_;
  Sample sample_{.length = 100ms};
  Histogram sample_latency_;
  std::vector<std::optional<Duration>> waiting_since_;
};

}  // namespace bloomery::bench
