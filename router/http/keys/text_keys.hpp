#pragma once

#include <string_view>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// Fills an empty batch with the lines of a padded UTF-8 body, without their LF or CRLF. It skips a byte-order
// mark and empty lines, and copies nothing.
[[nodiscard]] Result<void> read_text_keys(std::string_view body, ParsedKeys& batch);

}  // namespace bloomery::api
