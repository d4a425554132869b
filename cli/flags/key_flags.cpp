#include <simdjson.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/flags/client_flags.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

constexpr KeyVerb add_operation{"add", "added", "seen", true};
constexpr KeyVerb check_operation{"check", "present", "absent", false};
constexpr KeyVerb count_operation{"count", "counts", "", false};
constexpr KeyVerb remove_operation{"remove", "removed", "absent", true};
constexpr KeyVerb claim_operation{"claim", "claims", "", true};
constexpr KeyVerb release_operation{"release", "", "", true};

template <class Command>
Result<Invocation> finish_key_command(Command command) {
  if (!command.settings.empty() && !command.create)
    return fail(ErrorCode::invalid_request, "the settings of a filter need --create");
  if (command.keys.size() == 1 && command.keys.front() == bare_dash) command.keys.clear();
  std::ranges::transform(command.keys, command.keys.begin(), as_typed);
  if (command.export_file == "-")
    return fail(ErrorCode::invalid_request, "--file: stdin is for keys; name a file");
  return command;
}

void add_create_flags(CommandSpec& spec, KeyCommand& command) {
  spec.flags.push_back(
      toggle("create", "Make the filter if it is missing, with the settings below", command.create));
  add_setting_flags(spec, command.settings, false);
}

Flag only_flag(KeyCommand& command) {
  const KeyVerb& operation = command.operation;
  return option("only", "ANSWER",
                fmt::format("Print just the keys that are {} or {}", operation.field, operation.no),
                into(command.only, either(operation.field, operation.no)));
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
  if (operation.route == add_operation.route) add_create_flags(spec, *command);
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
  if (!operation.gives_numbers()) spec.flags.push_back(only_flag(*command));
  spec.flags.push_back({"KEY", "",
                        "The keys; with none, each line of stdin. After --, one may start with a dash", "",
                        Flag::Kind::operands, store_key});
  return spec;
}

CommandSpec many_command(const char* name, const char* help, const KeyVerb& operation) {
  const auto command = std::make_shared<KeyCommand>();
  command->operation = operation;
  command->many = true;
  CommandSpec spec = client_command(command, name, help);
  spec.finish = [command] { return finish_key_command(*command); };
  spec.flags.push_back(retry_flag(*command));
  spec.flags.push_back(only_flag(*command));
  if (operation.writes) add_create_flags(spec, *command);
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

Flag connections_flag(KeyCommand& command) {
  constexpr std::uint32_t most_connections = 64;
  return option("connections", "N", "Batches in flight",
                into(command.connections, count_up_to(most_connections)), "4");
}

Flag exec_flag(std::string& field, const char* help) {
  return option("exec", "COMMAND", help, into(field, non_empty("it is empty; give a shell command")));
}

Flag lease_for_flag(ClaimCommand& command) {
  Flag flag = option("lease-for", "TIME", "How long the claims last unless they are renewed",
                     into(command.lease_seconds, parse_seconds), "30s");
  flag.alias = "lease-seconds";
  return flag;
}

CommandSpec load_command() {
  const auto command = std::make_shared<KeyCommand>();
  command->only_count = command->hashes = true;
  CommandSpec spec = key_command(command, "load", "Add each line of a list of any size", add_operation);
  spec.flags.push_back(operand("FILE", "The list, or - for stdin", into_path(command->list)));
  spec.flags.push_back(connections_flag(*command));
  return spec;
}

Result<Duration> parse_settle(std::string_view text) {
  if (text == "0" || text == "0s" || text == "0S") return Duration{};
  const Result<std::uint64_t> seconds = parse_whole(text);
  return parse_duration_up_to(seconds ? fmt::format("{}s", *seconds) : std::string{text}, 24h)
      .map_error([&](const Error& error) {
        return make_error(error.code, "{} is not a time from 0 to 24h, such as 30s or 2min", quote(text));
      });
}

Result<Invocation> finish_rebuild(const RebuildCommand& command) {
  const auto refuse = [](const char* cause) { return fail(ErrorCode::invalid_request, "{}", cause); };
  if (std::ranges::count(std::array{!command.exec.empty(), !command.lists.empty(), command.abandon}, true) !=
      1)
    return refuse("rebuild needs exactly one of --exec COMMAND, files (- is stdin) and --abandon");
  if (std::ranges::count(command.lists, "-") > 1) return refuse("stdin can be read only once; give - once");
  if (command.keep_as == command.name) return refuse("--keep-as: give a name other than the filter's own");
  if (command.keep_seed && (command.settings.contains("seed") || command.settings.contains("like")))
    return refuse("--keep-seed cannot go with --seed or --like, which choose another seed");
  return command;
}

CommandSpec rebuild_command() {
  const auto command = std::make_shared<RebuildCommand>();
  command->only_count = true;
  CommandSpec spec =
      key_command(command, "rebuild", "Fill a filter anew from its source while it serves, then swap it in",
                  add_operation);
  std::vector<Flag>& flags = spec.flags;
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "create" || flag.name == "ttl"; });
  // The defaults that they name are those of a new filter.
  for (Flag& flag : flags) {
    if (flag.heading == settings_heading) flag.help = flag.help.substr(0, flag.help.rfind(" ("));
  }
  const auto store_list = [&lists = command->lists](std::string_view path) {
    return non_empty("it is empty; give a path")(as_typed(path)).map([&](const std::string& list) {
      lists.emplace_back(list);
    });
  };
  flags.insert(
      flags.end(),
      {{"FILE", "", "Lists of all the keys, or - for stdin, if no writer adds others", "",
        Flag::Kind::operands, store_list},
       exec_flag(command->exec, "A bash command that prints all the keys; safe while writers add"),
       option("settle", "TIME",
              "The wait before --exec: the longest that an added key takes to reach the source",
              into(command->settle, parse_settle), "30s"),
       option("keep-as", "OTHER", "Keep the old filter under this name", into(command->keep_as, parse_label)),
       toggle("keep-seed", "Hash as the old filter does, so that their exports differ little",
              command->keep_seed),
       allow_shrink_flag(command->allow_shrink),
       toggle("discard-adds", "Load FILE even if the filter has taken adds that it may lack",
              command->discard_adds),
       toggle("abandon", "Only end the rebuild that is under way", command->abandon),
       connections_flag(*command)});
  spec.finish = [command] { return finish_rebuild(*command); };
  return spec;
}

