#include "common/net/client/url.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace bloomery {

std::optional<ServerUrl> parse_server_url(std::string_view text, std::initializer_list<UrlScheme> schemes) {
  const std::string whole = fmt::format("{}{}", text.find("://") == text.npos ? "http://" : "", text);
  const auto url = boost::urls::parse_uri(whole);
  if (!url || url->has_userinfo() || url->encoded_resource().size() > 1) return std::nullopt;
  for (const auto& [name, default_port] : schemes) {
    if (!boost::iequals(url->scheme(), name)) continue;
    // Not port_number(), which wraps around in Boost 1.81.
    const Result<Address> address = parse_address(std::string{url->encoded_host_and_port()} +
                                                  (url->has_port() ? "" : fmt::format(":{}", default_port)));
    if (address && address->port != 0) return ServerUrl{name, *address};
  }
  return std::nullopt;
}

std::string path_segment(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace bloomery
