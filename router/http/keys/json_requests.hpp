#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// The requests of one body. Their views are of the body or of `all`.
struct ParsedRequests {
  struct Request {
    std::string_view filter;  // not checked yet, nor is the next
    std::string_view create;  // the JSON text of its settings, if it has any
    std::uint32_t first_key = 0;
    std::uint32_t keys = 0;
    bool single = false;
  };

  std::vector<Request> requests;
  ParsedKeys all;
};

// Reads `{"requests":[{"filter":"a","keys":[…]},…]}`, where each request may have `key` in place of `keys`,
// and `create`.
class JsonRequests {
 public:
  JsonRequests();
  JsonRequests(const JsonRequests&) = delete;
  JsonRequests& operator=(const JsonRequests&) = delete;
  ~JsonRequests();

  // Fills an empty `parsed`. The body must be followed by http::body_padding readable bytes.
  [[nodiscard]] Result<void> read(std::string_view body, ParsedRequests& parsed);

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
};

// Fills an empty `parsed` from a padded body as JSON libraries write it: `filter` and then some `keys`, all
// of them strings of printable ASCII with no escapes, and perhaps a space after every colon and comma. For
// any other it is false, and leaves `parsed` empty.
[[nodiscard]] bool read_compact_requests(std::string_view body, ParsedRequests& parsed);

}  // namespace bloomery::api
