#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/address.hpp"

namespace bloomery {

struct UrlScheme {
  std::string_view name;  // a literal, in lower case
  std::uint16_t default_port = 0;
};

struct ServerUrl {
  std::string_view scheme;
  Address address;  // its port is not 0
};

// Takes `SCHEME://HOST:PORT` for one of these schemes, with no credentials, path or query. The port may be
// left out, and so may `http://`.
[[nodiscard]] std::optional<ServerUrl> parse_server_url(std::string_view text,
                                                        std::initializer_list<UrlScheme> schemes);

// `text` as one segment of a path, or as a value in a query.
[[nodiscard]] std::string path_segment(std::string_view text);

[[nodiscard]] inline std::string filter_path(std::string_view name) {
  return "/v1/filters/" + path_segment(name);
}

}  // namespace bloomery
