#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace bloomery::http {

// A request's target, not yet decoded.
struct Target {
  std::string_view path;
  std::string_view query;
};

struct Parameter {
  std::string name;
  std::string value;
};

// Takes `/path?query`, and the `http://host/path?query` that is sent to proxies.
[[nodiscard]] Target split_target(std::string_view target);

// These two take any byte that is not `%` as itself, since clients differ in what they escape.
[[nodiscard]] Result<std::string> decode_segment(std::string_view segment);
[[nodiscard]] Result<Parameter> decode_parameter(std::string_view name_and_value);  // `+` is a space

}  // namespace bloomery::http
