#pragma once

#include <memory>
#include <string_view>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// Reads `{"keys":[…]}` and `{"key":…}`. Every body must be followed by http::body_padding readable bytes.
class JsonKeys {
 public:
  JsonKeys();
  JsonKeys(const JsonKeys&) = delete;
  JsonKeys& operator=(const JsonKeys&) = delete;
  ~JsonKeys();

  // Fills an empty batch. Only keys with escapes are copied.
  [[nodiscard]] Result<void> read(std::string_view body, ParsedKeys& batch);

  // Whether the body as a whole is a JSON object with `keys` or `key`, whatever they hold.
  [[nodiscard]] bool recognises(std::string_view body);

 private:
  struct Parser;

  void release_if_large(std::string_view body);

  std::unique_ptr<Parser> parser_;
};

// Whether the body as a whole is one.
[[nodiscard]] bool is_json_array(std::string_view body);

}  // namespace bloomery::api
