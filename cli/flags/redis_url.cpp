#include "cli/flags/redis_url.hpp"

#include <boost/url/decode_view.hpp>
#include <boost/url/pct_string_view.hpp>
#include <charconv>

#include "common/net/client/url.hpp"

namespace bloomery {
namespace {

bool percent_decode(std::string_view text, std::string& into) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  if (encoded) into = encoded->decode();
  return encoded.has_value();
}

}  // namespace

Result<RedisUrl> parse_redis_url(std::string_view text) {
  const auto malformed = fail(ErrorCode::invalid_request,
                              "it is not of the form redis[s]://[USER:PASSWORD@]HOST:PORT[/DATABASE]");
  std::string_view scheme = "redis";
  if (const std::size_t end = text.find("://"); end != text.npos) {
    scheme = text.substr(0, end);
    text.remove_prefix(end + 3);
  }
  RedisUrl url;
  // People paste passwords as they are, with slashes and at signs, which a URL's grammar does not allow.
  if (const std::size_t at = text.rfind('@'); at != text.npos) {
    const std::string_view credentials = text.substr(0, at);
    const std::size_t colon = credentials.find(':');
    const bool has_user = colon != text.npos;
    url.has_lone_word = !has_user;
    if (!percent_decode(credentials.substr(0, has_user ? colon : 0), url.user) ||
        !percent_decode(credentials.substr(has_user ? colon + 1 : 0), url.password))
      return fail(ErrorCode::invalid_request, "write a % in the user or the password as %25");
    text.remove_prefix(at + 1);
  }
  const std::string_view host = text.substr(0, text.find('/'));
  const auto server =
      parse_server_url(fmt::format("{}://{}", scheme, host), {{"redis", 6379}, {"rediss", 6379}});
  if (!server) return malformed;
  url.address = server->address;
  url.tls = server->scheme == "rediss";
  if (text.size() <= host.size() + 1) return url;
  const auto [end, error] =
      std::from_chars(text.begin() + host.size() + 1, text.end(), url.database.emplace());
  if (error != std::errc{} || end != text.end()) return malformed;
  return url;
}

}  // namespace bloomery
