#include <memory>
#include <utility>

#include "router/http/conditions.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/service/catalog/names.hpp"
#include "router/service/transfer/bulk_import.hpp"

namespace bloomery::api {
namespace {

http::Response render_export(const std::shared_ptr<Export>& source) {
  return {.content_type = "application/octet-stream",
          .headers = {{"ETag", entity_tag(*source)}},
          .more = [source](const Done<std::string>& done) { source->read(done); }};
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
  FilterTarget filter;
  ReplaceOptions options;
  bool add_layers = false;
};

Result<Source> parse_source(std::string_view body, bool replaces) {
  constexpr std::size_t longest_body = 4096;
  const Json json = body.size() <= longest_body ? Json::parse(body, nullptr, false) : Json{};
  if (json.is_object()) {
    Precondition precondition;
    for (const auto& [field, value] : json.items()) {
      if (replaces ? field == "overwrite" || field == "allow_shrink" : field == "add_layers") {
        if (!value.is_boolean()) return fail(ErrorCode::invalid_request, "{} must be true or false", field);
      } else if (field == "from_id") {
        const std::optional<FilterId> id = parse_id(value.is_string() ? value.get<std::string>() : "");
        if (!id)
          return fail(ErrorCode::invalid_request, "from_id must be a filter's id: 16 hex digits, in quotes");
        precondition.only_ids = std::vector{*id};
      } else if (field != "from") {
        return fail(ErrorCode::invalid_request, "unknown field {}; {}", http::excerpt(field),
                    replaces ? "a replace takes only from, from_id, overwrite and allow_shrink"
                             : "a merge takes only from, from_id and add_layers");
      }
    }
    if (json.contains("from") && json["from"].is_string()) {
      return checked_name(json["from"].get<std::string>()).map([&](std::string name) {
        return Source{{std::move(name), precondition},
                      {json.value("overwrite", true), json.value("allow_shrink", false)},
                      json.value("add_layers", false)};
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
  if (const auto conditions = Conditions::of(call.request); conditions && conditions->names_file_version()) {
    const auto render = [conditions = *conditions](const VersionedExport& found) {
      return conditions.apply(render_export(found.source), true, found.version);
    };
    call.router.exports().begin_with_version(call.target, *format, call.context,
                                             call.answer_with<VersionedExport>(render));
    return {};
  }
  call.router.exports().begin(call.target, *format, call.context,
                              call.answer_with<std::shared_ptr<Export>>(render_export));
  return {};
}

Started import_filter(Call& call) {
  const auto format = read_format(call);
  if (!format) return fail(format.error());
  const auto overwrite = call.arguments.flag("overwrite", false);
  if (!overwrite) return fail(overwrite.error());
  const auto age = call.arguments.flag("age", true);
  if (!age) return fail(age.error());
  Result<std::uint64_t> idle = 0;
  if (const std::string_view text = call.arguments.parameter("idle_seconds").value_or(""); !text.empty())
    idle = parse_whole_number("idle_seconds", text, 1, limits::span.count());
  if (!idle) return fail(idle.error());
  const std::shared_ptr<Import> import =
      begin_import(call.router.shards(), call.router.imports(), call.router.catalog(), call.target,
                   {*format, *overwrite, *age, static_cast<std::uint32_t>(*idle)}, call.context);
  pump_import(*call.request.upload, import,
              call.answer_with<Description>([import](const Description& description) {
                return render_import(description, import->aged());
              }));
  return {};
}

Started replace_filter(Call& call) {
  const Result<Source> from = parse_source(call.request.body, true);
  if (!from) return fail(from.error());
  if (auto own = call.allow_name("from", from->filter.name); !own) return own;
  const std::string content =
      fmt::format("{}\n{}", from->filter.name, call.request.header("If-Match").value_or("*"));
  return call.read_retry_id(from->options.overwrite ? "replace" : "rename", content).map([&] {
    call.router.catalog().replace(call.target, from->filter, from->options, call.context,
                                  call.answer_with<Description>(render_description));
  });
}

Started merge_filter(Call& call) {
  const Result<Source> from = parse_source(call.request.body, false);
  if (!from) return fail(from.error());
  if (auto own = call.allow_name("from", from->filter.name); !own) return own;
  return call.read_retry_id("merge", from->filter.name).map([&] {
    call.router.merges().run(call.target, from->filter, call.context,
                             call.answer_with<Description>(render_description), from->add_layers);
  });
}

}  // namespace bloomery::api
