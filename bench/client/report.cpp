#include "bench/client/report.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "bench/client/units.hpp"

namespace bloomery::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto quantiles = std::to_array<std::pair<const char*, double>>(
    {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}});

// How often a sound filter may be blamed for keeping removed keys.
constexpr double false_alarm_rate = 1e-9;

std::vector<std::string> urls_of(const Options& options) {
  std::vector<std::string> urls;
  for (const Endpoint& endpoint : options.endpoints) urls.push_back(endpoint.url);
  return urls;
}

std::string_view encoding_of(const Options& options) {
  if (options.endpoints.front().is_resp) return "resp";
  return body_names.at(static_cast<std::size_t>(options.body));
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json{};
}

Json or_null(const std::string& word) { return word.empty() ? Json{} : Json(word); }

std::optional<double> keys_per_server_cpu_second(const Report& report) {
  if (report.server_cpu.value_or(0s) == 0s) return std::nullopt;
  return per_second(report.load.all.keys, *report.server_cpu);
}

Json json_of(const Totals& totals, Duration elapsed) {
  Json latency;
  for (const auto& [name, share] : quantiles) {
    latency[name] = totals.requests > 0 ? Json(Milliseconds{totals.latency.quantile(share)}.count()) : Json{};
  }
  return {{"requests", totals.requests},
          {"keys", totals.keys},
          {"requests_per_s", per_second(totals.requests, elapsed)},
          {"keys_per_s", per_second(totals.keys, elapsed)},
          {"latency_ms", latency}};
}

Json json_of(const Options& options) {
  return {{"urls", urls_of(options)},
          {"encoding", encoding_of(options)},
          {"shape", shape_names.at(static_cast<std::size_t>(options.shape))},
          {"filter", options.filter.name},
          {"type", or_null(options.filter.type)},
          {"layout", or_null(options.filter.layout)},
          {"capacity", options.filter.capacity},
          {"error_rate", options.filter.error_rate},
          {"adds", options.workload.add_share},
          {"removes", options.workload.remove_share},
          {"counts", options.workload.counts},
          {"present", options.workload.present_share},
          {"batch", options.workload.batch},
          {"rate", or_null(options.workload.rate)},
          {"connections", options.connections},
          {"threads", options.threads},
          {"seed", options.seed}};
}

Json json_of(const Sample& sample) {
  return {{"start_s", Seconds{sample.start}.count()},
          {"seconds", Seconds{sample.length}.count()},
          {"added_keys", sample.added_keys},
          {"removed_keys", sample.removed_keys},
          {"checked_keys", sample.checked_keys},
          {"errors", sample.errors},
          {"p50_ms", Milliseconds{sample.p50}.count()},
          {"p99_ms", Milliseconds{sample.p99}.count()},
          {"max_ms", Milliseconds{sample.max}.count()}};
}

}  // namespace

std::optional<double> Report::false_positive_rate() const {
  if (at_end.absent_checked == 0) return std::nullopt;
  return static_cast<double>(at_end.false_positives) / static_cast<double>(at_end.absent_checked);
}

// If removes work, each false positive falls among the removed keys with their share of the keys checked.
// This is Chernoff's bound on that binomial.
bool Report::keeps_removed_keys() const {
  if (of_removed.false_positives == 0) return false;
  const auto hits = static_cast<double>(of_removed.false_positives);
  const auto other_hits = static_cast<double>(at_end.false_positives);
  const double share = static_cast<double>(of_removed.absent_checked) /
                       static_cast<double>(of_removed.absent_checked + at_end.absent_checked);
  const auto surprise = [&](double seen, double chance) {
    return seen > 0 ? seen * std::log(seen / (chance * (hits + other_hits))) : 0;
  };
  return hits > share * (hits + other_hits) &&
         surprise(hits, share) + surprise(other_hits, 1 - share) > -std::log(false_alarm_rate);
}

ExitCode Report::exit_code() const {
  if (false_negatives() > 0) return ExitCode::false_negatives;
  if (keeps_removed_keys()) return ExitCode::not_removed;
  if (!failures.empty()) return ExitCode::failed;
  return load.errors > 0 ? ExitCode::errors : ExitCode::ok;
}

std::string describe_run(const Options& options) {
  const Workload& load = options.workload;
  std::string subject = fmt::to_string(fmt::join(urls_of(options), ", "));
  for (const std::string& word : {options.filter.type, options.filter.layout}) {
    if (!word.empty()) subject += ", " + word;
  }
  const std::string removes =
      load.remove_share > 0 ? fmt::format("{:g}% removes, ", 100 * load.remove_share) : "";
  return fmt::format("{}: {:g}% adds, {}{} keys a request as {}, {} connections, {}", subject,
                     100 * load.add_share, removes, grouped(load.batch), encoding_of(options),
                     options.connections,
                     load.rate ? fmt::format("{} requests a second", *load.rate) : "flat out");
}

std::vector<Row> speed_table(const Report& report) {
  const Measurements& load = report.load;
  std::vector<Row> rows{{"", "keys/s", "requests/s"}};
  for (const auto& [name, share] : quantiles) rows.front().emplace_back(name);
  for (const auto& [label, totals] :
       {std::pair{"adds", &load.adds}, std::pair{"removes", &load.removes},
        std::pair{report.options.workload.counts ? "counts" : "checks", &load.checks},
        std::pair{"all", &load.all}}) {
    if (totals->requests == 0) continue;
    Row& row = rows.emplace_back(Row{label, rounded(per_second(totals->keys, load.elapsed)),
                                     rounded(per_second(totals->requests, load.elapsed))});
    for (const auto& [name, share] : quantiles) row.push_back(readable(totals->latency.quantile(share)));
  }
  return rows;
}

