#include <unistd.h>

#include <deque>
#include <iostream>
#include <set>

#include "cli/client/caller.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {
namespace {

constexpr std::size_t drops_at_once = 32;

// Also under --if-exists, since whoever typed it believes that many filters are gone now.
std::optional<Error> mistaken_pattern(const std::string& name) {
  const std::size_t wild = name.find('*');
  if (wild == name.npos) return std::nullopt;
  return make_error(ErrorCode::filter_not_found,
                    "there is no filter {}, and drop takes no patterns; for all names that start alike, use "
                    "--prefix {}",
                    quote(name), wild > 0 ? quote(name.substr(0, wild)) : "TEXT");
}

// Prints the name's line, and gives the exit code that it would have alone.
int report_drop(const DropCommand& command, const std::string& name, const Result<std::string>& reply) {
  return report_outcome(command, stdout, [&]() -> Result<Outcome> {
    const bool missing = failed_with(reply, ErrorCode::filter_not_found);
    if (auto error = missing ? mistaken_pattern(name) : std::nullopt) return fail(*std::move(error));
    if (!reply && !(missing && command.if_exists)) return fail(reply.error());
    return Outcome{{{"name", name}, {"dropped", reply.has_value()}},
                   fmt::format("{} {}.", reply ? "Dropped" : "There is no filter", quote(name))};
  });
}

// A name that fails stops no other, unless none could succeed.
int drop_names(const DropCommand& command) {
  std::set<std::string_view> seen;
  std::vector<std::string> names;
  std::ranges::copy_if(command.names, std::back_inserter(names),
                       [&seen](const std::string& name) { return seen.insert(name).second; });
  std::deque<Caller> callers;
  const auto begin = [&](std::size_t at) {
    if (at < drops_at_once) callers.emplace_back(command);
    callers[at % drops_at_once].begin(Caller::Effect::writes, "DELETE", filter_path(names[at]));
  };
  int code = 0;
  for (std::size_t begun = 0, at = 0; at < names.size(); ++at) {
    while (begun < std::min(names.size(), at + drops_at_once)) begin(begun++);
    const Result<std::string> reply = callers[at % drops_at_once].finish();
    const int own = report_drop(command, names[at], reply);
    if (code == 0 || own == exit_code::failure) code = own;
    const bool hopeless = failed_with(reply, ErrorCode::unavailable) ||
                          failed_with(reply, ErrorCode::unauthorized) ||
                          failed_with(reply, ErrorCode::forbidden);
    if (hopeless && at + 1 < names.size()) {
      fmt::print(stderr, "bloomery: stopped at {}; the {} names after it may still have their filters\n",
                 quote(names[at]), names.size() - at - 1);
      break;
    }
  }
  return code;
}

// False if there is nothing to drop.
Result<bool> confirm_drop(Caller& caller, const std::string& prefix) {
  const Result<std::string> usage = caller.get("/v1/usage?prefix=" + path_segment(prefix));
  if (!usage) return fail(usage.error());
  const std::uint64_t count = Json::parse(*usage).at("filters");
  if (count == 0) return false;
  const std::string at_stake =
      fmt::format("{} {} with {}", count, count == 1 ? "filter starts" : "filters start", quote(prefix));
  if (isatty(STDIN_FILENO) == 0)
    return fail(ErrorCode::invalid_request, "{}, and there is no terminal to ask; give --yes", at_stake);
  fmt::print(stderr, "{}. Drop for good? [y/N] ", at_stake);
  std::string line;
  std::getline(std::cin, line);
  std::string answer;
  for (const char letter : line) {
    if (letter > ' ') answer += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (answer == "y" || answer == "yes") return true;
  return fail(ErrorCode::invalid_request, "nothing was dropped");
}

Result<Outcome> drop_prefix(const DropCommand& command) {
  Caller caller{command};
  const Result<bool> wanted = command.yes ? true : confirm_drop(caller, command.prefix);
  if (!wanted) return fail(wanted.error());
  std::uint64_t dropped = 0;
  if (*wanted) {
    const Result<std::string> reply =
        caller.write("DELETE", "/v1/filters?prefix=" + path_segment(command.prefix));
    if (!reply) return fail(reply.error());
    dropped = Json::parse(*reply).at("dropped");
  }
  if (dropped == 0 && command.prefix.ends_with('*')) {
    return fail(ErrorCode::filter_not_found,
                "no filter starts with {}; --prefix is no pattern, so leave out the *",
                quote(command.prefix));
  }
  return Outcome{{{"prefix", command.prefix}, {"dropped", dropped}},
                 dropped == 0 ? fmt::format("No filter starts with {}.", quote(command.prefix))
                              : fmt::format("Dropped {} {}.", dropped, dropped == 1 ? "filter" : "filters")};
}

}  // namespace

int run(const DropCommand& command) {
  if (command.prefix.empty()) return drop_names(command);
  return report_outcome(command, stdout, [&] { return drop_prefix(command); });
}

}  // namespace bloomery
