#include "bench/client/run.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "bench/client/driver.hpp"
#include "bench/client/units.hpp"
#include "common/base/quote.hpp"

namespace bloomery::bench {
namespace {

constexpr std::uint64_t default_preload = 1'000'000;

// Generated keys go a thousand at a time when nobody is timing them. A file's may be too long for that.
constexpr std::uint64_t sweep_batch = 1000;

// Enough absent keys to expect this many false positives, and so to know their rate to a few percent.
constexpr double wanted_false_positives = 2000;
constexpr double most_absent_keys = 1e7;

// Of all their threads. None if one of them does not exist.
std::optional<Duration> cpu_time(const std::vector<std::uint32_t>& pids) {
  std::chrono::nanoseconds sum{};
  for (const std::uint32_t pid : pids) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 || clock_gettime(clock, &time) != 0) {
      return std::nullopt;
    }
    sum += std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  }
  return std::chrono::round<Duration>(sum);
}

Duration own_cpu_time() { return cpu_time({static_cast<std::uint32_t>(getpid())}).value_or(0s); }

std::uint64_t preload_of(const Workload& workload, const Keys& keys) {
  const std::uint64_t from_file = workload.add_share == 0 ? keys.addable() : keys.addable() / 2;
  return std::min(keys.addable(),
                  workload.preload.value_or(keys.is_from_file() ? from_file : default_preload));
}

// The removed keys are judged against these, so there are no fewer of them.
std::uint64_t absent_keys_for(const FilterOptions& filter, const Ledger& removed) {
  const double wanted =
      std::max(wanted_false_positives / filter.error_rate, static_cast<double>(removed.count()));
  return static_cast<std::uint64_t>(std::min(wanted, most_absent_keys));
}

class Run {
 public:
  Run(const Options& options, Protocol& protocol, const Keys& keys, const TlsContext& tls,
      const std::function<int()>& interruptions)
      : options_(options),
        protocol_(protocol),
        keys_(keys),
        interruptions_(interruptions),
        driver_(options, protocol, keys, tls) {}

  Result<Report> all() {
    const FilterOptions& filter = options_.filter;
    const Reply made = driver_.ask([this](const Endpoint& to) { return protocol_.create(to); });
    if (made.existed && !filter.reuse) {
      return fail(ErrorCode::filter_exists, "the filter {} exists; give --reuse to add keys to it for good",
                  quote(filter.name));
    }
    if (!made.existed && !made.error.empty()) {
      return fail(ErrorCode::unavailable, "cannot make a filter: {}", made.error);
    }

    const bool is_missing = options_.workload.preloaded && !made.existed;
    Result<Report> report =
        is_missing
            ? fail(ErrorCode::filter_not_found,
                   "--preloaded: there is no filter {}; give the earlier run --keep", quote(filter.name))
            : protocol_.prepare([this](const auto& request) { return driver_.ask(request); })
                  .and_then([this] { return preload(); })
                  .map([this](KeyRange addable) { return measure(addable); });
    if (made.existed || (filter.keep && !is_missing)) return report;

    const Reply dropped = driver_.ask([&](const Endpoint& to) { return protocol_.drop(to, made.filter_id); });
    if (!dropped.error.empty()) {
      const std::string failure =
          fmt::format("the filter {} may be left: {}", quote(filter.name), dropped.error);
      if (!report) return fail(ErrorCode::unavailable, "{}; {}", report.error().message, failure);
      report->failures.push_back(failure);
    }
    return report;
  }

 private:
  Sweep sweep(Operation operation, const std::vector<KeyRange>& ranges) {
    const std::uint64_t batch =
        std::max<std::uint64_t>(options_.workload.batch, keys_.is_from_file() ? 1 : sweep_batch);
    return {operation, ranges, batch, options_.timeout, ledger_};
  }

  static std::string_view why_unfinished(const Sweep& sweep) {
    return sweep.last_error().empty() ? "interrupted" : std::string_view{sweep.last_error()};
  }

  // Gives the keys that are left to add.
  Result<KeyRange> preload() {
    const std::uint64_t count = preload_of(options_.workload, keys_);
    if (options_.workload.preloaded) {
      ledger_.acknowledge({0, count});
    } else {
      Sweep adds = sweep(Operation::add, {{0, count}});
      driver_.run("preload", adds, [this] { return interruptions_() > 0; });
      if (adds.keys_left() > 0)
        return fail(ErrorCode::unavailable, "cannot preload: {}", why_unfinished(adds));
    }
    return KeyRange{count, keys_.addable() - count};
  }

  Report measure(KeyRange addable) {
    Load mix{options_, addable, ledger_};
    const Duration client_before = own_cpu_time();
    const std::optional<Duration> server_before = cpu_time(options_.pids);
    const Duration elapsed = driver_.run("load", mix, [this] { return interruptions_() > 0; });
    const std::optional<Duration> server_after = cpu_time(options_.pids);
    Report report{.options = options_,
                  .load = mix.measurements(elapsed),
                  .during_load = mix.verdicts(),
                  .unsent_requests = mix.unsent(elapsed),
                  .ran_out_of_keys = mix.ran_out_of_keys(),
                  .client_cpu = own_cpu_time() - client_before,
                  .acknowledged_keys = ledger_.count()};
    if (server_before && server_after) report.server_cpu = *server_after - *server_before;
    check_again(mix.removed(), report);
    return report;
  }

  void check_again(const Ledger& removed, Report& report) {
    const auto check = [&](std::string_view title, const std::vector<KeyRange>& ranges) {
      Sweep checks = sweep(Operation::check, ranges);
      driver_.run(title, checks, [this, before = interruptions_()] { return interruptions_() > before; });
      if (checks.keys_left() > 0) {
        report.failures.push_back(fmt::format("the {} did not finish: {}", title, why_unfinished(checks)));
      }
      return checks.verdicts();
    };
    const LastCheck& asked = options_.last_check;
    std::vector<KeyRange> ranges = asked.skips_written_keys ? std::vector<KeyRange>{} : ledger_.ranges();
    ranges.push_back(
        {first_absent_key, asked.absent_keys.value_or(absent_keys_for(options_.filter, removed))});
    report.at_end = check("last check", ranges);
    if (asked.skips_written_keys || !report.failures.empty()) return;
    report.of_removed = check("check of removed keys", removed.ranges());
  }

  const Options& options_;
  Protocol& protocol_;
  const Keys& keys_;
  const std::function<int()>& interruptions_;
  Ledger ledger_;
  Driver driver_;
};

}  // namespace

Result<Report> run(const Options& options, const std::function<int()>& interruptions) {
  for (const std::uint32_t pid : options.pids) {
    if (!cpu_time({pid})) return fail(ErrorCode::invalid_request, "--pids: there is no process {}", pid);
  }
  const auto protocol = options.endpoints.front().is_resp ? resp_protocol(options) : http_protocol(options);
  Keys keys{*protocol, options.seed, options.shape};
  if (!options.key_file.empty()) {
    if (const Result<void> loaded = keys.load(options.key_file, *protocol); !loaded)
      return fail(loaded.error());
  }
  const bool needs_tls = std::ranges::any_of(options.endpoints, &Endpoint::is_tls);
  const Result<TlsContext> tls = needs_tls ? TlsContext::client(options.ca_file) : TlsContext{};
  if (!tls) return fail(tls.error().code, "--ca-file: {}", tls.error().message);
  return Run{options, *protocol, keys, *tls, interruptions}.all();
}

}  // namespace bloomery::bench
