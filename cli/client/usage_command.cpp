#include "cli/client/usage_command.hpp"

#include "cli/client/fields.hpp"
#include "cli/client/progress.hpp"

namespace bloomery {
namespace {

constexpr std::uint32_t default_ranked_filters = 20;

// The name comes last, since it may have any width.
constexpr auto ranking_row = "{:<8}  {:>10}  {:>12}  {:>6}  {:>12}  {:>12}  {:<20}  {}\n";

std::string ranking_table(const Json& reply) {
  std::string text =
      fmt::format(ranking_row, "TYPE", "SIZE", "KEYS", "FILL", "CHECKS", "HITS", "LAST ADD", "NAME");
  for (const Json& filter : reply.at("filters")) {
    const Json& last_add = filter.at("last_add_at");
    constexpr std::size_t to_the_second = 19;
    text +=
        fmt::format(ranking_row, unquoted(filter.at("type")), size_text(filter.at("bytes")),
                    filter.at("count").dump(), fmt::format("{:.0f}%", 100 * filter.at("fill").get<double>()),
                    filter.at("checks").dump(), filter.at("hits").dump(),
                    last_add.is_null() ? "-" : unquoted(last_add).substr(0, to_the_second) + 'Z',
                    unquoted(filter.at("name")));
  }
  const Json& all = reply.at("usage");
  return text +
         fmt::format(ranking_row, "total", size_text(all.at("bytes")), all.at("count").dump(), "",
                     all.at("checks").dump(), all.at("hits").dump(), "",
                     fmt::format("({} of {} shown)", reply.at("filters").size(), all.at("filters").dump()));
}

}  // namespace

Result<Outcome> show_usage(Caller& caller, const FilterCommand& command) {
  return caller.get("/v1/usage?prefix=" + path_segment(command.name)).map(fields_of);
}

Result<Outcome> rank_filters(Caller& caller, const FilterCommand& command) {
  return caller
      .get(fmt::format("/v1/filters?prefix={}&sort={}&limit={}", path_segment(command.name),
                       path_segment(command.sort), command.limit.value_or(default_ranked_filters)))
      .and_then([&command](const std::string& body) {
        const Json reply = Json::parse(body);
        if (!command.json) return write_out(stdout, ranking_table(reply));
        std::string lines;
        for (const Json& filter : reply.at("filters")) lines += json_line(filter) + '\n';
        return write_out(stdout, lines);
      })
      .map([] { return Outcome{}; });
}

}  // namespace bloomery
