#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/flag_values.hpp"
#include "cli/flags/flags.hpp"
#include "common/base/error.hpp"

namespace bloomery {

struct Flag {
  using Store = std::function<Result<void>(std::string_view)>;

  enum class Kind : std::uint8_t {
    optional,
    required,
    required_list,  // may be repeated
    toggle,         // takes no value
    operand,        // required, and given by position
    operands,       // any number of them, after the others
  };

  std::string name;  // without dashes
  std::string value_name;
  std::string help;
  std::string fallback;  // read as if it had been typed; empty if there is none
  Kind kind = Kind::optional;
  Store store;
  std::string heading;      // under which --help lists it, if not with the rest
  std::string alias;        // another name for it
  bool only_typed = false;  // it can do harm in this command, so no variable sets it
};

struct CommandSpec {
  std::string group;  // the word before `name`, if any
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  std::function<Result<Invocation>()> finish;  // once the flags are stored
};

constexpr const char* settings_heading = "Settings";  // of a filter

// What Kind::operands stores for a `-` that no `--` came before. No argument can hold it.
constexpr std::string_view bare_dash{"\0", 1};

constexpr const char* default_http_address = "127.0.0.1:7600";

// A Flag::store that parses into `field`.
template <class Field, class Parse>
auto into(Field& field, Parse parse) {
  return [&field, parse](std::string_view text) -> Result<void> {
    auto value = parse(text);
    if (!value) return fail(value.error());
    field = std::move(*value);
    return {};
  };
}

inline auto count_up_to(std::uint32_t most) {
  return [most](std::string_view text) { return parse_count(text, most); };
}

inline auto either(std::string_view yes, std::string_view no) {
  return [yes, no](std::string_view text) { return parse_either(text, yes, no); };
}

inline auto non_empty(const char* refusal) {
  return [refusal](std::string_view text) -> Result<std::string> {
    if (text.empty()) return fail(ErrorCode::invalid_request, "{}", refusal);
    return std::string{text};
  };
}

inline Flag option(std::string name, std::string value_name, std::string help, Flag::Store store,
                   std::string fallback = {}) {
  return {std::move(name),     std::move(value_name), std::move(help),
          std::move(fallback), Flag::Kind::optional,  std::move(store)};
}

inline Flag required(std::string name, std::string value_name, std::string help, Flag::Store store) {
  return {std::move(name),      std::move(value_name), std::move(help), "",
          Flag::Kind::required, std::move(store)};
}

inline Flag operand(std::string name, std::string help, Flag::Store store) {
  return {std::move(name), "", std::move(help), "", Flag::Kind::operand, std::move(store)};
}

inline Flag toggle(std::string name, std::string help, bool& field,
                   Result<bool> (*parse)(std::string_view) = parse_switch) {
  return {std::move(name), "", std::move(help), "", Flag::Kind::toggle, into(field, parse)};
}

// Every command and flag. What the flags store is private to the table that one call returns.
std::vector<CommandSpec> server_commands();
std::vector<CommandSpec> filter_commands();
std::vector<CommandSpec> template_commands();
std::vector<CommandSpec> token_commands();
std::vector<CommandSpec> key_commands();
std::vector<CommandSpec> transfer_commands();
std::vector<CommandSpec> migrate_commands();
std::vector<CommandSpec> cluster_commands();

}  // namespace bloomery
