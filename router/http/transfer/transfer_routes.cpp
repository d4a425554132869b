#include "router/http/transfer/transfer_routes.hpp"

#include <memory>
#include <utility>

#include "router/http/handlers.hpp"
#include "router/http/json_response.hpp"
#include "router/names.hpp"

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

struct Source {
  std::string name;
  bool overwrite = true;
};

Result<Source> parse_source(std::string_view body, bool replaces) {
  constexpr std::size_t longest_body = 4096;
  const Json json = body.size() <= longest_body ? Json::parse(body, nullptr, false) : Json{};
  if (json.is_object()) {
    for (const auto& [field, value] : json.items()) {
      if (replaces && field == "overwrite") {
        if (!value.is_boolean()) return fail(ErrorCode::invalid_request, "overwrite must be true or false");
      } else if (field != "from") {
        return fail(ErrorCode::invalid_request, "unknown field {}; {}", http::excerpt(field),
                    replaces ? "a replace takes only from and overwrite" : "a merge takes only from");
      }
    }
    if (json.contains("from") && json["from"].is_string()) {
      return checked_name(json["from"].get<std::string>()).map([&](std::string name) {
        return Source{std::move(name), json.value("overwrite", true)};
      });
    }
  }
  return fail(ErrorCode::invalid_request, R"(the body must be {{"from":"NAME"}}, with the filter that {})",
              replaces ? "takes this name" : "has the keys to add");
}

Result<filter::FileFormat> read_format(const Call& call) {
  const std::string_view word = call.arguments.parameter("format").value_or("bloomery");
  if (http::equal_ignoring_case(word, "bloomery")) return filter::FileFormat::bloomery;
  if (http::equal_ignoring_case(word, "guava")) return filter::FileFormat::guava;
  return fail(ErrorCode::invalid_request, "format is {}; use bloomery or guava", http::excerpt(word));
}

}  // namespace

Started export_filter(Call& call) {
  const auto format = read_format(call);
  if (!format) return fail(format.error());
  call.service.begin_export(call.arguments.name, *format,
                            call.answer_with<std::shared_ptr<Export>>(render_export));
  return {};
}

Started import_filter(Call& call) {
  const auto format = read_format(call);
  if (!format) return fail(format.error());
  const std::string_view word = call.arguments.parameter("overwrite").value_or("false");
  const bool overwrite = http::equal_ignoring_case(word, "true");
  if (!overwrite && !http::equal_ignoring_case(word, "false")) {
    return fail(ErrorCode::invalid_request, "overwrite is {}; use true or false", http::excerpt(word));
  }
  if (call.request.header("If-Match")) {
    return fail(ErrorCode::invalid_request,
                "an import takes no If-Match; import under another name, then replace");
  }
  pump_import(*call.request.upload, call.service.begin_import(call.arguments.name, *format, overwrite),
              call.answer_with<Description>(render_import));
  return {};
}

Started replace_filter(Call& call) {
  const Result<Source> from = parse_source(call.request.body, true);
  if (!from) return fail(from.error());
  const auto id =
      call.idempotency(from->overwrite ? "replace" : "rename",
                       fmt::format("{}\n{}", from->name, call.request.header("If-Match").value_or("*")));
  if (!id) return fail(id.error());
  auto only_ids = ids_to_match(call.request);
  if (!from->overwrite) {
    if (only_ids)
      return fail(ErrorCode::invalid_request, "If-Match needs a filter to overwrite; leave it out");
    call.service.rename(call.arguments.name, from->name, *id,
                        call.answer_with<Description>(render_description));
    return {};
  }
  call.service.replace(call.arguments.name, from->name, std::move(only_ids), *id,
                       call.answer_with<Description>(render_description));
  return {};
}

Started merge_filter(Call& call) {
  const Result<Source> from = parse_source(call.request.body, false);
  if (!from) return fail(from.error());
  if (call.request.header("If-Match")) return fail(ErrorCode::invalid_request, "a merge takes no If-Match");
  const auto id = call.idempotency("merge", from->name);
  if (!id) return fail(id.error());
  call.service.merge(call.arguments.name, from->name, *id, call.answer_with<Description>(render_description));
  return {};
}

}  // namespace bloomery::api
