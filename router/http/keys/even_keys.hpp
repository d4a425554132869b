#pragma once

#include <string_view>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// Ids and digests have one length, so where each begins is known without a search. This fills an empty batch
// from a part of a padded body that is such keys with `separator` between them, each of them printable ASCII
// with no quote or backslash. For any other it is false, and leaves the batch empty.
//
// The separator has four bytes at most, and its first could not be in a key.
[[nodiscard]] bool read_even_keys(std::string_view text, std::string_view separator, ParsedKeys& batch);

}  // namespace bloomery::api
