#include "common/base/quote.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

Json template_json(const std::string& prefix, const Template& one) {
  Json json{{"prefix", prefix}};
  if (const Json stated = Json::parse(one.stated, nullptr, false); stated.is_object()) json.update(stated);
  return json;
}

http::Response no_template(const std::string& prefix) {
  return http::error_response(make_error(ErrorCode::not_found, "there is no template {}", quote(prefix)));
}

void store_template(Router& router, const std::string& prefix, const Json& stated,
                    const RequestContext& context, const Done<http::Response>& done) {
  const Result<Settings> settings = settings_from_json(stated);
  if (!settings) return done(fail(settings.error()));
  const Template wanted{*settings, stated.dump()};
  router.templates().put(prefix, wanted, context, [=](const Result<bool>& written) {
    done(written.map([&](bool existed) {
      constexpr unsigned made = 201;
      http::Response response = json_response(template_json(prefix, wanted));
      if (!existed) response.status = made;
      return response;
    }));
  });
}

}  // namespace

Started put_template(Call& call) {
  const std::string& prefix = call.arguments.name;
  Result<Json> stated = parse_object(call.request.body, R"({"type":"rolling","window_seconds":86400})");
  if (!stated) return fail(stated.error());
  // So that what a GET gave can be put back.
  if (const auto given = stated->find("prefix"); given != stated->end()) {
    if (*given != prefix)
      return fail(ErrorCode::invalid_request, "prefix in the body is not {}; leave it out", quote(prefix));
    stated->erase("prefix");
  }
  const Result<Settings> settings = settings_from_json(*stated);
  if (!settings) return fail(settings.error());
  if (settings->like) {
    if (auto own = call.allow_name("like", *settings->like); !own) return own;
  }
  if (auto named = call.read_retry_id("put template", call.request.body); !named) return named;

  const auto done = call.answer_with<http::Response>(std::identity{});
  if (!settings->like) {
    store_template(call.router, prefix, *stated, call.context, done);
    return {};
  }
  // The template must outlive that filter.
  call.router.descriptors().look_up(
      *settings->like, call.context,
      [=, &router = call.router, context = call.context](const Result<SharedDescriptor>& model) {
        if (!model) return done(fail(model.error()));
        store_template(router, prefix, without_like(*stated, **model), context, done);
      });
  return {};
}

Started show_template(Call& call) {
  const auto render = [prefix = call.arguments.name](const TemplateSet* templates) {
    const auto found = templates->all.find(prefix);
    if (found == templates->all.end()) return no_template(prefix);
    return json_response(template_json(prefix, found->second));
  };
  call.router.templates().read(call.context, call.answer_with<const TemplateSet*>(render));
  return {};
}

Started list_templates(Call& call) {
  const auto render = [access = call.context.access](const TemplateSet* templates) {
    Json rows = Json::array();
    for (const auto& [prefix, one] : templates->all) {
      if (access.sees(prefix)) rows.push_back(template_json(prefix, one));
    }
    return json_response({{"templates", std::move(rows)}});
  };
  call.router.templates().read(call.context, call.answer_with<const TemplateSet*>(render));
  return {};
}

Started delete_template(Call& call) {
  const std::string& prefix = call.arguments.name;
  const auto render = [prefix](bool existed) { return existed ? no_content() : no_template(prefix); };
  return call.read_retry_id("delete template", "").map([&] {
    call.router.templates().erase(prefix, call.context, call.answer_with<bool>(render));
  });
}

}  // namespace bloomery::api
