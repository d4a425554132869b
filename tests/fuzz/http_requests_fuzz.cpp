// The reader of requests for many filters agrees with a plain twin on what is such a body, and on its
// content.

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>

#include "common/base/invariant.hpp"
#include "common/filter/core/kernel.hpp"
#include "router/http/keys/json_requests.hpp"
#include "tests/router/http/padded.hpp"

namespace {

using namespace bloomery;
using Json = nlohmann::json;

// Each request's filter, and then its keys.
using Requests = std::vector<std::vector<std::string>>;

std::optional<Requests> plain_requests(const std::string& body) {
  std::size_t names = 0;
  const auto count_names = [&](int /*depth*/, Json::parse_event_t event, const Json& /*parsed*/) {
    names += event == Json::parse_event_t::key ? 1 : 0;
    return true;
  };
  Json json = Json::parse(body, count_names, false);
  if (!json.is_object() || !json["requests"].is_array() || body.find('\0') != body.npos) return std::nullopt;
  if (names != 1 + 2 * json["requests"].size()) return std::nullopt;
  Requests requests;
  for (Json& request : json["requests"]) {
    if (!request.is_object()) return std::nullopt;
    if (request.contains("key")) request["keys"] = Json::array({request["key"]});
    if (!request["filter"].is_string() || !request["keys"].is_array()) return std::nullopt;
    std::vector<std::string>& texts = requests.emplace_back(1, request["filter"].get<std::string>());
    for (const Json& key : request["keys"]) {
      if (!key.is_string() && !key.is_number_integer()) return std::nullopt;
      texts.push_back(key.is_string() ? key.get<std::string>() : key.dump());
    }
  }
  return requests;
}

// nlohmann/json does not keep the spelling of -0, or of an integer beyond 64 bits.
bool is_lost_by_the_twin(std::string_view key) {
  return key == "-0" || (key.size() > 18 && key.find_first_not_of("-0123456789") == key.npos);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static api::JsonRequests reader;
  static const std::vector kernels = filter::supported_kernels();
  filter::use_kernel(kernels[size % kernels.size()]);
  const std::string body(data, data + std::min(size, limits::key_bytes));
  const test::Padded padded{body};
  api::ParsedRequests parsed;
  if (!reader.read(padded.view(), parsed)) {
    INVARIANT(!plain_requests(body));
    return 0;
  }
  Requests read;
  for (const auto& request : parsed.requests) {
    if (!request.create.empty()) return 0;  // the twin knows no settings
    std::vector<std::string>& texts = read.emplace_back(1, std::string{request.filter});
    for (std::size_t key = 0; key < request.keys; ++key)
      texts.emplace_back(parsed.all.keys.at(request.first_key + key));
  }
  INVARIANT(std::ranges::any_of(parsed.all.keys, is_lost_by_the_twin) || read == plain_requests(body));
  return 0;
}
