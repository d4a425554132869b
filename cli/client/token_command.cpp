#include <fmt/format.h>

#include <array>

#include "cli/client/caller.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/fields.hpp"
#include "cli/client/progress.hpp"

namespace bloomery {
namespace {

std::string path_of_token(const TokenCommand& command) { return "/v1/tokens/" + path_segment(command.name); }

Json token_body(const TokenCommand& command) {
  Json body = Json::object();
  if (!command.can.empty()) body["can"] = command.can;
  if (!command.prefixes.empty()) body["prefixes"] = command.prefixes;
  if (command.max_bytes) body["max_bytes"] = *command.max_bytes;
  if (command.lifts_quota) body["max_bytes"] = nullptr;
  return body;
}

// Only the secret goes to stdout, so that it can be sent to a file.
Result<Outcome> create_token(Caller& caller, const TokenCommand& command) {
  return caller.write("PUT", path_of_token(command), json_line(token_body(command)))
      .map([&](const std::string& body) {
        const Json made = Json::parse(body);
        if (!command.json)
          fmt::print(stderr, "Made the token {}. Its secret is shown only now.\n", quote(command.name));
        return Outcome{made, made.at("token")};
      });
}

Result<Outcome> change_token(Caller& caller, const TokenCommand& command) {
  const Json body = token_body(command);
  if (body.empty()) return fail(ErrorCode::invalid_request, "give --can, --prefix or --max-bytes");
  return caller.write("PATCH", path_of_token(command), json_line(body)).map([&](const std::string& reply) {
    return Outcome{Json::parse(reply),
                   fmt::format("Changed the token {}. Its secret stays.", quote(command.name))};
  });
}

Result<Outcome> print_tokens(Caller& caller, const TokenCommand& command) {
  const Result<std::string> reply = caller.get("/v1/tokens");
  if (!reply) return fail(reply.error());
  constexpr auto row = "{:<20}  {:<26}  {:>10}  {:>10}  {}\n";
  const auto size_or_dash = [](const Json& bytes) { return bytes.is_null() ? "-" : size_text(bytes); };
  std::string lines = command.json ? "" : fmt::format(row, "NAME", "CAN", "USED", "MAX", "PREFIXES");
  for (const Json all = Json::parse(*reply); const Json& one : all.at("tokens")) {
    const Json& prefixes = one.at("prefixes");
    lines += command.json
                 ? json_line(one) + '\n'
                 : fmt::format(row, unquoted(one.at("name")),
                               fmt::to_string(fmt::join(one.at("can").get<std::vector<std::string>>(), ",")),
                               size_or_dash(one.at("used_bytes")), size_or_dash(one.at("max_bytes")),
                               prefixes.is_null() ? "every name" : json_line(prefixes));
  }
  return write_out(stdout, lines).map([] { return Outcome{}; });
}

Result<Outcome> revoke_token(Caller& caller, const TokenCommand& command) {
  return caller.write("DELETE", path_of_token(command)).map([&](const std::string& /*body*/) {
    return Outcome{{{"name", command.name}, {"revoked", true}},
                   fmt::format("Revoked the token {}. Its filters stay.", quote(command.name))};
  });
}

}  // namespace

int run(const TokenCommand& command) {
  // In TokenAction's order.
  constexpr std::array actions{create_token, change_token, print_tokens, revoke_token};
  Caller caller{command};
  return report_outcome(
      command, stdout, [&] { return actions.at(static_cast<std::size_t>(command.action))(caller, command); });
}

}  // namespace bloomery
