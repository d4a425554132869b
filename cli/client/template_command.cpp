#include <array>

#include "cli/client/caller.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/fields.hpp"

namespace bloomery {
namespace {

std::string path_of_template(const TemplateCommand& command) {
  return "/v1/templates/" + path_segment(command.prefix);
}

Result<Outcome> set_template(Caller& caller, const TemplateCommand& command) {
  return caller.write("PUT", path_of_template(command), settings_body(command.settings))
      .map([&](const std::string& body) {
        return Outcome{Json::parse(body), fmt::format("An add now makes any missing filter whose name starts "
                                                      "with {}. Those that exist stay as they are.",
                                                      quote(command.prefix))};
      });
}

Result<Outcome> describe_template(Caller& caller, const TemplateCommand& command) {
  return caller.get(path_of_template(command)).map(fields_of);
}

Result<Outcome> print_templates(Caller& caller, const TemplateCommand& command) {
  const Result<std::string> reply = caller.get("/v1/templates");
  if (!reply) return fail(reply.error());
  std::string lines;
  for (const Json all = Json::parse(*reply); const Json& one : all.at("templates")) {
    Json settings = one;
    settings.erase("prefix");
    lines += (command.json ? json_line(one) : unquoted(one.at("prefix")) + '\t' + json_line(settings)) + '\n';
  }
  return write_out(stdout, lines).map([] { return Outcome{}; });
}

Result<Outcome> drop_template(Caller& caller, const TemplateCommand& command) {
  return caller.write("DELETE", path_of_template(command)).map([&](const std::string& /*body*/) {
    return Outcome{{{"prefix", command.prefix}, {"dropped", true}},
                   fmt::format("Dropped the template {}. Its filters stay.", quote(command.prefix))};
  });
}

}  // namespace

int run(const TemplateCommand& command) {
  // In TemplateAction's order.
  constexpr std::array actions{set_template, describe_template, print_templates, drop_template};
  Caller caller{command};
  return report_outcome(
      command, stdout, [&] { return actions.at(static_cast<std::size_t>(command.action))(caller, command); });
}

}  // namespace bloomery
