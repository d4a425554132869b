#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/net/http/message.hpp"
#include "router/http/keys/json_keys.hpp"
#include "router/http/keys/key_encoding.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// How a request spells its keys.
struct KeyForm {
  bool lines = false;  // text/plain, and not JSON
  KeyEncoding encoding = KeyEncoding::none;
};

// As decode_keys(), but also refuses a key that is too long.
[[nodiscard]] Result<void> decode_within_limit(KeyEncoding encoding, ParsedKeys& batch);

// Finds the keys of a request, all within the limits, or refuses them all. It belongs to one loop, and
// allocates nothing once it has seen batches of the usual size.
class KeyReader {
 public:
  using Batch = std::shared_ptr<ParsedKeys>;

  // `body` must outlast the batch, and be followed by http::body_padding readable bytes.
  [[nodiscard]] Result<Batch> read_body(std::string_view body, KeyForm form);
  [[nodiscard]] Result<Batch> read_one(std::string_view key, KeyEncoding encoding);

  // Offers a batch whose keys are no longer needed for use again.
  void recycle(Batch batch);

 private:
  [[nodiscard]] Batch empty_batch();

  JsonKeys json_;
  std::vector<Batch> spare_;
};

}  // namespace bloomery::api
