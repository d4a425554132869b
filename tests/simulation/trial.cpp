#include "tests/simulation/trial.hpp"

#include <unistd.h>

#include <csignal>

#include "tests/simulation/accidents.hpp"
#include "tests/simulation/churn.hpp"
#include "tests/simulation/consumers.hpp"
#include "tests/simulation/faults.hpp"
#include "tests/simulation/lull.hpp"
#include "tests/simulation/probes.hpp"
#include "tests/simulation/rebuilder.hpp"
#include "tests/simulation/stories.hpp"
#include "tests/simulation/swapper.hpp"
#include "tests/simulation/workload.hpp"

namespace bloomery::sim {
namespace {

// While it lives, a fatal signal prints the seed.
class LastWords {
 public:
  explicit LastWords(std::uint64_t seed) {
    text = fmt::format("seed {}: the process died\n", seed);
    for (auto& [signal, handler] : earlier_) handler = std::signal(signal, speak);
  }
  ~LastWords() {
    for (const auto& [signal, handler] : earlier_) static_cast<void>(std::signal(signal, handler));
  }
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;

 private:
  static void speak(int signal) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }

  static inline std::string text;
  std::map<int, void (*)(int)> earlier_{{SIGABRT, nullptr}, {SIGSEGV, nullptr}};
};

node::Tuning small_tuning(Random& random) {
  const auto size = [&random](std::initializer_list<std::size_t> sizes) { return random.one_of(sizes); };
  return {.replication = {.append_bytes = size({1, 500, 4000}),
                          .window_bytes = size({400, 2000, 20000}),
                          .tail_bytes = size({0, 1000, 10000}),
                          .absent_log_bytes = size({0, 0, 4000}),
                          .catch_up_log_bytes = size({2000, 50000}),
                          .chunk_bytes = size({100, 1000, 10000}),
                          .snapshots = size({1, 2})},
          .unapplied_bytes = size({500, 20000}),
          .checkpoint_log_bytes = size({200, 1500, 6000}),
          .slice_bytes = size({100, 1000, 10000}),
          .queued_slices = size({1, 8, 40})};
}

// So that whatever a checkpoint holds leaves memory at once, or soon.
void evict_eagerly(node::Tuning& tuning, Random& random) {
  tuning.resident_bytes = random.one_of<std::uint64_t>({0, 0, 8 * limits::kib});
  tuning.idle = random.one_of<Duration>({0ms, 0ms, 50ms});
  tuning.small_filter_bytes = random.one_of<std::uint64_t>({0, 2000, 100'000});
}

Simulation::Options options_for(std::uint64_t seed, bool tracing) {
  Random random{~seed};
  const auto replicas = random.one_of<std::uint32_t>({1, 2, 3, 3, 3, 3, 3, 5});
  Simulation::Options options{.nodes = replicas + random.one_of<std::uint32_t>({0, 0, 1, 2}),
                              .replicas = replicas,
                              .shards = random.one_of<std::uint32_t>({1, 1, 2, 2, 3}),
                              .seed = seed,
                              .skewed_clocks = random.percent(70),
                              .request_timeout = random.one_of<Duration>({1s, 4s, 10s}),
                              .tuning = small_tuning(random),
                              .loops = random.one_of<std::size_t>({1, 1, 2}),
                              .journal_bytes = random.one_of<std::size_t>({4096, 20'000, 64 * limits::kib}),
                              .purge_period = random.one_of<Duration>({700ms, 3s, 1min}),
                              .version = random.percent(20) ? oldest_version : newest_version,
                              .tracing = tracing};
  if (random.percent(50)) {
    evict_eagerly(options.tuning, random);
    options.memory_bytes = random.one_of<std::uint64_t>({256 * limits::kib, options.memory_bytes});
  }
  if (options.version == oldest_version || random.percent(15)) options.long_lease_percent = 50;
  if (seed % 4 == 3) {
    options.tuning.scrub_period = 2s;
    options.tuning.scrub_slice_bytes = options.tuning.slice_bytes;
  }
  if (replicas == 1 && seed % 2 == 0) options.tuning.longest_start = 0s;
  if (random.percent(80))
    options.tuning.split_bytes = random.one_of<std::uint64_t>({1200, 1200, 1200, 2500, 20'000, 20'000});
  if (random.percent(40)) options.replace_after = random.one_of<Duration>({200ms, 1s, 2s});
  return options;
}

void play(Simulation& cluster) {
  World& world = cluster.world;
  if (cluster.view().replicas > 2 && cluster.view().version > oldest_version && world.random.percent(20))
    depose_an_idle_leader(cluster);
  Workload workload{cluster};
  Swapper swapper{cluster};
  const bool swaps = world.random.percent(40);
  Rebuilder rebuilder{cluster};
  const bool rebuilds = world.random.percent(30);
  Stories stories{cluster};
  const bool tells = world.random.percent(35);
  const bool churns = world.random.percent(40);
  // A large table would have hundreds of the smallest partitions.
  Churn churn{cluster, /*large=*/churns && cluster.split_bytes() > 10'000 && world.random.percent(30)};
  Probes probes{cluster};
  const bool probing = cluster.splits_bloom_filters() && world.random.percent(15);
  Consumers consumers{cluster};
  const bool consumes = world.random.percent(30);
  Faults faults{cluster};
  const auto settle = [&] {
    cluster.mend();
    world.run_for(500ms);
    const auto idle = [&] {
      return workload.idle() && swapper.idle() && rebuilder.idle() && stories.idle() && churn.idle() &&
             probes.idle() && consumers.idle();
    };
    require(world.run_until(idle, 60s, 50ms), "a request was never answered");
    consumers.verify();
    cluster.read_at_rest([&] {
      workload.verify();
      swapper.verify();
      rebuilder.verify();
      stories.verify();
      churn.verify();
      probes.verify();
    });
  };
  const bool accident = world.random.percent(cluster.view().replicas == 1 ? 80 : 25);
  for (int rounds = world.random.percent(10) ? 2 : 1; rounds > 0; --rounds) {
    const Duration span = world.random.between(accident ? 1s : 3s, accident ? 4s : 12s);
    workload.run_for(span + 500ms);
    if (swaps) swapper.run_for(span + 500ms);
    if (rebuilds) rebuilder.run_for(span + 500ms);
    if (tells) stories.run_for(span + 500ms);
    if (churns) churn.run_for(span + 500ms);
    if (probing) probes.run_for(span + 500ms);
    if (consumes) consumers.run_for(span + 500ms);
    faults.run_for(span);
    if (cluster.view().version < newest_version) {
      world.count("cluster: upgraded");
      world.after(world.random.between(span / 4, span), [&cluster] { cluster.upgrade(); });
    }
    world.run_for(span);
    settle();
  }
  if (!accident || faults.may_hide_damage()) return;
  const Accidents::Clients clients{.run_for = [&](Duration span) { workload.run_for(span); },
                                   .ask_for_every_key = [&] { workload.ask_for_every_key(); },
                                   .settle = settle};
  Accidents{cluster, clients}.play();
}

}  // namespace

std::uint32_t replicas_in_trial(std::uint64_t seed) { return options_for(seed, false).replicas; }

Verdict run_trial(std::uint64_t seed, bool tracing) {
  const LastWords last_words{seed};
  const Simulation::Options options = options_for(seed, tracing);
  Simulation cluster{options};
  cluster.world.trace("trial", "{} nodes, {} replicas, {} shards", options.nodes, options.replicas,
                      options.shards);
  Verdict verdict;
  try {
    play(cluster);
  } catch (const std::exception& failure) {
    verdict.violation = failure.what();
  }
  verdict.simulated = cluster.world.now();
  verdict.fingerprint = cluster.world.fingerprint();
  verdict.tally = std::move(cluster.world.tally);
  return verdict;
}

}  // namespace bloomery::sim
