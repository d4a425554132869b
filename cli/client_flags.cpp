#include <simdjson.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/flag_table.hpp"
#include "cli/flag_values.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/net/secret.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

Result<void> store_router_url(ClientOptions& options, std::string_view text) {
  constexpr std::string_view https = "https://";
  options.https = text.size() > https.size() && strncasecmp(text.data(), https.data(), https.size()) == 0;
  std::string_view rest = text.substr(options.https ? https.size() : 0);
  const Result<Address> address = parse_http_url(options.https ? fmt::format("http://{}", rest) : rest);
  if (!address) {
    return fail(ErrorCode::invalid_request, "{} is not of the form http://HOST:PORT or https://HOST:PORT",
                quote(text.find('@') == std::string_view::npos ? text : "a URL with credentials"));
  }
  options.router = *address;
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (options.https && address->port == 80 && !rest.ends_with(":80")) options.router.port = 443;
  return {};
}

Result<std::filesystem::path> parse_client_path(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_request, "it is empty; give a path");
  return std::filesystem::path{text};
}

Result<bool> parse_opposite(std::string_view text) { return parse_switch(text).map(std::logical_not{}); }

std::vector<Flag> flags_of_every_client(ClientOptions& options) {
  const auto from_file = [](std::string_view path) { return read_secret_file(path); };
  return {{"url", "URL", "A router, by http or https", fmt::format("http://{}", default_http_address),
           Kind::optional, [&options](std::string_view text) { return store_router_url(options, text); }},
          {"token", "TOKEN", "The token that the router asks for", "", Kind::optional,
           into(options.token, parse_secret)},
          {"token-file", "FILE", "The same, from a file", "", Kind::optional, into(options.token, from_file)},
          {"ca-file", "FILE", "Certificates to trust for https, in place of the system's", "", Kind::optional,
           into(options.ca_file, parse_client_path)},
          {"json", "", "Print the outcome as JSON", "", Kind::toggle, into(options.json, parse_switch)}};
}

Flag retry_flag(ClientOptions& options) {
  const auto parse = [](std::string_view text) { return parse_duration_up_to(text, 5min); };
  return {"retry-for", "TIME",         "How long to repeat a request while the router is unavailable",
          "1min",      Kind::optional, into(options.retry_for, parse)};
}

Flag name_operand(std::string& name) {
  return {"NAME", "", "The filter's name", "", Kind::operand, into(name, parse_label)};
}

// Reads one of two words, in any letter case.
auto is_word(std::string_view yes, std::string_view no) {
  return [yes, no](std::string_view text) -> Result<bool> {
    for (const std::string_view word : {yes, no}) {
      if (text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0)
        return word == yes;
    }
    return fail(ErrorCode::invalid_request, "{} is not {} or {}", quote(text), yes, no);
  };
}

Flag format_flag(bool& guava) {
  return {"format",   "FORMAT",       "The file's format: bloomery, or guava for a classic filter",
          "bloomery", Kind::optional, into(guava, is_word("guava", "bloomery"))};
}

void add_setting_flags(CommandSpec& spec, TypedSettings& settings, bool only_of_size) {
  const auto add = [&](const char* flag, const char* value, const char* setting, const std::string& help,
                       auto parse) {
    const auto store = [&settings, setting, parse](std::string_view text) {
      return parse(text).map([&](auto parsed) { settings[setting] = std::move(parsed); });
    };
    const bool is_time = std::string_view{value} == "TIME";
    spec.flags.push_back({flag, value, help, "", *value == 0 ? Kind::toggle : Kind::optional, store,
                          settings_heading, is_time ? fmt::format("{}-seconds", flag) : ""});
  };
  add("capacity", "N", "capacity", "Expected keys, such as 1e6 (100000)", parse_whole);
  add("error-rate", "RATE", "error_rate", "The ceiling on false positives, such as 0.001 or 0.1% (1%)",
      parse_rate);
  add("type", "TYPE", "type", fmt::format("{} ({})", filter::type_names(), filter::Goal{}.kind().name()),
      parse_label);
  add("window", "TIME", "window_seconds", "How long a rolling filter keeps a key, such as 7d", parse_seconds);
  add("no-grow", "", "grow", "Refuse keys beyond the capacity", parse_opposite);
  add("expansion", "N", "expansion", "How many times larger each new layer is (2)", parse_whole);
  add("partitions", "N", "partitions", "Fixed for life (by size)", parse_whole);
  if (only_of_size) return;
  add("seed", "N", "seed", "Of the hash (random)", parse_whole);
  add("like", "NAME", "like", "Copy this filter's settings and seed, so that the two can merge", parse_label);
  add("ttl", "TIME", "ttl_seconds", "When the whole filter expires, such as 12h (never)", parse_seconds);
}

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

