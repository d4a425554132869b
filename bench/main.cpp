
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "bench/client/run.hpp"
#include "cli/process/machine.hpp"
#include "common/base/quote.hpp"

namespace bloomery::bench {
namespace {

std::atomic<int> interruptions = 0;

// The first two are for run(), and the third ends the process.
void on_signal(int number) {
  if (++interruptions == 2) std::signal(number, SIG_DFL);
}

ExitCode complain(std::string_view cause) {
  fmt::print(stderr, "bloomery-bench: {}\n", cause);
  return ExitCode::failed;
}

ExitCode complain_of_file(const std::string& path) {
  return complain(fmt::format("--html {}: {}", quote(path), std::strerror(errno)));
}

// Leaves the path as it was.
bool can_write(const std::string& path) {
  const bool existed = std::filesystem::exists(path);
  return std::ofstream{path, std::ios::app} && (existed || std::filesystem::remove(path));
}

ExitCode run_and_report(const Options& options) {
  const std::string& page = options.html_file;
  if (!page.empty() && !can_write(page)) return complain_of_file(page);

  allow_all_descriptors();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);

  const Result<Report> report = run(options, [] { return interruptions.load(); });
  if (!report) return complain(report.error().message);
  fmt::print("{}", options.json ? to_json(*report) : to_text(*report));
  if (!page.empty() && !(std::ofstream{page} << to_html(*report) << std::flush)) {
    const ExitCode failed = complain_of_file(page);
    if (report->exit_code() == ExitCode::ok) return failed;
  }
  return report->exit_code();
}

}  // namespace
}  // namespace bloomery::bench

int main(int argc, char** argv) {
  using namespace bloomery::bench;
  try {
    const auto parsed = parse_options(argc, argv);
    const auto* options = std::get_if<Options>(&parsed);
    return static_cast<int>(options != nullptr ? run_and_report(*options) : std::get<ExitCode>(parsed));
  } catch (const std::exception& error) {
    return static_cast<int>(complain(error.what()));
  }
}
