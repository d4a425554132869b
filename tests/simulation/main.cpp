#include <charconv>
#include <cstdio>
#include <ctime>
#include <string_view>
#include <vector>

#include "tests/simulation/trial.hpp"

namespace {

using namespace bloomery;

constexpr std::string_view usage =
    R"(usage: simulate [FLAG...] COUNT [FIRST]  runs COUNT seeds from FIRST, or from 1
       simulate --trace SEED             replays one, and prints every event
  --fail-fast    stops at the first failure
  --one-replica  skips the seeds whose shards have more
)";

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

int run(std::uint64_t first, std::uint64_t count, bool tracing, bool fail_fast, bool one_replica) {
  sim::Tally tally;
  std::chrono::duration<double> simulated{};
  std::uint64_t tried = 0;
  std::uint64_t failures = 0;
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    if (one_replica && sim::replicas_in_trial(seed) > 1) continue;
    ++tried;
    const sim::Verdict verdict = sim::run_trial(seed, tracing);
    for (const auto& [path, times] : verdict.tally) tally[path] += times;
    simulated += verdict.simulated;
    if (!verdict.violation) continue;
    ++failures;
    fmt::print(stderr, "seed {}: {}\n", seed, *verdict.violation);
    if (fail_fast) return 1;
  }
  for (const auto& [path, times] : tally) fmt::print("{:>12}  {}\n", times, path);
  fmt::print("{} seeds, {} failed; {:.0f} s simulated in {:.1f} s of CPU\n", tried, failures,
             simulated.count(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  return failures == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string_view> arguments{argv + 1, argv + argc};
  const bool tracing = std::erase(arguments, "--trace") > 0;
  const bool fail_fast = std::erase(arguments, "--fail-fast") > 0;
  const bool one_replica = std::erase(arguments, "--one-replica") > 0;
  const auto number = parse_number(arguments.empty() ? "" : arguments[0]);
  const auto first = parse_number(arguments.size() > 1 ? arguments[1] : "1");
  if (!number || !first || arguments.size() > (tracing ? 1U : 2U)) {
    fmt::print(stderr, "{}", usage);
    return 2;
  }
  return tracing ? run(*number, 1, true, false, false) : run(*first, *number, false, fail_fast, one_replica);
}
