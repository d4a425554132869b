#pragma once

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/files.hpp"
#include "cli/client/signals.hpp"
#include "cli/flags/flags.hpp"
#include "common/base/quote.hpp"

namespace bloomery {

using Json = nlohmann::ordered_json;

// 2 is for wrong flags.
namespace exit_code {
constexpr int failure = 1;
constexpr int name_in_use = 3;
constexpr int no_such_filter = 4;
constexpr int filter_full = 5;
constexpr int would_lose_keys = 6;
constexpr int filling = 7;
constexpr int rebuilding = 8;
}  // namespace exit_code

// What a command has to say: `json` under --json, and else `text`. With no text, it has said it all already.
struct Outcome {
  Json json;
  std::string text;
  int code = 0;
};

[[nodiscard]] inline std::string json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Quoted, and only the first few of many. `count` is of all, if `names` are only the first.
[[nodiscard]] inline std::string names_text(const std::vector<std::string>& names, std::size_t count = 0) {
  constexpr std::size_t most = 10;
  std::string text;
  for (std::size_t index = 0; index < names.size() && index < most; ++index)
    text += fmt::format("{}{}", index == 0 ? "" : ", ", quote(names[index]));
  count = std::max(count, names.size());
  return count > most ? fmt::format("{} and {} more", text, count - most) : text;
}

[[nodiscard]] inline Error no_router(const ClientOptions& options) {
  return make_error(ErrorCode::unavailable, "{} does not answer as a router does; check --url",
                    to_string(options.router));
}

// Runs a command, writes its outcome to `out` or its error to stderr, and returns the exit code.
template <class Run>
int report_outcome(const ClientOptions& options, std::FILE* out, Run run) {
  Result<Outcome> outcome;
  try {
    outcome = run();
  } catch (const Json::exception&) {
    outcome = fail(no_router(options));
  }
  if (outcome && !outcome->text.empty()) {
    const Result<void> written =
        write_out(out, (options.json ? json_line(outcome->json) : outcome->text) + '\n');
    if (!written) outcome = fail(written.error());
  }
  if (outcome) return outcome->code;
  const auto& [cause, message] = outcome.error();
  int code = exit_code::failure;
  if (cause == ErrorCode::filter_exists) code = exit_code::name_in_use;
  if (cause == ErrorCode::filter_not_found) code = exit_code::no_such_filter;
  if (cause == ErrorCode::filter_full) code = exit_code::filter_full;
  if (cause == ErrorCode::would_shrink) code = exit_code::would_lose_keys;
  if (cause == ErrorCode::filling) code = exit_code::filling;
  if (cause == ErrorCode::rebuilding) code = exit_code::rebuilding;
  return Exit{code, fmt::format("bloomery: {}\n", message)}.report();
}

// The same for a command that has work to wind up when a signal comes. It says how that went, and then ends
// by the signal. `run` is given the place for its HeldSignals.
template <class Run>
int report_outcome_past_signals(const ClientOptions& options, Run run) {
  survive_failed_writes();
  std::optional<HeldSignals> signals;
  const int code = report_outcome(options, stdout, [&] { return run(signals); });
  if (signals && code != 0) signals->release();
  return code;
}

}  // namespace bloomery