std::vector<Row> findings(const Report& report) {
  const Measurements& load = report.load;
  std::vector<Row> rows{
      {"Load", fmt::format("{} keys in {}", grouped(load.all.keys), readable(load.elapsed))}};
  if (report.ran_out_of_keys) {
    rows.push_back({"", report.options.key_file.empty()
                            ? "the removes ran out of keys; raise --preload or --adds"
                            : "the adds ended early, with the last key of the file"});
  }
  if (report.unsent_requests > 0) {
    rows.push_back({"", fmt::format("it fell behind --rate: {} requests were due and never sent",
                                    grouped(report.unsent_requests))});
  }
  rows.push_back(
      {"Client CPU", fmt::format("{:.0f}% of {} thread{}",
                                 100 * (Seconds{report.client_cpu} / load.elapsed) / report.options.threads,
                                 report.options.threads, report.options.threads > 1 ? "s" : "")});
  if (const auto speed = keys_per_server_cpu_second(report)) {
    rows.push_back({"Server CPU", fmt::format("{}, or {} keys a CPU-second", readable(*report.server_cpu),
                                              rounded(*speed))});
  }
  rows.push_back({"Longest pause", fmt::format("{}, from {:.1f} s", readable(load.longest_pause.length),
                                               Seconds{load.longest_pause.start}.count())});
  rows.push_back({"Errors", grouped(load.errors)});
  for (const auto& [cause, count] : load.errors_by_cause) {
    rows.push_back({"", fmt::format("{} of: {}", grouped(count), cause)});
  }
  if (const auto rate = report.false_positive_rate()) {
    rows.push_back({"False positives", fmt::format("{:.3g}% of {} absent keys, at the end", 100 * *rate,
                                                   grouped(report.at_end.absent_checked))});
  }
  rows.push_back({"False negatives", fmt::format("{} in {} checks of acknowledged keys under load",
                                                 grouped(report.during_load.false_negatives),
                                                 grouped(report.during_load.present_checked))});
  rows.push_back(
      {"Keys lost", fmt::format("{}; {} of {} acknowledged keys were checked at the end",
                                grouped(report.at_end.false_negatives),
                                grouped(report.at_end.present_checked), grouped(report.acknowledged_keys))});
  if (const Verdicts& removed = report.of_removed; removed.absent_checked > 0) {
    rows.push_back(
        {"Removed keys", fmt::format("{} of {} were present at the end, {} false positives explain",
                                     grouped(removed.false_positives), grouped(removed.absent_checked),
                                     report.keeps_removed_keys() ? "more than" : "no more than")});
  }
  for (const std::string& failure : report.failures) rows.push_back({"Incomplete", failure});
  return rows;
}

std::string to_text(const Report& report) {
  std::string text = describe_run(report.options) + "\n\n";
  for (const Row& row : speed_table(report)) {
    text += fmt::format("{:<7}{:>11}\n", row.front(), fmt::join(row.begin() + 1, row.end(), ""));
  }
  text += "\n";
  for (const Row& row : findings(report)) text += fmt::format("{:<17}{}\n", row[0], row[1]);
  if (report.false_negatives() > 0) text += "\nFAILED: acknowledged keys were answered absent.\n";
  if (report.keeps_removed_keys()) text += "\nFAILED: removed keys are still present.\n";
  return text;
}

std::string to_json(const Report& report) {
  const Measurements& load = report.load;
  Json timeline = Json::array();
  for (const Sample& sample : load.timeline) timeline.push_back(json_of(sample));
  const Json json{{"format", 1},
                  {"options", json_of(report.options)},
                  {"seconds", Seconds{load.elapsed}.count()},
                  {"adds", json_of(load.adds, load.elapsed)},
                  {"removes", json_of(load.removes, load.elapsed)},
                  {"checks", json_of(load.checks, load.elapsed)},
                  {"all", json_of(load.all, load.elapsed)},
                  {"unsent_requests", report.unsent_requests},
                  {"ran_out_of_keys", report.ran_out_of_keys},
                  {"client_cpu_s", Seconds{report.client_cpu}.count()},
                  {"keys_per_server_cpu_s", or_null(keys_per_server_cpu_second(report))},
                  {"longest_pause_ms", Milliseconds{load.longest_pause.length}.count()},
                  {"longest_pause_start_s", Seconds{load.longest_pause.start}.count()},
                  {"errors", load.errors},
                  {"errors_by_cause", load.errors_by_cause},
                  {"absent_keys", report.at_end.absent_checked},
                  {"false_positives", report.at_end.false_positives},
                  {"false_positive_rate", or_null(report.false_positive_rate())},
                  {"false_negatives", report.false_negatives()},
                  {"acknowledged_keys", report.acknowledged_keys},
                  {"rechecked_keys", report.at_end.present_checked},
                  {"lost_keys", report.at_end.false_negatives},
                  {"rechecked_removed_keys", report.of_removed.absent_checked},
                  {"present_removed_keys", report.of_removed.false_positives},
                  {"failures", report.failures},
                  {"timeline", timeline}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace bloomery::bench
