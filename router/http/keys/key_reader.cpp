#include "router/http/keys/key_reader.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::api {
namespace {

constexpr std::size_t spare_batches = 16;
constexpr std::size_t spare_batch_bytes = 64 * limits::kib;

Result<KeyReader::Batch> finish(KeyReader::Batch batch, KeyEncoding encoding, std::size_t source_bytes) {
  if (encoding == KeyEncoding::none && source_bytes <= limits::key_bytes) return batch;
  return decode_within_limit(encoding, *batch).map([&batch] { return std::move(batch); });
}

}  // namespace

Result<void> decode_within_limit(KeyEncoding encoding, ParsedKeys& batch) {
  if (auto decoded = decode_keys(encoding, batch); !decoded) return decoded;
  const auto& keys = batch.keys;
  const auto key =
      std::ranges::find_if(keys, [](std::string_view one) { return one.size() > limits::key_bytes; });
  if (key == keys.end()) return {};
  return fail(ErrorCode::too_large, "{} has {} bytes; a key may have {} at most",
              key_label(batch, static_cast<std::size_t>(key - keys.begin())), key->size(), limits::key_bytes);
}

Result<KeyReader::Batch> KeyReader::read_body(std::string_view body, KeyForm form) {
  if (form.lines && json_.recognises(body)) {
    return fail(
        ErrorCode::invalid_request,
        "the body is a JSON object of keys, but Content-Type is text/plain, which means one key per line; "
        "send Content-Type: application/json");
  }
  if (form.lines && is_json_array(body)) {
    return fail(ErrorCode::invalid_request,
                R"(the body is a JSON array, but Content-Type is text/plain, which means one key per line; )"
                R"(send {{"keys":[…]}} with Content-Type: application/json)");
  }
  Batch batch = empty_batch();
  const auto read = form.lines ? read_text_keys(body, *batch) : json_.read(body, *batch);
  if (!read) return fail(read.error());
  return finish(std::move(batch), form.encoding, body.size());
}

Result<KeyReader::Batch> KeyReader::read_one(std::string_view key, KeyEncoding encoding) {
  Batch batch = empty_batch();
  batch->single = true;
  batch->keys.emplace_back(batch->unescaped.assign(key));
  return finish(std::move(batch), encoding, key.size());
}

void KeyReader::recycle(Batch batch) {
  const std::size_t bytes = batch->keys.capacity() * sizeof(std::string_view) + batch->unescaped.capacity() +
                            batch->decoded.capacity();
  if (spare_.size() < spare_batches && bytes <= spare_batch_bytes) spare_.push_back(std::move(batch));
}

KeyReader::Batch KeyReader::empty_batch() {
  if (spare_.empty()) return std::make_shared<ParsedKeys>();
  Batch batch = std::move(spare_.back());
  spare_.pop_back();
  batch->keys.clear();
  batch->single = false;
  batch->create = batch->lease = batch->lease_seconds = {};
  batch->unescaped.clear();
  return batch;
}

}  // namespace bloomery::api
