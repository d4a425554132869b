#include "cli/flags/client_flags.hpp"

namespace bloomery {
namespace {

struct FilterVerb {
  FilterAction action;
  const char* name;
  const char* help;
};

constexpr auto filter_verbs = std::to_array<FilterVerb>({
    {FilterAction::create, "create", "Make a filter"},
    {FilterAction::info, "info", "Show a filter's settings and fill"},
    {FilterAction::list, "list", "Print the names of the filters"},
    {FilterAction::drop, "drop", "Delete a filter"},
    {FilterAction::plan, "plan", "Show the size that a filter would have"},
    {FilterAction::replace, "replace", "Give a filter's name to another, with no gap for readers"},
    {FilterAction::merge, "merge", "Add the keys of another filter"},
    {FilterAction::expire, "expire", "Set or clear the time at which a filter is dropped"},
});

CommandSpec filter_command(const FilterVerb& verb) {
  using enum FilterAction;
  const auto command = std::make_shared<FilterCommand>();
  const FilterAction action = command->action = verb.action;
  CommandSpec spec = client_command(command, verb.name, verb.help);
  std::vector<Flag>& flags = spec.flags;
  flags.push_back(retry_flag(*command));
  if (action != list && action != plan) flags.push_back(name_operand(command->name));
  if (action == create || action == plan) add_setting_flags(spec, command->settings, action == plan);
  if (action == list) {
    const auto any_text = [](std::string_view text) { return Result<std::string>{text}; };
    flags.push_back(option("prefix", "TEXT", "Only names that start so", into(command->name, any_text)));
  }
  if (action == drop) {
    flags.push_back(toggle("if-exists", "Succeed also if there is no such filter", command->if_exists));
  }
  if (action == replace || action == merge) {
    flags.push_back(required(
        "from", "OTHER",
        action == merge ? "The filter to read, which stays" : "The filter that takes NAME, and loses its own",
        into(command->from, parse_label)));
  }
  if (action == expire) {
    flags.push_back(operand("TIME", "From now, such as 90, 12h or 7d; or never",
                            into(command->ttl_seconds, parse_lifetime)));
  }
  return spec;
}

}  // namespace

std::vector<CommandSpec> filter_commands() {
  std::vector<CommandSpec> table;
  for (const FilterVerb& verb : filter_verbs) table.push_back(filter_command(verb));
  return table;
}

}  // namespace bloomery
