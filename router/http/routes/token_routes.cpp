#include <map>
#include <memory>
#include <utility>

#include "router/http/json/timestamps.hpp"
#include "router/http/json/token_settings.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

Json token_json(const std::string& name, const Token& token) {
  Json json{{"name", name}};
  json.update(token_settings_json(token.settings));
  json["created_at"] = timestamp_text(token.created_at);
  return json;
}

void note_settings(const std::shared_ptr<AuditLine>& audit, const TokenSettings& settings) {
  if (audit) audit->add("settings", json_response(token_settings_json(settings)).body);
}

// Gives each token its `used_bytes`. After a failure the rest have null, since whoever wants to revoke a
// token must see the list also while a shard is down.
struct TokenListing : std::enable_shared_from_this<TokenListing> {
  TokenListing(Quotas& its_quotas, Tokens::ByName all, http::Reply its_reply)
      : quotas(its_quotas), unlisted(std::move(all)), reply(std::move(its_reply)) {}

  void go_on() {
    for (; !unlisted.empty(); unlisted.erase(unlisted.begin())) {
      const auto& [name, token] = *unlisted.begin();
      const std::vector<std::string> prefixes = disjoint_prefixes(token.settings.prefixes);
      const auto known = measured.find(prefixes);
      if (known == measured.end() && !has_failed) {
        return quotas.measure(prefixes, [self = shared_from_this(), prefixes](const auto& bytes) {
          self->has_failed = !bytes;
          if (bytes) self->measured[prefixes] = *bytes;
          self->go_on();
        });
      }
      rows.push_back(token_json(name, token));
      rows.back()["used_bytes"] = known != measured.end() ? Json(known->second) : Json(nullptr);
    }
    reply(json_response({{"tokens", rows}}));
  }

  Quotas& quotas;
  Tokens::ByName unlisted;
  http::Reply reply;
  std::map<std::vector<std::string>, std::uint64_t> measured;
  bool has_failed = false;
  Json rows = Json::array();
};

}  // namespace

// It takes no Idempotency-Key, as only the first reply could have the secret.
Started create_token(Call& call) {
  const std::string& name = call.arguments.name;
  if (call.context.access.grant().name.empty()) {
    return fail(ErrorCode::forbidden,
                "this server lets anyone in, so a token would limit nobody; start it with --token first");
  }
  if (name.starts_with('-')) return fail(ErrorCode::invalid_request, "a token's name cannot start with -");
  const Result<TokenSettings> settings = parse_token_settings(call.request.body);
  if (!settings) return fail(settings.error());
  note_settings(call.audit, *settings);
  const auto render = [name](const Tokens::Made& made) {
    constexpr unsigned created = 201;
    Json json = token_json(name, made.token);
    json["token"] = made.secret;
    http::Response response = json_response(json);
    response.status = created;
    return response;
  };
  call.router.tokens().create(name, *settings, call.context, call.answer_with<Tokens::Made>(render));
  return {};
}

Started change_token(Call& call) {
  const std::string& name = call.arguments.name;
  const auto change = [body = call.request.body](TokenSettings before) {
    return parse_token_settings(body, std::move(before));
  };
  const auto render = [name, audit = call.audit](const Token& token) {
    note_settings(audit, token.settings);
    return json_response(token_json(name, token));
  };
  call.router.tokens().change(name, change, call.context, call.answer_with<Token>(render));
  return {};
}

Started revoke_token(Call& call) {
  return call.read_retry_id("revoke token", "").map([&] {
    call.router.tokens().revoke(call.arguments.name, call.context, call.answer_with<void>(no_content));
  });
}

Started list_tokens(Call& call) {
  call.router.tokens().list(call.context, [&quotas = call.router.quotas(),
                                           reply = std::move(call.reply)](Result<Tokens::ByName> all) {
    if (!all) return reply(http::error_response(all.error()));
    std::make_shared<TokenListing>(quotas, *std::move(all), reply)->go_on();
  });
  return {};
}

Started show_own_token(Call& call) {
  const Access& access = call.context.access;
  const Grant& grant = access.grant();
  TokenSettings settings{.can = access.rights()};
  if (!access.sees_all()) settings.prefixes = grant.prefixes;
  if (grant.quota) settings.max_bytes = grant.quota->max_bytes();
  Json json{{"name", grant.name.empty() ? Json(nullptr) : Json(grant.name)}};
  json.update(token_settings_json(settings));
  json["used_bytes"] = grant.quota ? Json(grant.quota->used()) : Json(nullptr);
  call.reply(json_response(json));
  return {};
}

}  // namespace bloomery::api
