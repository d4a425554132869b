#include "cli/flags/client_flags.hpp"

namespace bloomery {
namespace {

CommandSpec template_command(TemplateAction action, const char* name, const char* help) {
  const auto command = std::make_shared<TemplateCommand>();
  command->action = action;
  CommandSpec spec = client_command(command, name, help);
  spec.group = "template";
  spec.flags.push_back(retry_flag(*command));
  if (action != TemplateAction::list)
    spec.flags.push_back(operand("PREFIX", "How the names start", into(command->prefix, parse_label)));
  if (action == TemplateAction::set) add_setting_flags(spec, command->settings, false);
  return spec;
}

}  // namespace

std::vector<CommandSpec> template_commands() {
  using enum TemplateAction;
  return {
      template_command(set, "set", "Have an add make a missing filter under a prefix with these settings"),
      template_command(info, "info", "Show a template's settings"),
      template_command(list, "list", "Show every template"),
      template_command(drop, "drop", "Delete a template, and keep its filters")};
}

}  // namespace bloomery