Result<std::optional<std::uint64_t>> parse_lifetime(std::string_view text) {
  if (is_word("never", "none")(text)) return std::nullopt;
  return parse_seconds(text);
}

CommandSpec filter_command(const FilterVerb& verb) {
  using enum FilterAction;
  const auto command = std::make_shared<FilterCommand>();
  const FilterAction action = command->action = verb.action;
  CommandSpec spec{
      .name = verb.name, .help = verb.help, .flags = flags_of_every_client(*command), .finish = [command] {
        return Command{*command};
      }};
  std::vector<Flag>& flags = spec.flags;
  flags.push_back(retry_flag(*command));
  if (action != list && action != plan) flags.push_back(name_operand(command->name));
  if (action == create || action == plan) add_setting_flags(spec, command->settings, action == plan);
  if (action == list) {
    const auto any_text = [](std::string_view text) { return Result<std::string>{text}; };
    flags.push_back(
        {"prefix", "TEXT", "Only names that start so", "", Kind::optional, into(command->name, any_text)});
  }
  if (action == drop) {
    flags.push_back({"if-exists", "", "Succeed also if there is no such filter", "", Kind::toggle,
                     into(command->if_exists, parse_switch)});
  }
  if (action == replace || action == merge) {
    flags.push_back({"from", "OTHER",
                     action == merge ? "The filter to read, which stays"
                                     : "The filter that takes NAME, and loses its own",
                     "", Kind::required, into(command->from, parse_label)});
  }
  if (action == expire) {
    flags.push_back({"TIME", "", "From now, such as 90, 12h or 7d; or never", "", Kind::operand,
                     into(command->ttl_seconds, parse_lifetime)});
  }
  return spec;
}

constexpr KeyOperation add_operation{"add", "added", "seen", true};
constexpr KeyOperation check_operation{"check", "present", "absent", false};
constexpr KeyOperation remove_operation{"remove", "removed", "absent", true};

std::string as_typed(std::string_view operand) { return std::string{operand == bare_dash ? "-" : operand}; }

Result<Command> finish_key_command(KeyCommand command) {
  if (!command.settings.empty() && !command.create)
    return fail(ErrorCode::invalid_request, "the settings of a filter need --create");
  if (command.keys.size() == 1 && command.keys.front() == bare_dash) command.keys.clear();
  std::ranges::transform(command.keys, command.keys.begin(), as_typed);
  if (command.export_file == "-")
    return fail(ErrorCode::invalid_request, "--file: stdin is for keys; name a file");
  return command;
}

// With the flags that every command on keys takes.
CommandSpec key_command(const std::shared_ptr<KeyCommand>& command, const char* name, const char* help,
                        const KeyOperation& operation) {
  command->operation = operation;
  CommandSpec spec{.name = name, .help = help, .flags = flags_of_every_client(*command), .finish = [command] {
                     return finish_key_command(*command);
                   }};
  const auto parse_encoding = [](std::string_view text) {
    return is_word("hex", "base64")(text).map([](bool hex) { return std::string{hex ? "hex" : "base64"}; });
  };
  spec.flags.push_back(retry_flag(*command));
  spec.flags.push_back({"encoding", "NAME", "hex or base64, for keys that stand for bytes", "",
                        Kind::optional, into(command->encoding, parse_encoding)});
  // That of `check` is among its operands.
  if (operation.writes) spec.flags.push_back(name_operand(command->name));
  if (operation.route == add_operation.route) {
    spec.flags.push_back({"create", "", "Make the filter if it is missing, with the settings below", "",
                          Kind::toggle, into(command->create, parse_switch)});
    add_setting_flags(spec, command->settings, false);
  }
  return spec;
}

