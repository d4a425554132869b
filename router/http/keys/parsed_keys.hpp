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

  // Places for this many more keys, to be filled with no test of the capacity for each.
  [[nodiscard]] std::string_view* extend(std::size_t count) {
    keys.resize(keys.size() + count);
    return keys.data() + keys.size() - count;
  }

  std::vector<std::string_view> keys;
  bool single = false;      // it gets one boolean and no array
  std::string_view create;  // the JSON text of the settings that came with them, if any did
  std::string unescaped;    // keys that are spelt otherwise in the body, or that came in the URL
  std::string decoded;      // keys that came as hex or base64
};

[[nodiscard]] inline Error too_many_keys() {
  return make_error(ErrorCode::too_large, "the request has over {} keys; send smaller batches",
                    limits::request_keys);
}

// How a message points at a key.
[[nodiscard]] inline std::string key_label(const ParsedKeys& batch, std::size_t index) {
  return batch.single ? "key" : fmt::format("keys[{}]", index);
}

}  // namespace bloomery::api
