#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/client/phases.hpp"

namespace bloomery::bench {

struct Report {
  Options options;
  Measurements load;
  Verdicts during_load;
  std::uint64_t unsent_requests = 0;
  bool ran_out_of_keys = false;
  Duration client_cpu{};
  std::optional<Duration> server_cpu;

  // Afterwards: every acknowledged key once more, keys that were never added, and every removed key.
  std::uint64_t acknowledged_keys = 0;  // less those that were sent in a remove
  Verdicts at_end;
  Verdicts of_removed;

  std::vector<std::string> failures;  // why the run is incomplete

  [[nodiscard]] std::uint64_t false_negatives() const {
    return during_load.false_negatives + at_end.false_negatives;
  }
  [[nodiscard]] std::optional<double> false_positive_rate() const;

  // Whether removed keys are present so much more often than other absent keys that chance does not explain
  // it.
  [[nodiscard]] bool keeps_removed_keys() const;
  [[nodiscard]] ExitCode exit_code() const;
};

// What the text and the page have in common.
using Row = std::vector<std::string>;
std::string describe_run(const Options& options);
std::vector<Row> speed_table(const Report& report);  // the first row is the heading
std::vector<Row> findings(const Report& report);     // a label and a text

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_html(const Report& report);  // one file, with no script and no outside request

}  // namespace bloomery::bench
