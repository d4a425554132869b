#include "router/http/transfer/transfer_routes.hpp"

#include <memory>
#include <utility>

#include "router/http/handlers.hpp"
#include "router/http/json_response.hpp"
#include "router/http/routes.hpp"

namespace bloomery::api {
namespace {

http::Response render_export(const std::shared_ptr<Export>& source) {
  return {.content_type = "application/octet-stream",
          .headers = {{"ETag", fmt::format("\"{:016x}\"", source->descriptor().id)}},
          .more = [source](Done<std::string> done) { source->read(std::move(done)); }};
}

http::Response render_import(const Description& description) {
  http::Response response = render_description(description);
  response.status = 201;
  return response;
}

// The next piece is read only once the last is stored, so a fast client waits.
void pump_import(http::Upload& upload, const std::shared_ptr<Import>& import, const Done<Description>& done) {
  upload.read([&upload, import, done](const Result<std::string_view>& bytes) {
    if (!bytes) return done(fail(bytes.error()));
    if (bytes->empty()) return import->finish(done);
    import->write(*bytes, [&upload, import, done](const Result<void>& written) {
      if (!written) return done(fail(written.error()));
      pump_import(upload, import, done);
    });
  });
}

Result<std::string> parse_source(std::string_view body) {
  constexpr std::size_t longest_body = 4096;
  const Json json = body.size() <= longest_body ? Json::parse(body, nullptr, false) : Json{};
  if (json.is_object()) {
    for (const auto& [field, value] : json.items()) {
      if (field == "from") continue;
      return fail(ErrorCode::invalid_request, "unknown field {}; a replace takes only from",
                  http::excerpt(field));
    }
    if (json.contains("from") && json["from"].is_string())
      return checked_name(json["from"].get<std::string>());
  }
  return fail(ErrorCode::invalid_request,
              R"(the body must be {{"from":"NAME"}}, with the filter that takes this name)");
}

}  // namespace

Started export_filter(Call& call) {
  call.service.begin_export(call.arguments.name, call.answer_with<std::shared_ptr<Export>>(render_export));
  return {};
}

Started import_filter(Call& call) {
  const std::string_view word = call.arguments.parameter("overwrite").value_or("false");
  const bool overwrite = http::equal_ignoring_case(word, "true");
  if (!overwrite && !http::equal_ignoring_case(word, "false")) {
    return fail(ErrorCode::invalid_request, "overwrite is {}; use true or false", http::excerpt(word));
  }
  if (call.request.header("If-Match")) {
    return fail(ErrorCode::invalid_request,
                "an import takes no If-Match; import under another name, then replace");
  }
  pump_import(*call.request.upload, call.service.begin_import(call.arguments.name, overwrite),
              call.answer_with<Description>(render_import));
  return {};
}

Started replace_filter(Call& call) {
  const Result<std::string> from = parse_source(call.request.body);
  if (!from) return fail(from.error());
  const auto id = call.idempotency(
      "replace", fmt::format("{}\n{}", *from, call.request.header("If-Match").value_or("*")));
  if (!id) return fail(id.error());
  auto only_ids = ids_to_match(call.request);
  call.service.replace(call.arguments.name, *from, std::move(only_ids), *id,
                       call.answer_with<Description>(render_description));
  return {};
}

}  // namespace bloomery::api
