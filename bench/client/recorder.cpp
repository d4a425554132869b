#include "bench/client/recorder.hpp"

#include <utility>

namespace bloomery::bench {
namespace {

constexpr std::size_t most_causes = 10;

// Samples lengthen with the run, so that a week has only a few thousand.
constexpr int samples_so_far = 600;

}  // namespace

void Recorder::record(std::size_t connection, Operation operation, std::uint64_t keys, const Timing& timing,
                      const std::string& error) {
  advance_to(timing.ended);
  std::optional<Duration>& waiting_since = waiting_since_[connection];
  if (!waiting_since) waiting_since = timing.sent;
  if (!error.empty()) {
    ++measured_.errors;
    ++sample_.errors;
    auto& causes = measured_.errors_by_cause;
    ++causes[causes.size() < most_causes || causes.contains(error) ? error : "other causes"];
    return;
  }
  end_pause(waiting_since, timing.ended);

  const auto [of_operation, sampled_keys] =
      operation == Operation::add      ? std::pair{&measured_.adds, &sample_.added_keys}
      : operation == Operation::remove ? std::pair{&measured_.removes, &sample_.removed_keys}
                                       : std::pair{&measured_.checks, &sample_.checked_keys};
  for (Totals* totals : {&measured_.all, of_operation}) {
    ++totals->requests;
    totals->keys += keys;
    totals->latency.add(timing.ended - timing.due);
  }
  *sampled_keys += keys;
  sample_latency_.add(timing.ended - timing.due);
}

Measurements Recorder::finish(Duration end) {
  advance_to(end);
  sample_.length = std::max(end - sample_.start, Duration{1});
  close_sample();
  for (std::optional<Duration>& since : waiting_since_) end_pause(since, end);
  measured_.elapsed = std::max(end, Duration{1});
  return std::move(measured_);
}

void Recorder::advance_to(Duration now) {
  while (now > sample_.start + sample_.length) close_sample();
}

void Recorder::close_sample() {
  sample_.p50 = sample_latency_.quantile(0.5);
  sample_.p99 = sample_latency_.quantile(0.99);
  sample_.max = sample_latency_.max();
  measured_.timeline.push_back(sample_);
  const Duration start = sample_.start + sample_.length;
  sample_ = {.start = start, .length = std::max(sample_.length, start / samples_so_far)};
  sample_latency_ = {};
}

void Recorder::end_pause(std::optional<Duration>& since, Duration now) {
  if (since && now - *since > measured_.longest_pause.length)
    measured_.longest_pause = {*since, now - *since};
  since.reset();
}

}  // namespace bloomery::bench
