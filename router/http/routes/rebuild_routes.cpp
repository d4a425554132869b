#include "router/http/conditions.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::api {
namespace {

Result<RebuildRequests::Commit> parse_commit(std::string_view body) {
  const Result<Json> fields = parse_object(body, R"({"allow_shrink":false,"keep_as":null})");
  if (!fields) return fail(fields.error());
  RebuildRequests::Commit commit;
  for (const auto& [field, value] : fields->items()) {
    if (field == "allow_shrink") {
      if (!value.is_boolean()) return fail(ErrorCode::invalid_request, "allow_shrink must be true or false");
      commit.allow_shrink = value.get<bool>();
    } else if (field != "keep_as") {
      return fail(ErrorCode::invalid_request,
                  "unknown field {}; a commit takes only allow_shrink and keep_as", http::excerpt(field));
    } else if (!value.is_null()) {
      if (!value.is_string())
        return fail(ErrorCode::invalid_request, "keep_as must be a name in quotes, or null");
      const Result<std::string> name = checked_name(value.get<std::string>());
      if (!name) return fail(name.error());
      commit.keep_as = *name;
    }
  }
  return commit;
}

http::Response render_begun(RebuildId id) {
  constexpr unsigned created = 201;
  http::Response response = json_response({{"id", id_text(id)}});
  response.status = created;
  return response;
}

}  // namespace

Started begin_rebuild(Call& call) {
  return call.read_retry_id("rebuild", call.request.body).map([&] {
    const auto changes = [body = call.request.body](const filter::Goal* goal) {
      return parse_changed_settings(body, goal);
    };
    call.router.rebuilds().begin(call.target, changes, call.context,
                                 call.answer_with<RebuildId>(render_begun));
  });
}

Started commit_rebuild(Call& call) {
  const auto options = parse_commit(call.request.body);
  if (!options) return fail(options.error());
  if (!options->keep_as.empty()) {
    if (auto own = call.allow_name("keep_as", options->keep_as); !own) return own;
  }
  return call.read_retry_id("commit", id_text(call.arguments.id) + options->keep_as).map([&] {
    call.router.rebuilds().commit(call.target, call.arguments.id, *options, call.context,
                                  call.answer_with<Description>(render_description));
  });
}

Started abandon_rebuild(Call& call) {
  call.router.rebuilds().abandon(call.target, call.arguments.id, call.context,
                                 call.answer_with<void>(no_content));
  return {};
}

}  // namespace bloomery::api
