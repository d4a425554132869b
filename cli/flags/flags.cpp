#include "cli/flags/flags.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>

#include "cli/flags/flag_table.hpp"
#include "common/base/quote.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/wire/version.hpp"
#include "node/storage/identity.hpp"

namespace bloomery {
namespace {

using Kind = Flag::Kind;

// CLI11 gives a meaning to words such as "[a,b]" and "++", and drops what follows "--". Such words reach it
// behind a byte that no argument can hold, so that a key stays as it was typed.
constexpr char escape = '\0';

// Last first, as CLI11 takes them.
std::vector<std::string> escaped_words(std::span<const char* const> arguments) {
  std::vector<std::string> words;
  bool flags_ended = false;
  for (const std::string word : arguments) {
    if (word == "--" && !flags_ended) {
      flags_ended = true;
    } else {
      const bool plain =
          !flags_ended && (word[0] == '-' || std::isalnum(static_cast<unsigned char>(word[0])) != 0);
      words.push_back(plain ? word : escape + word);
    }
  }
  std::ranges::reverse(words);
  return words;
}

std::string unescaped(const std::string& word) { return word.substr(word.starts_with(escape) ? 1 : 0); }

bool is_operand(const Flag& flag) { return flag.kind == Kind::operand || flag.kind == Kind::operands; }

Exit usage_error(std::string cause, LogFormat format = LogFormat::text) {
  if (format == LogFormat::json)
    return {.code = 2,
            .text = log_line(format, std::chrono::system_clock::now(), spdlog::level::critical, cause)};
  std::ranges::replace_if(cause, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, ' ');
  return {.code = 2, .text = fmt::format("bloomery: {}\n", cause)};
}

std::string spelling_of(const Flag& flag) { return is_operand(flag) ? flag.name : "--" + flag.name; }

std::string variable_of(const Flag& flag) {
  std::string variable = "BLOOMERY_" + flag.name;
  std::ranges::transform(variable, variable.begin(), [](unsigned char letter) {
    return letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  });
  return variable;
}

// A forgotten variable must not shape a filter, destroy data, or answer from the wrong filter.
bool has_variable(const Flag& flag) {
  constexpr auto dangerous = std::to_array<std::string_view>(
      {"abandon", "accept-loss", "allow-shrink", "create", "discard-adds", "exec", "expired", "file",
       "follow", "force", "from", "idle", "if-changed", "keep-as", "keep-seed", "lease", "merge", "no-aging",
       "overwrite"});
  return !is_operand(flag) && !flag.only_typed && flag.heading != settings_heading &&
         std::ranges::count(dangerous, flag.name) == 0;
}

// A file of variables that was saved on Windows leaves a carriage return on each.
std::string variable_value(const Flag& flag) {
  const char* value = std::getenv(variable_of(flag).c_str());
  return CLI::detail::trim_copy(value != nullptr ? value : "");
}

bool is_required(const Flag& flag) {
  return flag.kind == Kind::required || flag.kind == Kind::required_list || flag.kind == Kind::operand;
}

// CLI11 only collects the text. It would hold every command's variables against the one that runs.
// To declare the flags of all commands would take a third of a short command's time.
CLI::App* declare(CLI::App& parent, const CommandSpec& spec, std::span<const char* const> arguments) {
  CLI::App* command = parent.add_subcommand(spec.name, spec.help);
  const auto names_it = [&spec](const char* word) { return strcasecmp(word, spec.name.c_str()) == 0; };
  if (std::ranges::none_of(arguments, names_it)) return command;
  for (const Flag& flag : spec.flags) {
    const std::string help = flag.help + (is_required(flag) ? " (required)" : "");
    const std::string heading = flag.heading.empty() ? "Options" : flag.heading;
    if (flag.kind == Kind::toggle) {
      command->add_flag(spelling_of(flag))->description(help)->group(heading);
      continue;
    }
    CLI::Option* option =
        command->add_option(spelling_of(flag) + (flag.alias.empty() ? "" : ",--" + flag.alias));
    if (flag.kind == Kind::operands) option->expected(1, -1)->allow_extra_args();
    option->description(help)
        ->group(heading)
        ->type_name(flag.value_name)
        ->default_str(flag.fallback)
        ->multi_option_policy(flag.kind == Kind::operand ? CLI::MultiOptionPolicy::Throw
                                                         : CLI::MultiOptionPolicy::TakeAll);
  }
  return command;
}

// Where the flag's values came from, and those values.
std::pair<std::string, std::vector<std::string>> values_of(const Flag& flag, const CLI::App& command) {
  std::string source = spelling_of(flag);
  std::vector<std::string> values = command.get_option(source)->results();
  for (std::string& value : values)
    value = flag.kind == Kind::operands && value == "-" ? std::string{bare_dash} : unescaped(value);
  if (const std::string value = variable_value(flag);
      has_variable(flag) && values.empty() && !value.empty()) {
    source = variable_of(flag);
    values.push_back(value);
  }
  return {source, values};
}

// A server's log is read by programs, also when the server does not start.
LogFormat log_format_of(const CommandSpec& spec, const CLI::App& command) {
  const auto flag = std::ranges::find(spec.flags, "log-format", &Flag::name);
  const auto values =
      flag == spec.flags.end() ? std::vector<std::string>{} : values_of(*flag, command).second;
  return parse_log_format(values.empty() ? "" : values.back()).value_or(LogFormat::text);
}

Result<void> store(const Flag& flag, const CLI::App& command) {
  auto [source, values] = values_of(flag, command);
  if (values.empty() && !is_operand(flag) && !variable_value(flag).empty())
    fmt::print(stderr, "bloomery: {} is ignored; {} counts only on the command line\n", variable_of(flag),
               source);
  if (values.empty() && is_required(flag)) {
    return fail(ErrorCode::invalid_request, "{} needs {}", command.get_name(),
                CLI::detail::trim_copy(source + " " + flag.value_name));
  }
  if (values.empty() && !flag.fallback.empty()) values.push_back(flag.fallback);
  for (const std::string& value : values) {
    if (const Result<void> stored = flag.store(value); !stored) {
      return fail(ErrorCode::invalid_request, "{}: {}", source, stored.error().message);
    }
  }
  return {};
}

Invocation finish(const CommandSpec& spec, const CLI::App& command) {
  const LogFormat format = log_format_of(spec, command);
  for (const Flag& flag : spec.flags) {
    if (const Result<void> stored = store(flag, command); !stored)
      return usage_error(stored.error().message, format);
  }
  const Result<Invocation> finished = spec.finish();
  return finished ? *finished : usage_error(finished.error().message, format);
}

// CLI11 takes the next flag for the missing value, which is what an unset shell variable leads to.
const CLI::Option* option_without_value(const CLI::App& command) {
  const auto is_flag = [](const std::string& value) { return value.starts_with("--"); };
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && std::ranges::any_of(option->results(), is_flag)) return option;
  }
  return nullptr;
}