// Prints an answer for each key.
CommandSpec answering_command(const std::shared_ptr<KeyCommand>& command, const char* name, const char* help,
                              const KeyOperation& operation) {
  CommandSpec spec = key_command(command, name, help, operation);
  const auto store_key = [&keys = command->keys](std::string_view key) -> Result<void> {
    if (!simdjson::validate_utf8(key) || key.size() > limits::key_bytes) {
      return fail(ErrorCode::invalid_request, "one is not UTF-8, or has over {} bytes; see --encoding",
                  limits::key_bytes);
    }
    keys.emplace_back(key);
    return {};
  };
  spec.flags.push_back({"only", "ANSWER",
                        fmt::format("Print just the keys that are {} or {}", operation.field, operation.no),
                        "", Kind::optional, into(command->only, is_word(operation.field, operation.no))});
  spec.flags.push_back({"KEY", "",
                        "The keys; with none, each line of stdin. After --, one may start with a dash", "",
                        Kind::operands, store_key});
  return spec;
}

Flag follow_flag(KeyCommand& command) {
  return {"follow", "",           "Go on when another filter takes the name",
          "",       Kind::toggle, into(command.follow, parse_switch)};
}

CommandSpec check_command() {
  const auto command = std::make_shared<KeyCommand>();
  command->connections = 4;
  CommandSpec spec = answering_command(command, "check", "Say whether keys are probably present, or absent",
                                       check_operation);
  Flag& operands = spec.flags.back();
  operands.name = "NAME_AND_KEYS";
  operands.help =
      "The filter's name, unless there is --file, and then keys. With no keys, each line of stdin";
  spec.flags.push_back({"file", "EXPORT", "Ask this exported filter, with no server", "", Kind::optional,
                        into(command->export_file, parse_client_path)});
  spec.flags.push_back(format_flag(command->guava));
  spec.flags.push_back(follow_flag(*command));
  spec.finish = [command]() -> Result<Command> {
    if (!command->export_file.empty()) return finish_key_command(*command);
    if (command->keys.empty()) return fail(ErrorCode::invalid_request, "check needs NAME, or --file EXPORT");
    const Result<std::string> name = parse_label(as_typed(command->keys.front()));
    if (!name) return fail(ErrorCode::invalid_request, "NAME: {}", name.error().message);
    command->name = *name;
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
  spec.flags.push_back(
      {"FILE", "", "The list, or - for stdin", "", Kind::operand, into(command->list, parse_client_path)});
  spec.flags.push_back({"connections", "N", "Batches in flight", "4", Kind::optional,
                        into(command->connections, count_up_to(most_connections))});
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
      "The most new lines to drop, as a rate (1e-9)";
  spec.finish = [command] {
    if (command->create && !command->settings.contains("like"))
      command->settings.try_emplace("error_rate", limits::min_error_rate);
    return finish_key_command(*command);
  };
  return spec;
}

struct TransferVerb {
  TransferAction action;
  const char* name;
  const char* help;
  const char* path_help;
  bool one_filter;
  const char* overwrite_help;  // null if it takes no --overwrite
};

constexpr auto transfer_verbs = std::to_array<TransferVerb>({
    {TransferAction::export_filter, "export", "Write a filter to a file", "The file, or - for stdout", true,
     "Replace the file if it exists"},
    {TransferAction::import_filter, "import", "Make a filter from an export", "The file, or - for stdin",
     true, "Replace a filter that has the same name"},
    {TransferAction::backup, "backup", "Export every filter into a folder", "A new or empty folder", false,
     nullptr},
    {TransferAction::restore, "restore", "Import every filter of a backup", "The backup's folder", false,
     "Replace a filter that has the same name"},
});

void add_restore_flags(CommandSpec& spec, const std::shared_ptr<TransferCommand>& command) {
  using Expired = TransferCommand::Expired;
  const auto store_expired = [command](std::string_view text) -> Result<void> {
    command->expired = is_word("skip", "skip")(text) ? Expired::skip : Expired::restore;
    if (command->expired == Expired::skip) return {};
    return into(command->expired_ttl_seconds, parse_lifetime)(text);
  };
  const auto store_name = [command](std::string_view text) {
    return parse_label(as_typed(text)).map([&](std::string name) {
      command->names.push_back(std::move(name));
    });
  };
  spec.flags.push_back({"merge", "", "Keep the keys of both, where a filter has the same name", "",
                        Kind::toggle, into(command->merge, parse_switch)});
  spec.flags.push_back({"expired", "TIME",
                        "For filters whose expiry has passed: a new one such as 7d, never, or skip", "",
                        Kind::optional, store_expired});
  spec.flags.push_back({"NAME", "", "Only these filters", "", Kind::operands, store_name});
  spec.finish = [command]() -> Result<Command> {
    if (command->merge && command->overwrite)
      return fail(ErrorCode::invalid_request, "give only one of --merge and --overwrite");
    return *command;
  };
}

CommandSpec transfer_command(const TransferVerb& verb) {
  const auto command = std::make_shared<TransferCommand>();
  command->action = verb.action;
  CommandSpec spec{
      .name = verb.name, .help = verb.help, .flags = flags_of_every_client(*command), .finish = [command] {
        return Command{*command};
      }};
  if (verb.one_filter) {
    spec.flags.push_back(name_operand(command->name));
    spec.flags.push_back(format_flag(command->guava));
  }
  spec.flags.push_back({verb.one_filter ? "FILE" : "DIR", "", verb.path_help, "", Kind::operand,
                        into(command->path, parse_client_path)});
  if (verb.overwrite_help != nullptr) {
    spec.flags.push_back(
        {"overwrite", "", verb.overwrite_help, "", Kind::toggle, into(command->overwrite, parse_switch)});
  }
  if (verb.action == TransferAction::import_filter || verb.action == TransferAction::restore) {
    spec.flags.push_back({"no-aging", "", "Do not count the time since the export, as when a clock was wrong",
                          "", Kind::toggle, into(command->ages, parse_opposite)});
  }
  if (verb.action == TransferAction::restore) add_restore_flags(spec, command);
  return spec;
}

struct ClusterVerb {
  ClusterAction action;
  const char* name;
  bool takes_node;
  const char* help;
};

constexpr auto cluster_verbs = std::to_array<ClusterVerb>({
    {ClusterAction::status, "status", false, "Show the nodes and the health of the shards"},
    {ClusterAction::drain, "drain", true, "Move every shard off a node"},
    {ClusterAction::undrain, "undrain", true, "Let a drained node hold shards again"},
    {ClusterAction::remove, "remove", true, "Forget a node that is gone for good"},
    {ClusterAction::verify, "verify", false, "Compare the replicas of every shard"},
    {ClusterAction::recover, "recover", false,
     "Rebuild etcd's records, and find shards with no current replica"},
});

CommandSpec cluster_command(const ClusterVerb& verb) {
  const auto command = std::make_shared<ClusterCommand>();
  command->action = verb.action;
  CommandSpec spec{.group = "cluster",
                   .name = verb.name,
                   .help = verb.help,
                   .flags = flags_of_every_client(*command),
                   .finish = [command] { return Command{*command}; }};
  spec.flags.push_back({"no-wait", "", "Return without waiting for shards to move", "", Kind::toggle,
                        into(command->wait, parse_opposite)});
  if (verb.takes_node) {
    spec.flags.push_back(
        {"NODE", "", "The node's name", "", Kind::operand, into(command->node, parse_label)});
  }
  if (verb.action == ClusterAction::recover) {
    spec.flags.push_back({"force", "", "Go on without a minority of nodes that are gone for good", "",
                          Kind::toggle, into(command->force, parse_switch)});
    spec.flags.push_back({"accept-loss", "",
                          "Let the best copy that is left lead a shard that has no current one", "",
                          Kind::toggle, into(command->accept_loss, parse_switch)});
    spec.flags.push_back({"replicas", "N", "The cluster's --replicas, where the records leave it in doubt",
                          "", Kind::optional, into(command->replicas, count_up_to(limits::replicas))});
  }
  return spec;
}

}  // namespace

std::vector<CommandSpec> client_commands() {
  std::vector<CommandSpec> table;
  for (const FilterVerb& verb : filter_verbs) table.push_back(filter_command(verb));
  table.push_back(answering_command(std::make_shared<KeyCommand>(), "add", "Add keys, and say which are new",
                                    add_operation));
  table.push_back(check_command());
  table.push_back(answering_command(std::make_shared<KeyCommand>(), "remove",
                                    "Remove keys from a counting filter", remove_operation));
  table.push_back(load_command());
  table.push_back(dedup_command());
  for (const TransferVerb& verb : transfer_verbs) table.push_back(transfer_command(verb));
  for (const ClusterVerb& verb : cluster_verbs) table.push_back(cluster_command(verb));
  return table;
}

}  // namespace bloomery
