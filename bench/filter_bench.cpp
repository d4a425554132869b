#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <bloomery/filter.hpp>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/kernel.hpp"

namespace bloomery::filter {
namespace {

constexpr std::size_t batch_keys = 1000;
constexpr std::uint64_t first_stranger = std::uint64_t{1} << 62;

using Batch = std::array<KeyHash, batch_keys>;
using Answers = std::array<Answer, batch_keys>;

struct Scenario {
  const char* name;
  Goal goal;
  std::uint64_t keys;
};

constexpr std::array scenarios{
    Scenario{"1M/1e-2", {.capacity = 1'000'000, .error_rate = 1e-2, .grow = false}, 1'000'000},
    Scenario{"100M/1e-2",
             {.capacity = 100'000'000, .error_rate = 1e-2, .grow = false, .partitions = 1},
             100'000'000},
    Scenario{
        "20M/1e-4", {.capacity = 20'000'000, .error_rate = 1e-4, .grow = false, .partitions = 1}, 20'000'000},
    Scenario{"1k-grown-to-1M/1e-2", {.capacity = 1000, .error_rate = 1e-2}, 1'000'000},
};

// Stands in for XXH3, which has a benchmark of its own. Its cost, under a nanosecond, is part of each time.
KeyHash hash_of(std::uint64_t key) {
  key *= 0xd6e8feb86659fd93;
  return (key ^ (key >> 32)) * 0xd6e8feb86659fd93;
}

Batch batch_from(std::uint64_t first_key) {
  Batch batch;
  std::ranges::generate(batch, [&] { return hash_of(first_key++); });
  return batch;
}

void add_growing(PartitionState& state, const Goal& goal, const Batch& batch) {
  Answers answers;
  for (std::size_t left = state.add(batch, answers); left > 0; left = state.add_unsettled(batch, answers)) {
    const Growth growth = state.growth(goal, 1, UINT64_MAX);
    if (growth.layers.empty()) throw std::length_error{"the filter is full"};
    for (const LayerGeometry& layer : growth.layers) state.grow({layer});
  }
}

AnyState filled(const Kernel kernel, const Scenario& scenario) {
  use_kernel(kernel);
  AnyState bloom;
  bloom->grow({plan(scenario.goal).value().first_layer});
  for (std::uint64_t key = 0; key < scenario.keys; key += batch_keys) {
    add_growing(*bloom, scenario.goal, batch_from(key));
  }
  return bloom;
}

void report_time_per_key(benchmark::State& state, std::uint64_t keys_per_iteration) {
  using benchmark::Counter;
  state.counters["per_key"] =
      Counter{static_cast<double>(keys_per_iteration), Counter::kIsIterationInvariantRate | Counter::kInvert};
}

void report_accuracy(benchmark::State& state, const AnyState& bloom, const Scenario& scenario) {
  constexpr std::uint64_t strangers = 5'000'000;
  std::ptrdiff_t errors = 0;
  Answers answers;
  for (std::uint64_t key = 0; key < strangers; key += batch_keys) {
    bloom->check(batch_from(first_stranger + key), answers);
    errors += std::ranges::count(answers, Answer::yes);
  }
  const double rate = static_cast<double>(errors) / strangers;
  state.SetLabel("error_rate=" + std::to_string(rate));
  state.counters["bits_per_key"] =
      static_cast<double>(bloom->bytes() * 8) / static_cast<double>(scenario.keys);
}

// Half of the keys are present, in an order that no branch predictor can learn.
void check(benchmark::State& state, const Kernel kernel, const Scenario& scenario) {
  const AnyState bloom = filled(kernel, scenario);
  Batch batch;
  Answers answers;
  std::uint64_t first_key = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t i = 0; i < batch_keys; ++i) {
      batch[i] = hash_of((first_key + i) | (hash_of(first_key + i) & first_stranger));
    }
    first_key = (first_key + batch_keys) % scenario.keys;
    bloom->check(batch, answers);
    benchmark::DoNotOptimize(answers);
  }
  report_time_per_key(state, batch_keys);
  report_accuracy(state, bloom, scenario);
}

// From empty to full, so page faults and growth are part of the time.
void add(benchmark::State& state, const Kernel kernel, const Scenario& scenario) {
  AnyState bloom;
  for ([[maybe_unused]] auto iteration : state) {
    bloom = filled(kernel, scenario);
  }
  report_time_per_key(state, scenario.keys);
  report_accuracy(state, bloom, scenario);
}

struct TypeScenario {
  const FilterKind* kind;
  std::uint64_t capacity;
  std::uint64_t keys;
};

