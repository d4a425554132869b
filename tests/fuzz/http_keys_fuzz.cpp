// The readers of keys agree with their plain twins on what is a batch, and on its keys.

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "common/base/invariant.hpp"
#include "common/filter/core/kernel.hpp"
#include "router/http/keys/key_reader.hpp"
#include "tests/router/http/padded.hpp"

namespace {

using namespace bloomery;
using Json = nlohmann::json;
using Keys = std::vector<std::string>;

std::optional<Keys> read(const std::string& body, api::KeyForm form) {
  static api::KeyReader reader;
  const test::Padded padded{body};
  const auto batch = reader.read_body(padded.view(), form);
  if (!batch) return std::nullopt;
  if (!(*batch)->create.empty()) return std::nullopt;  // the twin knows no settings
  Keys keys((*batch)->keys.begin(), (*batch)->keys.end());
  reader.recycle(*batch);
  return keys;
}

std::optional<Keys> plain_json_keys(const std::string& body) {
  int names = 0;
  const auto count_names = [&](int /*depth*/, Json::parse_event_t event, const Json& /*parsed*/) {
    names += event == Json::parse_event_t::key ? 1 : 0;
    return true;
  };
  Json json = Json::parse(body, count_names, false);
  if (!json.is_object() || names != 1 || body.find('\0') != body.npos) return std::nullopt;
  if (json.contains("key")) json["keys"].push_back(Json(std::move(json["key"])));
  if (!json["keys"].is_array()) return std::nullopt;
  Keys keys;
  for (const Json& key : json["keys"]) {
    if (!key.is_string() && !key.is_number_integer()) return std::nullopt;
    keys.push_back(key.is_string() ? key.get<std::string>() : key.dump());
  }
  return keys;
}

// nlohmann/json does not keep the spelling of -0, or of an integer beyond 64 bits.
bool has_integer_lost_by_the_twin(const Keys& keys) {
  return std::ranges::any_of(keys, [](const std::string& key) {
    return key == "-0" || (key.size() > 18 && key.find_first_not_of("-0123456789") == key.npos);
  });
}

Keys plain_lines(const std::string& body) {
  Keys keys;
  std::istringstream lines{body.substr(body.starts_with("\xef\xbb\xbf") ? 3 : 0)};
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) keys.push_back(line);
  }
  return keys;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string body(data, data + std::min(size, limits::key_bytes));
  static const std::vector kernels = filter::supported_kernels();
  filter::use_kernel(kernels[size % kernels.size()]);

  const auto from_json = read(body, {});
  const bool comparable = !from_json || !has_integer_lost_by_the_twin(*from_json);
  INVARIANT(!comparable || from_json == plain_json_keys(body));

  const auto from_text = read(body, {.lines = true});
  INVARIANT(!from_text || from_text == plain_lines(body));
  INVARIANT(!comparable || !from_json || !from_text);

  for (const auto encoding : {api::KeyEncoding::hex, api::KeyEncoding::base64}) {
    const auto decoded = read(body, {.lines = true, .encoding = encoding});
    INVARIANT(!decoded || (from_text && decoded->size() == from_text->size()));
  }
  return 0;
}
