#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "router/access/tokens.hpp"
#include "router/http/call.hpp"

namespace bloomery::api {

enum class Body : std::uint8_t {
  whole,     // in `request.body`
  streamed,  // from `request.upload`
};

struct Route {
  std::string_view method;
  std::string_view path;  // one segment may be `{…}`, which stands for a name
  Access access;
  Started (*start)(Call&);
  std::string_view parameters;  // of the query, separated by ", "; others are refused. `*` ignores the query
  Body body = Body::whole;

  [[nodiscard]] bool of_one_filter() const { return path.starts_with("/v1/filters/{name}"); }
};

struct Match {
  const Route* route = nullptr;
  std::optional<std::string_view> encoded_name;
};

[[nodiscard]] std::span<const Route> routes();

[[nodiscard]] std::optional<Match> find_route(std::string_view method, std::string_view path);

// As the Allow header lists them. Empty for an unknown path.
[[nodiscard]] std::string allowed_methods(std::string_view path);

[[nodiscard]] Result<Arguments> read_arguments(const Match& match, std::string_view query);

}  // namespace bloomery::api
