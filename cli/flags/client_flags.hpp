#pragma once

#include <memory>
#include <optional>

#include "cli/flags/flag_table.hpp"

// What the flags of several client commands share.
namespace bloomery {

std::vector<Flag> flags_of_every_client(ClientOptions& options);
Flag retry_flag(ClientOptions& options);
Flag name_operand(std::string& name);
Flag format_flag(bool& guava);
Flag allow_shrink_flag(bool& allowed);
void add_setting_flags(CommandSpec& spec, TypedSettings& settings, bool only_of_size);

// In seconds; empty for never.
Result<std::optional<std::uint64_t>> parse_lifetime(std::string_view text);

inline Result<bool> parse_opposite(std::string_view text) {
  return parse_switch(text).map(std::logical_not{});
}
inline auto into_path(std::filesystem::path& field) {
  return into(field, non_empty("it is empty; give a path"));
}
// For a flag that must not be repeated.
inline auto into_once(std::string& field, const char* if_empty) {
  return [&field, if_empty](std::string_view text) -> Result<void> {
    if (!field.empty()) return fail(ErrorCode::invalid_request, "give only one");
    return into(field, non_empty(if_empty))(text);
  };
}
inline std::string as_typed(std::string_view word) { return std::string{word == bare_dash ? "-" : word}; }

// Its NAME, and the flags with which it describes an export in place of a filter.
void add_info_flags(CommandSpec& spec, const std::shared_ptr<FilterCommand>& command);

// The spec keeps `command`, into which its flags store, alive.
template <class Options>
CommandSpec client_command(const std::shared_ptr<Options>& command, const char* name,
                           const std::string& help) {
  return {.name = name, .help = help, .flags = flags_of_every_client(*command), .finish = [command] {
            return Invocation{*command};
          }};
}

}  // namespace bloomery
