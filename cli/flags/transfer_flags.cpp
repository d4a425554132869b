#include "cli/flags/client_flags.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

void add_export_flags(CommandSpec& spec, const std::shared_ptr<TransferCommand>& command) {
  spec.flags.push_back(toggle("overwrite", "Replace the file if it exists", command->overwrite));
  spec.flags.push_back(toggle("if-changed", "Leave the file alone if it is current, and else replace it",
                              command->if_changed));
  spec.finish = [command]() -> Result<Invocation> {
    if (command->if_changed && command->path == "-")
      return fail(ErrorCode::invalid_request, "--if-changed compares with a file; name one in place of -");
    return *command;
  };
}

Flag::Store store_only_name(const std::shared_ptr<TransferCommand>& command) {
  return [command](std::string_view text) {
    return parse_label(as_typed(text)).map([&](std::string name) {
      command->names.push_back(std::move(name));
    });
  };
}

Result<Invocation> checked_selection(const TransferCommand& command) {
  for (const std::string& name : command.names) {
    if (!name.starts_with(command.prefix))
      return fail(ErrorCode::invalid_request, "{} does not start with --prefix; give only one of them",
                  quote(name));
  }
  return command;
}

void add_selection_flags(CommandSpec& spec, const std::shared_ptr<TransferCommand>& command) {
  const auto store_list = [command](std::string_view text) {
    return into_path(command->exclusion_lists.emplace_back())(text);
  };
  const auto store_prefix = into_once(command->prefix, "it is empty; leave it out to take all");
  for (Flag flag :
       {option("prefix", "TEXT", "Only the filters and templates whose names start so", store_prefix),
        option("only", "NAME", "Only this filter; may be repeated", store_only_name(command)),
        option("exclude-from", "FILE", "Leave out the filters named in this file, one a line", store_list)}) {
    flag.only_typed = true;
    spec.flags.push_back(std::move(flag));
  }
  spec.finish = [command] { return checked_selection(*command); };
}

void add_restore_flags(CommandSpec& spec, const std::shared_ptr<TransferCommand>& command) {
  using Expired = TransferCommand::Expired;
  const auto store_expired = [command](std::string_view text) -> Result<void> {
    command->expired = parse_either(text, "skip", "skip") ? Expired::skip : Expired::restore;
    if (command->expired == Expired::skip) return {};
    return into(command->expired_ttl_seconds, parse_lifetime)(text);
  };
  spec.flags.push_back(
      toggle("merge", "Keep the keys of both, where a filter has the same name", command->merge));
  spec.flags.push_back(option("expired", "TIME",
                              "For filters whose expiry has passed: a new one such as 7d, never, or skip",
                              store_expired));
  spec.flags.push_back(
      {"NAME", "", "Only these filters", "", Flag::Kind::operands, store_only_name(command)});
  spec.finish = [command]() -> Result<Invocation> {
    if (command->merge && command->overwrite)
      return fail(ErrorCode::invalid_request, "give only one of --merge and --overwrite");
    return checked_selection(*command);
  };
}

CommandSpec transfer_command(TransferAction action, const char* name, const char* help,
                             const char* path_help) {
  using enum TransferAction;
  const auto command = std::make_shared<TransferCommand>();
  command->action = action;
  CommandSpec spec = client_command(command, name, help);
  const bool one_filter = action == export_filter || action == import_filter;
  if (one_filter) {
    spec.flags.push_back(name_operand(command->name));
    spec.flags.push_back(format_flag(command->guava));
  }
  spec.flags.push_back(operand(one_filter ? "FILE" : "DIR", path_help, into_path(command->path)));
  if (action == export_filter) add_export_flags(spec, command);
  if (action == import_filter) {
    spec.flags.push_back(option("idle", "TIME", "Drop the filter once it has had no add for this long",
                                into(command->idle_seconds, parse_seconds)));
    spec.flags.back().alias = "idle-seconds";
  }
  if (action == import_filter || action == restore) {
    spec.flags.push_back(toggle("overwrite", "Replace a filter that has the same name", command->overwrite));
    spec.flags.push_back(toggle("no-aging",
                                "Do not count the time since the export, as when a clock was wrong",
                                command->ages, parse_opposite));
  }
  if (!one_filter) add_selection_flags(spec, command);
  if (action == backup) {
    spec.flags.push_back(toggle("no-pack", "Write a file for each filter, however many there are",
                                command->packs, parse_opposite));
  }
  if (action == restore) add_restore_flags(spec, command);
  return spec;
}

}  // namespace

void add_info_flags(CommandSpec& spec, const std::shared_ptr<FilterCommand>& command) {
  const auto of_file = std::make_shared<TransferCommand>();
  of_file->action = TransferAction::describe_export;
  const auto store_name = [command](std::string_view text) -> Result<void> {
    if (!command->name.empty()) return fail(ErrorCode::invalid_request, "give only one");
    return into(command->name, parse_label)(as_typed(text));
  };
  spec.flags.push_back(
      {"NAME", "", "The filter's name, unless there is --file", "", Flag::Kind::operands, store_name});
  spec.flags.push_back(
      option("file", "EXPORT", "Show this export and its version, with no server", into_path(of_file->path)));
  spec.flags.push_back(format_flag(of_file->guava));
  spec.finish = [command, of_file]() -> Result<Invocation> {
    if (command->name.empty() == of_file->path.empty())
      return fail(ErrorCode::invalid_request, "info needs NAME or --file EXPORT, and not both");
    if (of_file->path.empty()) return *command;
    of_file->json = command->json;
    return *of_file;
  };
}

std::vector<CommandSpec> transfer_commands() {
  using enum TransferAction;
  return {
      transfer_command(export_filter, "export", "Write a filter to a file", "The file, or - for stdout"),
      transfer_command(import_filter, "import", "Make a filter from an export", "The file, or - for stdin"),
      transfer_command(backup, "backup", "Export every filter into a folder", "A new or empty folder"),
      transfer_command(restore, "restore", "Import every filter of a backup", "The backup's folder")};
}

}  // namespace bloomery