CommandSpec claim_command(ClaimAction action, const char* name, const char* help, const KeyVerb& operation) {
  const auto command = std::make_shared<ClaimCommand>();
  command->action = action;
  CommandSpec spec = answering_command(command, name, help, operation);
  const auto store_lease = into(command->lease, parse_label);
  if (action == ClaimAction::claim) {
    spec.flags.push_back(option("lease", "ID", "Renew the claims of this lease", store_lease));
    spec.flags.push_back(lease_for_flag(*command));
  } else {
    spec.flags.push_back(required("lease", "ID", "The lease that claim printed", store_lease));
  }
  spec.finish = [command] { return finish_key_command(*command); };
  return spec;
}

CommandSpec dedup_command() {
  const auto command = std::make_shared<ClaimCommand>();
  command->action = ClaimAction::dedup;
  command->only = true;
  command->streams = true;
  CommandSpec spec =
      key_command(command, "dedup",
                  "Pass on the new lines of stdin. Use --exec if none may be lost; without it they go to "
                  "stdout, at most once",
                  add_operation);
  spec.flags.push_back(
      exec_flag(command->exec,
                "A bash command that reads a batch of new lines. They count as seen once it exits with 0"));
  spec.flags.push_back(option("batch", "N", "The most lines for one run of --exec",
                              into(command->batch_lines, count_up_to(limits::request_keys)), "1000"));
  spec.flags.push_back(lease_for_flag(*command));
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
    return command->exec.empty() ? finish_key_command<KeyCommand>(*command) : finish_key_command(*command);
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
          many_command("add-many", "Add each line of stdin: a filter's name, a tab and a key", add_operation),
          many_command("check-many", "Check each line of stdin: a filter's name, a tab and a key",
                       check_operation),
          load_command(),
          rebuild_command(),
          dedup_command(),
          claim_command(ClaimAction::claim, "claim",
                        "Reserve new keys for a while, to add them once they are handled", claim_operation),
          claim_command(ClaimAction::release, "release",
                        "Give up claims, so that others can have the keys at once", release_operation)};
}

}  // namespace bloomery