// Through the public library, from keys of 16 bytes, so hashing is part of the time. A rolling filter gets
// the keys in each window, and all its generations are filled.
class TypeTrial {
 public:
  explicit TypeTrial(const TypeScenario& scenario)
      : filter_{{.capacity = scenario.capacity,
                 .type = scenario.kind->type(),
                 .window_seconds = scenario.kind->can(Capability::rotate) ? 60U : 0U,
                 .layout = scenario.kind->layout()}},
        keys_given_{scenario.keys} {
    use_kernel(supported_kernels().front());
    const FilterKind& kind = *scenario.kind;
    const std::uint64_t share = scenario.keys / (kind.can(Capability::rotate) ? rotations_per_window : 1);
    for (held_ = 0; held_ < share * kind.generations(); held_ += batch_keys) {
      if (held_ > 0 && held_ % share == 0) filter_.rotate();
      filter_.add(batch(held_));
    }
  }

  std::span<const std::string_view> batch(std::uint64_t first) {
    for (std::size_t i = 0; i < batch_keys; ++i) {
      texts_[i] = {first + i, 0};
      keys_[i] = {reinterpret_cast<const char*>(texts_[i].data()), sizeof texts_[i]};
    }
    return keys_;
  }

  void report(benchmark::State& state) {
    constexpr std::uint64_t strangers = 2'000'000;
    std::ptrdiff_t errors = 0;
    for (std::uint64_t key = 0; key < strangers; key += batch_keys) {
      const std::vector<bool> present = filter_.check(batch(first_stranger + key));
      errors += std::count(present.begin(), present.end(), true);
    }
    state.SetLabel("error_rate=" + std::to_string(static_cast<double>(errors) / strangers));
    state.counters["bits_per_key"] =
        static_cast<double>(filter_.bytes() * 8) / static_cast<double>(keys_given_);
  }

  [[nodiscard]] Filter& filter() { return filter_; }
  [[nodiscard]] std::uint64_t held() const { return held_; }

 private:
  Filter filter_;
  std::uint64_t keys_given_;
  std::uint64_t held_ = 0;
  std::array<std::array<std::uint64_t, 2>, batch_keys> texts_{};
  std::array<std::string_view, batch_keys> keys_{};
};

void add_of_type(benchmark::State& state, const TypeScenario& scenario) {
  std::optional<TypeTrial> trial;
  for ([[maybe_unused]] auto iteration : state) {
    trial.emplace(scenario);
  }
  report_time_per_key(state, trial->held());
  trial->report(state);
}

void check_of_type(benchmark::State& state, const TypeScenario& scenario) {
  TypeTrial trial{scenario};
  std::uint64_t first = 0;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(trial.filter().check(trial.batch(first)));
    first = (first + batch_keys) % (2 * trial.held());
  }
  report_time_per_key(state, batch_keys);
  trial.report(state);
}

void remove_of_type(benchmark::State& state, const TypeScenario& scenario) {
  TypeTrial trial{scenario};
  trial.report(state);
  for ([[maybe_unused]] auto iteration : state) {
    for (std::uint64_t key = 0; key < scenario.keys; key += batch_keys)
      trial.filter().remove(trial.batch(key));
  }
  report_time_per_key(state, scenario.keys);
  state.counters["bytes_left"] = static_cast<double>(trial.filter().bytes());
}

// The hashes of someone who knows the seed and wants the filter slow or large. The first are for comparison.
struct Crowd {
  const char* name;
  KeyHash (*hash)(std::uint64_t key);
};

constexpr KeyHash crowded_place = 0x9e3779b97f000000;
constexpr std::array crowds{
    Crowd{"spread", hash_of},
    Crowd{"same-top-40-bits", [](std::uint64_t key) { return crowded_place | (key * 0x9e3779 & 0xffffffU); }},
    Crowd{"ascending", [](std::uint64_t key) { return crowded_place + key; }},
    Crowd{"descending", [](std::uint64_t key) { return crowded_place - key; }},
    Crowd{"runs-of-100", [](std::uint64_t key) { return hash_of(key / 100) + key % 100; }},
    Crowd{"half-in-one-run",
          [](std::uint64_t key) { return key % 2 == 0 ? crowded_place + key : hash_of(key); }},
    Crowd{"one-hash", [](std::uint64_t /*key*/) { return crowded_place; }},
};

