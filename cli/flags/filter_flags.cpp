#include "cli/flags/client_flags.hpp"

namespace bloomery {
namespace {

void add_change_flags(CommandSpec& spec, const std::shared_ptr<FilterCommand>& command) {
  const auto store_idle = [&settings = command->settings](std::string_view text) {
    return parse_lifetime(text).map([&](std::optional<std::uint64_t> seconds) {
      settings["idle_seconds"] =
          seconds ? TypedSettings::mapped_type{*seconds} : TypedSettings::mapped_type{nullptr};
    });
  };
  spec.flags.push_back({"idle", "TIME", "Drop the filter once it has had no add for this long; or never", "",
                        Flag::Kind::optional, store_idle, "", "idle-seconds"});
  CommandSpec of_create;
  add_setting_flags(of_create, command->settings, true);
  for (const auto& [name, help] :
       {std::pair{"window", "For a rolling filter: how long it keeps the keys that are added from now on"},
        std::pair{"capacity", "For a rolling filter: the keys of one window, such as 1e6"},
        std::pair{"error-rate", "For a rolling filter: the rate of its generations to come, such as 0.1%"}}) {
    spec.flags.push_back(*std::ranges::find(of_create.flags, name, &Flag::name));
    spec.flags.back().help = help;
  }
  spec.finish = [command]() -> Result<Invocation> {
    if (command->settings.empty())
      return fail(ErrorCode::invalid_request, "give a setting, such as --idle 30d");
    return *command;
  };
}

CommandSpec filter_command(FilterAction action, const char* name, const char* help) {
  using enum FilterAction;
  const auto command = std::make_shared<FilterCommand>();
  command->action = action;
  CommandSpec spec = client_command(command, name, help);
  std::vector<Flag>& flags = spec.flags;
  flags.push_back(retry_flag(*command));
  if (action == info) add_info_flags(spec, command);
  if (action != list && action != usage && action != plan && action != info)
    flags.push_back(name_operand(command->name));
  if (action == create || action == plan) add_setting_flags(spec, command->settings, action == plan);
  if (action == change) add_change_flags(spec, command);
  if (action == list || action == usage) {
    const auto any_text = [](std::string_view text) { return Result<std::string>{text}; };
    flags.push_back(option("prefix", "TEXT", "Only names that start so", into(command->name, any_text)));
  }
  if (action == list) {
    flags.push_back(
        option("sort", "ORDER", "Show the top ones in a table: by bytes, count, fill, checks or idle",
               into(command->sort, non_empty("it is empty; give bytes, count, fill, checks or idle"))));
    const auto parse_limit = [](std::string_view text) { return parse_count(text, UINT32_MAX); };
    flags.push_back(option("limit", "N", "At most so many. With --sort 20 by default, and 1000 at most",
                           into(command->limit, parse_limit)));
  }
  if (action == replace || action == merge) {
    flags.push_back(required(
        "from", "OTHER",
        action == merge ? "The filter to read, which stays" : "The filter that takes NAME, and loses its own",
        into(command->from, parse_label)));
  }
  if (action == replace) flags.push_back(allow_shrink_flag(command->allow_shrink));
  if (action == expire) {
    flags.push_back(operand("TIME", "From now, such as 90, 12h or 7d; or never",
                            into(command->ttl_seconds, parse_lifetime)));
  }
  return spec;
}

CommandSpec drop_command() {
  const auto command = std::make_shared<DropCommand>();
  CommandSpec spec = client_command(command, "drop", "Delete filters, by name or by prefix");
  const auto store_name = [command](std::string_view text) {
    return into(command->names.emplace_back(), parse_label)(as_typed(text));
  };
  spec.flags.push_back(retry_flag(*command));
  spec.flags.push_back(
      {"NAME", "", "The filters' names, unless there is --prefix", "", Flag::Kind::operands, store_name});
  spec.flags.push_back(toggle("if-exists", "Succeed also if there is no such filter", command->if_exists));
  const auto store_prefix = into_once(command->prefix, "it is empty, and would fit every filter");
  spec.flags.push_back(option("prefix", "TEXT", "Every filter whose name starts so", store_prefix));
  spec.flags.back().only_typed = true;
  spec.flags.push_back(toggle("yes", "With --prefix: do not ask first", command->yes));
  spec.flags.back().only_typed = true;
  spec.finish = [command]() -> Result<Invocation> {
    if (command->names.empty() == command->prefix.empty())
      return fail(ErrorCode::invalid_request, "drop needs NAME or --prefix TEXT, and not both");
    return *command;
  };
  return spec;
}

}  // namespace

std::vector<CommandSpec> filter_commands() {
  using enum FilterAction;
  return {filter_command(create, "create", "Make a filter"),
          filter_command(info, "info", "Show a filter's settings and fill"),
          filter_command(partitions, "partitions", "Show where a filter's partitions lie, in hash order"),
          filter_command(list, "list", "Print the names of the filters, or a table of the top ones"),
          filter_command(usage, "usage", "Show the totals of all filters, or of those under a prefix"),
          drop_command(),
          filter_command(plan, "plan", "Show the size that a filter would have"),
          filter_command(replace, "replace", "Give a filter's name to another, with no gap for readers"),
          filter_command(merge, "merge", "Add the keys of another filter"),
          filter_command(change, "change", "Change a filter's settings, and keep its keys"),
          filter_command(expire, "expire", "Set or clear the time at which a filter is dropped")};
}

}  // namespace bloomery
