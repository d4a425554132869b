#include "router/http/keys/json_keys.hpp"

#include <nlohmann/json.hpp>

#include "router/http/keys/json_body.hpp"

namespace bloomery::api {
namespace {

class BodyParser : JsonBody {
 public:
  BodyParser(std::string_view body, ParsedKeys& batch)
      : JsonBody(
            body, batch,
            R"(send {"keys":["a","b"]}, {"key":"a"}, or one key per line with Content-Type: text/plain)") {}

  Result<void> read(ondemand::parser& parser) {
    ondemand::object object;
    if (auto opened = open(parser, object); !opened) return opened;
    bool found = false;
    for (auto field : object) {
      std::string_view name;
      ondemand::value value;
      if (field.unescaped_key().get(name) != simdjson::SUCCESS) return refuse_syntax();
      if (name == "create") {
        if (const auto error = field.value().get(value)) return refuse(error);
        if (auto taken = take_settings(value, batch_.create); !taken) return taken;
        continue;
      }
      if (name == "lease" || name == "lease_seconds") {
        if (const auto error = field.value().get(value)) return refuse(error);
        std::string_view& token = name == "lease" ? batch_.lease : batch_.lease_seconds;
        if (!token.empty()) return refuse(fmt::format("the body gives {} twice", name));
        token = without_trailing_whitespace(value.raw_json_token());
        continue;
      }
      if (name != "keys" && name != "key")
        return refuse(fmt::format("unknown field {}", http::excerpt(name)));
      if (std::exchange(found, true)) return refuse("the body gives keys or key twice");
      if (const auto error = field.value().get(value)) return refuse(error);
      if (auto taken = take_keys(value, name == "key"); !taken) return taken;
    }
    if (auto closed = close(); !closed) return closed;
    if (!found) return refuse("the body has no field keys or key");
    return {};
  }
};

// `body` is valid JSON.
bool has_field_of_keys(ondemand::parser& parser, std::string_view body) {
  ondemand::document document;
  ondemand::object object;
  if (iterate(parser, body).get(document) != simdjson::SUCCESS) return false;
  if (document.get_object().get(object) != simdjson::SUCCESS) return false;
  for (auto field : object) {
    std::string_view name;
    if (field.unescaped_key().get(name) != simdjson::SUCCESS) return false;
    if (name == "keys" || name == "key") return true;
  }
  return false;
}

}  // namespace

struct JsonKeys::Parser : ondemand::parser {};

JsonKeys::JsonKeys() : parser_(std::make_unique<Parser>()) {}

JsonKeys::~JsonKeys() = default;

Result<void> JsonKeys::read(std::string_view body, ParsedKeys& batch) {
  if (read_compact_json(body, batch)) return {};
  auto outcome = BodyParser{without_byte_order_mark(body), batch}.read(*parser_);
  release_if_large(body);
  return outcome;
}

bool JsonKeys::recognises(std::string_view body) {
  body = without_byte_order_mark(body);
  if (!without_leading_whitespace(body).starts_with('{')) return false;
  // On-Demand does not check what it skips. nlohmann/json does, but stops at a zero byte.
  if (!nlohmann::json::accept(body) || body.find('\0') != body.npos) return false;
  const bool found = has_field_of_keys(*parser_, body);
  release_if_large(body);
  return found;
}

bool is_json_array(std::string_view body) {
  body = without_byte_order_mark(body);
  return without_leading_whitespace(body).starts_with('[') && nlohmann::json::accept(body);
}

void JsonKeys::release_if_large(std::string_view body) {
  if (body.size() > large_body_bytes) parser_ = std::make_unique<Parser>();
}

}  // namespace bloomery::api