// Adds a million, checks them and removes them. A mean would hide one long rebuild, so it also gives the
// slowest batch.
void crowded(benchmark::State& state, const FilterKind* kind, const Crowd& crowd) {
  using Clock = std::chrono::steady_clock;
  constexpr std::uint64_t keys = 1'000'000;
  const Goal goal{.capacity = keys,
                  .error_rate = 1e-2,
                  .grow = kind->can(Capability::grow),
                  .partitions = 1,
                  .kind_id = kind->id()};
  Clock::duration slowest{};
  const auto pass = [&](const char* name, auto act) {
    Clock::duration total{};
    Batch batch;
    for (std::uint64_t key = 0; key < keys;) {
      std::ranges::generate(batch, [&] { return crowd.hash(key++); });
      const Clock::time_point start = Clock::now();
      act(batch);
      const Clock::duration time = Clock::now() - start;
      total += time;
      slowest = std::max(slowest, time);
    }
    state.counters[name] = std::chrono::duration<double>{total}.count() / keys;
  };
  for ([[maybe_unused]] auto iteration : state) {
    AnyState table = AnyState::start(plan(goal).value().first_layer);
    Answers answers;
    std::ptrdiff_t absent = 0;
    pass("add", [&](const Batch& batch) { add_growing(*table, goal, batch); });
    state.counters["bytes"] = static_cast<double>(table->bytes());
    pass("check", [&](const Batch& batch) {
      table->check(batch, answers);
      absent += std::ranges::count(answers, Answer::no);
    });
    pass("remove", [&](const Batch& batch) { table->remove(batch, answers); });
    state.counters["bytes_left"] = static_cast<double>(table->bytes());
    if (absent > 0 || table->count() > 0) state.SkipWithError("a key was lost, or stayed after its remove");
  }
  state.counters["slowest_batch"] = std::chrono::duration<double>{slowest}.count();
}

void hash(benchmark::State& state) {
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < batch_keys; ++i) {
    texts.push_back(std::to_string(i));
    texts.back().resize(static_cast<std::size_t>(state.range(0)), '-');
  }
  const std::vector<std::string_view> keys{texts.begin(), texts.end()};
  std::array<std::uint32_t, batch_keys> partitions;
  Batch hashes;
  for ([[maybe_unused]] auto iteration : state) {
    hash_keys(keys, 1, 4, partitions, hashes);
    benchmark::DoNotOptimize(hashes);
  }
  report_time_per_key(state, batch_keys);
}

void size(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(
        plan({.capacity = static_cast<std::uint64_t>(state.range(0)), .error_rate = 1e-9}));
  }
}

void register_kind(const FilterKind* kind) {
  const std::string name = std::string{kind->name()} + "/" + std::string{name_of(kind->layout())} + "/";
  const auto enter = [&](const std::string& size, const TypeScenario& scenario) {
    const auto enter_one = [&](const char* action, auto run, int iterations) {
      benchmark::RegisterBenchmark(("type/" + name + size + action).c_str(), run, scenario)
          ->Iterations(iterations);
    };
    enter_one("/add", add_of_type, 1);
    enter_one("/check", check_of_type, 10'000);
    if (kind->can(Capability::remove)) enter_one("/remove", remove_of_type, 1);
  };
  for (const std::uint64_t millions : {1U, 20U}) {
    const std::uint64_t keys = millions * 1'000'000;
    const std::string size = std::to_string(millions) + "M";
    enter(size, {kind, keys, keys});
    if (kind->can(Capability::grow)) enter("1k-grown-to-" + size, {kind, 1000, keys});
  }
  if (!kind->can(Capability::resize)) return;
  for (const Crowd& crowd : crowds) {
    benchmark::RegisterBenchmark(("crowd/" + name + crowd.name).c_str(), crowded, kind, crowd)
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  }
}

void register_benchmarks() {
  for (const Scenario& scenario : scenarios) {
    for (const Kernel kernel : supported_kernels()) {
      const std::string suffix = std::string{scenario.name} + "/" + std::string{name_of(kernel)};
      benchmark::RegisterBenchmark(("check/" + suffix).c_str(), check, kernel, scenario)->Iterations(50'000);
      benchmark::RegisterBenchmark(("add/" + suffix).c_str(), add, kernel, scenario)
          ->Unit(benchmark::kMillisecond);
    }
  }
  for (const FilterKind* kind : all_kinds()) {
    if (find_kind(kind->type(), kind->layout()) == kind) register_kind(kind);
  }
  benchmark::RegisterBenchmark("hash", hash)->ArgName("key_bytes")->Arg(8)->Arg(16)->Arg(36)->Arg(200);
  benchmark::RegisterBenchmark("plan", size)->ArgName("capacity")->Arg(1000)->Arg(std::int64_t{1} << 36);
}

}  // namespace
}  // namespace bloomery::filter

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 1;
  }
  bloomery::filter::register_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
