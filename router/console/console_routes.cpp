#include <algorithm>
#include <array>

#include "common/base/invariant.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

using namespace std::string_view_literals;

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

constexpr std::array embedded_files{
#include "embedded_files.inc"
};

struct MediaType {
  std::string_view extension;
  std::string_view name;
};

constexpr std::array media_types{
    MediaType{".html", "text/html; charset=utf-8"},
    MediaType{".css", "text/css; charset=utf-8"},
    MediaType{".js", "text/javascript; charset=utf-8"},
    MediaType{".svg", "image/svg+xml"},
    MediaType{".json", "application/json"},
};

// The page loads only from its own origin, cannot be framed, and cannot turn a string into markup or code.
constexpr std::string_view content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

Started send_embedded_file(Call& call, std::string_view name) {
  const auto* file = std::ranges::find(embedded_files, name, &EmbeddedFile::name);
  if (file == embedded_files.end()) {
    return fail(ErrorCode::not_found, "the console has no file {}", http::excerpt(name));
  }
  const auto* type =
      std::ranges::find_if(media_types, [&](const MediaType& one) { return name.ends_with(one.extension); });
  INVARIANT(type != media_types.end());

  http::Response response{.body = std::string{file->content}, .content_type = type->name};
  response.headers.emplace_back("Content-Security-Policy", content_policy);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  // After an upgrade, a cached module must not run beside new ones.
  response.cache_control = "no-cache";
  call.reply(std::move(response));
  return {};
}

}  // namespace

Started show_console(Call& call) { return send_embedded_file(call, "index.html"); }
Started show_console_file(Call& call) { return send_embedded_file(call, call.arguments.name); }
Started show_openapi(Call& call) { return send_embedded_file(call, "openapi.json"); }

}  // namespace bloomery::api
