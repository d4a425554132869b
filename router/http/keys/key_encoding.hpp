#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

enum class KeyEncoding : std::uint8_t { none, hex, base64 };

// From the value of `?encoding=`, if there is one.
[[nodiscard]] Result<KeyEncoding> parse_key_encoding(std::optional<std::string_view> name);

// Replaces each key with the bytes that it spells.
[[nodiscard]] Result<void> decode_keys(KeyEncoding encoding, ParsedKeys& batch);

}  // namespace bloomery::api
