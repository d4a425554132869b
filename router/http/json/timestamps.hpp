#pragma once

#include <optional>
#include <string>

#include "common/base/time.hpp"

// RFC 3339.
namespace bloomery::api {

// In UTC, with milliseconds. Anything after the year 9999 is shown as its last moment.
[[nodiscard]] std::string timestamp_text(UnixTime time);

// With any offset from UTC. What is finer than a millisecond is rounded up.
[[nodiscard]] std::optional<UnixTime> parse_timestamp(const std::string& text);

}  // namespace bloomery::api
