#include "cli/client/backup_templates.hpp"

namespace bloomery {

Result<Json> fetch_templates(RouterClient& client, const Selection& selection) {
  const Result<std::string> body = client.ask({"GET", "/v1/templates"});
  if (failed_with(body, ErrorCode::not_found)) return Json::array();
  if (!body) return fail(body.error());
  const Json all = Json::parse(*body);
  Json taken = Json::array();
  for (const Json& one : all.at("templates")) {
    if (selection.takes_template(one.at("prefix"))) taken.push_back(one);
  }
  return taken;
}

void restore_templates(RouterClient& client, const Json& templates, const Selection& selection,
                       bool overwrite, Outcome& outcome) {
  std::size_t restored = 0;
  std::vector<std::string> differing;
  for (const Json& saved : templates) {
    const std::string prefix = saved.at("prefix");
    if (!selection.takes_template(prefix)) continue;
    const std::string path = "/v1/templates/" + path_segment(prefix);
    Result<std::string> reply = client.ask({"GET", path});
    if (reply && !overwrite) {
      if (Json::parse(*reply) != saved) differing.push_back(prefix);
      continue;
    }
    if (reply || failed_with(reply, ErrorCode::not_found))
      reply = client.ask({"PUT", path, json_line(saved)});
    if (reply) {
      ++restored;
      continue;
    }
    const std::string cause = failed_with(reply, ErrorCode::not_found)
                                  ? "this server has no templates; upgrade it, and restore again"
                                  : reply.error().message;
    outcome.json["failed_templates"].push_back({{"prefix", prefix}, {"message", cause}});
    outcome.text += fmt::format("\nThe template {} is not restored: {}.", quote(prefix), cause);
    outcome.code = exit_code::failure;
  }
  if (restored > 0) {
    outcome.json["templates"] = restored;
    outcome.text += fmt::format("\nTemplates restored: {}.", restored);
  }
  if (!differing.empty()) {
    outcome.json["existing_templates"] = differing;
    outcome.text += fmt::format("\nTemplates that exist with other settings, and are left as they are: {}.",
                                names_text(differing));
    if (outcome.code == 0) outcome.code = exit_code::name_in_use;
  }
}

}  // namespace bloomery
