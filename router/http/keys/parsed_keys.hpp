#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/byte_order_mark.hpp"
#include "common/base/error.hpp"
#include "common/base/limits.hpp"

namespace bloomery::api {

// The keys of one request. They are views of its body, or of the two strings here, so it is never moved.
struct ParsedKeys {
  ParsedKeys() = default;
  ParsedKeys(const ParsedKeys&) = delete;
  ParsedKeys& operator=(const ParsedKeys&) = delete;
  ~ParsedKeys() = default;

  std::vector<std::string_view> keys;
  bool single = false;      // it gets one boolean and no array
  std::string_view create;  // the JSON text of the settings that came with them, if any did
  std::string_view lease;   // likewise, as is the next
  std::string_view lease_seconds;
  std::string unescaped;  // keys that are spelt otherwise in the body, or that came in the URL
  std::string decoded;    // keys that came as hex or base64
};

[[nodiscard]] inline Error too_many_keys() {
  return make_error(ErrorCode::too_large, "the request has over {} keys; send smaller batches",
                    limits::request_keys);
}

// How a message points at a key.
[[nodiscard]] inline std::string key_label(const ParsedKeys& batch, std::size_t index) {
  return batch.single ? "key" : fmt::format("keys[{}]", index);
}

// The parsers below are in text_keys.cpp and compact_json.cpp.

// Fills an empty batch with the lines of a padded UTF-8 body, without their LF or CRLF. It skips a byte-order
// mark and empty lines, and copies nothing.
[[nodiscard]] Result<void> read_text_keys(std::string_view body, ParsedKeys& batch);

// Fills an empty batch from a padded body as JSON libraries write it: `{"keys":["a","b"]}`, perhaps with a
// space after the colon and after every comma, and with no escapes. For any other it is false, and leaves the
// batch empty.
[[nodiscard]] bool read_compact_json(std::string_view body, ParsedKeys& batch);

}  // namespace bloomery::api
