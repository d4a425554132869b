#include <boost/algorithm/string.hpp>

#include "cli/flags/client_flags.hpp"

namespace bloomery {
namespace {

void add_limit_flags(CommandSpec& spec, TokenCommand& command) {
  const auto store_rights = [&command](std::string_view text) -> Result<void> {
    std::vector<std::string> rights;
    boost::split(rights, text, boost::is_any_of(", "));
    std::erase(rights, "");
    if (rights.empty())
      return fail(ErrorCode::invalid_request, "it is empty; give rights such as check,write");
    command.can.insert(command.can.end(), rights.begin(), rights.end());
    return {};
  };
  const auto store_prefix = [&command](std::string_view text) {
    return parse_label(text).map([&](std::string prefix) { command.prefixes.push_back(std::move(prefix)); });
  };
  const auto store_quota = [&command](std::string_view text) -> Result<void> {
    command.lifts_quota = boost::iequals(text, "none");
    return command.lifts_quota ? Result<void>{} : into(command.max_bytes, parse_bytes)(text);
  };
  std::vector<Flag> flags{
      option("can", "RIGHT[,RIGHT]", "Some of check, write, export, metrics and admin", store_rights),
      option("prefix", "TEXT", "Only for names that start so; it may be repeated", store_prefix),
      option("max-bytes", "SIZE", "What the filters under its prefixes may take together, or none",
             store_quota)};
  if (command.action == TokenAction::create) flags.front().kind = Flag::Kind::required_list;
  for (Flag& flag : flags) {
    flag.only_typed = true;
    spec.flags.push_back(std::move(flag));
  }
}

CommandSpec token_command(TokenAction action, const char* name, const char* help) {
  const auto command = std::make_shared<TokenCommand>();
  command->action = action;
  CommandSpec spec = client_command(command, name, help);
  spec.group = "token";
  spec.flags.push_back(retry_flag(*command));
  if (action != TokenAction::list)
    spec.flags.push_back(operand("NAME", "The token's name", into(command->name, parse_label)));
  if (action == TokenAction::create || action == TokenAction::change) add_limit_flags(spec, *command);
  return spec;
}

}  // namespace

std::vector<CommandSpec> token_commands() {
  using enum TokenAction;
  return {token_command(create, "create", "Make a token, and print its secret, which is shown only now"),
          token_command(change, "change", "Change a token's rights, prefixes or quota, and keep its secret"),
          token_command(list, "list", "Show every token, and what its filters take"),
          token_command(revoke, "revoke", "Have every router refuse a token within 2 s")};
}

}  // namespace bloomery
