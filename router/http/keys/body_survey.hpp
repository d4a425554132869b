#pragma once

#include <cstddef>
#include <string_view>

namespace bloomery::api {

// What tells, before a body is parsed, how much memory its keys may take.
struct BodySurvey {
  std::size_t separators = 0;
  bool has_backslash = false;
};

[[nodiscard]] BodySurvey survey(std::string_view body, char separator);

}  // namespace bloomery::api
