#pragma once

#include <string_view>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// Fills an empty batch from a padded body as JSON libraries write it: `{"keys":["a","b"]}`, perhaps with a
// space after the colon and the commas, and with no escapes. For any other it is false, and leaves the batch
// empty.
[[nodiscard]] bool read_compact_json(std::string_view body, ParsedKeys& batch);

}  // namespace bloomery::api