// The release, then what must match between two installations.
std::string version_text() {
  return fmt::format(
      "bloomery {}\nformats: data directory {}, filters {}, node protocol {}\nkernel on this CPU: {}",
      BLOOMERY_VERSION, node::data_format_version, filter::format_version, newest_version,
      filter::name_of(filter::active_kernel()));
}

Exit ask_for_a_command(const CLI::App& group) {
  std::vector<std::string> names;
  for (const CLI::App* command : group.get_subcommands({})) names.push_back(command->get_name());
  return usage_error(fmt::format("give one of the commands {}; see --help", fmt::join(names, ", ")));
}

}  // namespace

int Exit::report() const {
  std::fputs(text.c_str(), code == 0 ? stdout : stderr);
  return code;
}

Invocation parse_flags(int argc, const char* const* argv) {
  CLI::App app{"Bloom filters as a service: durable, sharded and replicated.", "bloomery"};
  app.ignore_case()->allow_extras()->require_subcommand(0, 1);
  app.option_defaults()->ignore_case();
  app.footer(
      "A flag is also an environment variable: --max-memory is BLOOMERY_MAX_MEMORY.\n"
      "A filter's settings have none, and neither have flags that can do harm, such as --overwrite.");
  app.get_formatter()->column_width(40);
  app.set_version_flag("--version", version_text(), "Print the version and exit");

  const auto arguments = std::span{argv, static_cast<std::size_t>(argc)}.subspan(1);
  std::vector<CommandSpec> table;
  for (const auto part : {server_commands, filter_commands, key_commands, transfer_commands, migrate_commands,
                          template_commands, token_commands, cluster_commands})
    std::ranges::move(part(), std::back_inserter(table));
  std::vector<const CLI::App*> commands;
  commands.reserve(table.size());
  const std::map<std::string, std::string> help_of_group{
      {"template", "Say how an add makes a missing filter, by its prefix"},
      {"token", "Give teams and programs their own tokens"},
      {"cluster", "Operate a cluster"}};
  std::map<std::string, CLI::App*> groups{{"", &app}};
  for (const CommandSpec& spec : table) {
    CLI::App*& group = groups[spec.group];
    if (group == nullptr) group = app.add_subcommand(spec.group, help_of_group.at(spec.group));
    commands.push_back(declare(*group, spec, arguments));
  }

  try {
    app.parse(escaped_words(arguments));
  } catch (const CLI::CallForVersion& version) {
    return Exit{.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::CallForHelp&) {
    return Exit{.text = app.help()};
  } catch (const CLI::ParseError& error) {
    return usage_error(error.what());
  }

  const auto chosen = std::ranges::find_if(commands, &CLI::App::parsed);
  if (const CLI::Option* bare = chosen != commands.end() ? option_without_value(**chosen) : nullptr) {
    return usage_error(fmt::format("{} needs a value", bare->get_name()));
  }
  if (const std::vector<std::string> extras = app.remaining(true); !extras.empty()) {
    // What follows a '=' may be a secret, and so may what comes before an '@'.
    const std::string word = unescaped(extras.front());
    if (word.find('@') != word.npos && !word.starts_with('-'))
      return usage_error("did not expect a word with an @, which may hold a password; see --help");
    return usage_error(fmt::format("did not expect {}; see --help", quote(word.substr(0, word.find('=')))));
  }
  if (chosen != commands.end())
    return finish(table[static_cast<std::size_t>(chosen - commands.begin())], **chosen);
  const std::vector<CLI::App*> typed = app.get_subcommands();
  return ask_for_a_command(typed.empty() ? app : *typed.front());
}

}  // namespace bloomery
