#include <algorithm>
#include <array>

#include "cli/client/caller.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/fields.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/usage_command.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

Json settings_object(const TypedSettings& settings) {
  Json object = Json::object();
  for (const auto& [name, value] : settings) std::visit([&](const auto& one) { object[name] = one; }, value);
  return object;
}

Result<Outcome> create_filter(Caller& caller, const FilterCommand& command) {
  return caller.write("PUT", filter_path(command.name), settings_body(command.settings))
      .map([&](const std::string& body) {
        const Json filter = Json::parse(body);
        return Outcome{filter, fmt::format("{} is ready. Memory: {}.", quote(command.name),
                                           size_text(filter.at("bytes")))};
      });
}

Result<Outcome> change_filter(Caller& caller, const FilterCommand& command) {
  return caller.write("PATCH", filter_path(command.name), settings_body(command.settings))
      .map([&](const std::string& body) {
        return Outcome{Json::parse(body), fmt::format("Changed {}.", quote(command.name))};
      });
}

Result<Outcome> describe_filter(Caller& caller, const FilterCommand& command) {
  return caller.get(filter_path(command.name)).map(fields_of);
}

Result<Outcome> list_partitions(Caller& caller, const FilterCommand& command) {
  return caller.get(filter_path(command.name) + "/partitions").map([](const std::string& body) {
    const Json reply = Json::parse(body);
    constexpr auto line = "{:>5}  {:>12}  {:>13}  {}";
    std::string text = fmt::format(line, "SHARD", "BYTES", "COUNT", "LEADER");
    for (const Json& row : reply.at("partitions")) {
      const Json& leader = row.at("leader");
      text += '\n' + fmt::format(line, row.at("shard").dump(), row.at("bytes").dump(), row.at("count").dump(),
                                 leader.is_null() ? "-" : unquoted(leader));
    }
    return Outcome{reply, text};
  });
}

// On stderr, since scripts take each line of a list for a name.
void note_rebuild(const Json& filter) {
  const std::string name = filter.at("name");
  if (filter.value("filling", false)) {
    fmt::print(stderr, "{} answers no checks until its first build is committed\n", quote(name));
  } else if (filter.value("rebuild", Json{}).is_string()) {
    fmt::print(stderr, "{} is being rebuilt\n", quote(name));
  }
}

Result<Outcome> list_filters(Caller& caller, const FilterCommand& command) {
  if (!command.sort.empty()) return rank_filters(caller, command);
  std::uint64_t left = command.limit ? *command.limit : UINT64_MAX;
  for (std::string after;;) {
    const Result<std::string> reply = caller.get(fmt::format(
        "/v1/filters?limit={}&prefix={}&after={}", std::min<std::uint64_t>(left, limits::page_filters),
        path_segment(command.name), path_segment(after)));
    if (!reply) return fail(reply.error());
    const Json page = Json::parse(*reply);
    std::string lines;
    for (const Json& filter : page.at("filters"))
      lines += (command.json ? json_line(filter) : filter.at("name").get<std::string>()) + '\n';
    if (const Result<void> written = write_out(stdout, lines); !written) return fail(written.error());
    if (!command.json) std::ranges::for_each(page.at("filters"), note_rebuild);
    left -= page.at("filters").size();
    if (page.at("next").is_null() || left == 0) return Outcome{};
    after = page.at("next");
  }
}

Result<Outcome> show_plan(Caller& caller, const FilterCommand& command) {
  std::string target = "/v1/plan";
  char joint = '?';
  for (const Json settings = settings_object(command.settings); const auto& [name, value] : settings.items())
    target += fmt::format("{}{}={}", std::exchange(joint, '&'), name, path_segment(unquoted(value)));
  return caller.get(target).map(fields_of);
}

// A replace or a merge.
Result<Outcome> take_from(Caller& caller, const FilterCommand& command) {
  const bool merges = command.action == FilterAction::merge;
  const char* route = merges ? "/merge" : "/replace";
  Json request{{"from", command.from}};
  if (command.allow_shrink) request["allow_shrink"] = true;
  return caller.write("POST", filter_path(command.name) + route, json_line(request))
      .map([&](const std::string& body) {
        const Json filter = Json::parse(body);
        return Outcome{filter,
                       fmt::format("{} {} with {}. Keys: about {}.", merges ? "Merged" : "Replaced",
                                   quote(command.name), quote(command.from), filter.at("count").dump())};
      });
}

Result<Outcome> expire_filter(Caller& caller, const FilterCommand& command) {
  const std::string path = filter_path(command.name) + "/expiry";
  const std::optional<std::uint64_t> ttl = command.ttl_seconds;
  const Result<std::string> reply =
      ttl ? caller.write("PUT", path, json_line({{"ttl_seconds", *ttl}})) : caller.write("DELETE", path);
  if (!reply) return fail(reply.error());
  return Outcome{{{"name", command.name}, {"ttl_seconds", ttl ? Json(*ttl) : Json{}}},
                 fmt::format("{} {}.", quote(command.name),
                             ttl ? fmt::format("expires in {} s", *ttl) : "never expires")};
}

}  // namespace

std::string settings_body(const TypedSettings& settings) { return json_line(settings_object(settings)); }

int run(const FilterCommand& command) {
  // In FilterAction's order.
  constexpr std::array actions{create_filter, describe_filter, list_filters,    show_plan,     take_from,
                               take_from,     expire_filter,   list_partitions, change_filter, show_usage};
  Caller caller{command};
  return report_outcome(
      command, stdout, [&] { return actions.at(static_cast<std::size_t>(command.action))(caller, command); });
}

}  // namespace bloomery
