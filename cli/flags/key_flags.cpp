#include <simdjson.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/flags/client_flags.hpp"
#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

constexpr KeyVerb add_operation{"add", "added", "seen", true};
constexpr KeyVerb check_operation{"check", "present", "absent", false};
constexpr KeyVerb count_operation{"count", "counts", "", false};
constexpr KeyVerb remove_operation{"remove", "removed", "absent", true};

Result<Invocation> finish_key_command(KeyCommand command) {
  if (!command.settings.empty() && !command.create)
    return fail(ErrorCode::invalid_request, "the settings of a filter need --create");
  if (command.keys.size() == 1 && command.keys.front() == bare_dash) command.keys.clear();
  std::ranges::transform(command.keys, command.keys.begin(), as_typed);
  if (command.export_file == "-")
    return fail(ErrorCode::invalid_request, "--file: stdin is for keys; name a file");
  return command;
}

// With the flags that every command on keys takes.
CommandSpec key_command(const std::shared_ptr<KeyCommand>& command, const char* name, const std::string& help,
                        const KeyVerb& operation) {
  command->operation = operation;
  CommandSpec spec = client_command(command, name, help);
  spec.finish = [command] { return finish_key_command(*command); };
  const auto parse_encoding = [](std::string_view text) {
    return parse_either(text, "hex", "base64").map([](bool hex) {
      return std::string{hex ? "hex" : "base64"};
    });
  };
  spec.flags.push_back(retry_flag(*command));
  spec.flags.push_back(option("encoding", "NAME", "hex or base64, for keys that stand for bytes",
                              into(command->encoding, parse_encoding)));
  // That of a read is among its operands.
  if (operation.writes) spec.flags.push_back(name_operand(command->name));
  if (operation.route == add_operation.route) {
    spec.flags.push_back(
        toggle("create", "Make the filter if it is missing, with the settings below", command->create));
    add_setting_flags(spec, command->settings, false);
  }
  return spec;
}

// Prints an answer for each key.
CommandSpec answering_command(const std::shared_ptr<KeyCommand>& command, const char* name,
                              const std::string& help, const KeyVerb& operation) {
  CommandSpec spec = key_command(command, name, help, operation);
  const auto store_key = [&keys = command->keys](std::string_view key) -> Result<void> {
    if (!simdjson::validate_utf8(key) || key.size() > limits::key_bytes) {
      return fail(ErrorCode::invalid_request, "one is not UTF-8, or has over {} bytes; see --encoding",
                  limits::key_bytes);
    }
    keys.emplace_back(key);
    return {};
  };
  if (!operation.gives_numbers()) {
    spec.flags.push_back(option(
        "only", "ANSWER", fmt::format("Print just the keys that are {} or {}", operation.field, operation.no),
        into(command->only, either(operation.field, operation.no))));
  }
  spec.flags.push_back({"KEY", "",
                        "The keys; with none, each line of stdin. After --, one may start with a dash", "",
                        Flag::Kind::operands, store_key});
  return spec;
}

Flag follow_flag(KeyCommand& command) {
  return toggle("follow", "Go on when another filter takes the name", command.follow);
}

// Asks a router, or an exported file.
CommandSpec reading_command(const char* name, const std::string& help, const KeyVerb& operation) {
  const auto command = std::make_shared<KeyCommand>();
  command->connections = 4;
  CommandSpec spec = answering_command(command, name, help, operation);
  Flag& operands = spec.flags.back();
  operands.name = "NAME_AND_KEYS";
  operands.help =
      "The filter's name, unless there is --file, and then keys. With no keys, each line of stdin";
  spec.flags.push_back(
      option("file", "EXPORT", "Ask this exported filter, with no server", into_path(command->export_file)));
  spec.flags.push_back(format_flag(command->guava));
  spec.flags.push_back(follow_flag(*command));
  spec.finish = [command]() -> Result<Invocation> {
    if (!command->export_file.empty()) return finish_key_command(*command);
    if (command->keys.empty())
      return fail(ErrorCode::invalid_request, "{} needs NAME, or --file EXPORT", command->operation.route);
    const Result<std::string> label = parse_label(as_typed(command->keys.front()));
    if (!label) return fail(ErrorCode::invalid_request, "NAME: {}", label.error().message);
    command->name = *label;
    command->keys.erase(command->keys.begin());
    return finish_key_command(*command);
  };
  return spec;
}

CommandSpec load_command() {
  constexpr std::uint32_t most_connections = 64;
  const auto command = std::make_shared<KeyCommand>();
  command->only_count = true;
  CommandSpec spec = key_command(command, "load", "Add each line of a list of any size", add_operation);
  spec.flags.push_back(operand("FILE", "The list, or - for stdin", into_path(command->list)));
  spec.flags.push_back(option("connections", "N", "Batches in flight",
                              into(command->connections, count_up_to(most_connections)), "4"));
  return spec;
}

CommandSpec dedup_command() {
  const auto command = std::make_shared<KeyCommand>();
  command->only = true;
  command->streams = true;
  CommandSpec spec =
      key_command(command, "dedup", "Add each line of stdin, and copy the new ones to stdout", add_operation);
  spec.flags.push_back(follow_flag(*command));
  // A false positive drops a line for good.
  std::ranges::find(spec.flags, "error-rate", &Flag::name)->help =
      "The most new lines to drop, as a rate; giving it asks for a bloom filter (1e-9)";
  std::ranges::find(spec.flags, "type", &Flag::name)->help = filter::type_names() + " (set)";
  spec.finish = [command] {
    constexpr std::array of_other_types{"type", "like", "window_seconds", "error_rate", "expansion"};
    command->prefers_set = std::ranges::none_of(
        of_other_types, [&](const char* setting) { return command->settings.contains(setting); });
    // No Bloom filter can stand in for a set whose layout is named.
    if (command->settings.contains("layout") && std::exchange(command->prefers_set, false))
      command->settings["type"] = std::string{"set"};
    if (command->create && !command->settings.contains("like"))
      command->settings.try_emplace("error_rate", limits::min_error_rate);
    return finish_key_command(*command);
  };
  return spec;
}

}  // namespace

std::vector<CommandSpec> key_commands() {
  return {answering_command(std::make_shared<KeyCommand>(), "add", "Add keys, and say which are new",
                            add_operation),
          reading_command("check", "Say whether keys are probably present, or absent", check_operation),
          reading_command("count",
                          fmt::format("Say how many times a {} filter holds each key",
                                      filter::type_names(filter::Capability::count)),
                          count_operation),
          answering_command(
              std::make_shared<KeyCommand>(), "remove",
              fmt::format("Remove keys from a {} filter", filter::type_names(filter::Capability::remove)),
              remove_operation),
          load_command(),
          dedup_command()};
}

}  // namespace bloomery
