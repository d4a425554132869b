#include "router/http/keys/json_keys.hpp"

#include <simdjson.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/net/http/errors.hpp"
#include "common/net/http/message.hpp"

namespace bloomery::api {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(http::body_padding >= simdjson::SIMDJSON_PADDING);

// simdjson holds some six bytes for each of the longest body that it has read.
constexpr std::size_t large_body_bytes = 512 * limits::kib;
constexpr std::string_view whitespace = " \t\r\n";
constexpr std::string_view usage =
    R"(send {"keys":["a","b"]}, {"key":"a"}, or one key per line with Content-Type: text/plain)";

tl::unexpected<Error> refuse(std::string_view cause) {
  return fail(ErrorCode::invalid_request, "{}; {}", cause, usage);
}

tl::unexpected<Error> refuse(simdjson::error_code error) {
  switch (error) {
    case simdjson::MEMALLOC:
      return fail(ErrorCode::overloaded, "there is no memory to read the body; try again, or send less");
    case simdjson::EMPTY:
      return refuse("the body is empty");
    case simdjson::UTF8_ERROR:
      return refuse("the body is not UTF-8, so it is not JSON");
    case simdjson::UNCLOSED_STRING:
      return refuse("the body is not valid JSON: a string is not closed");
    case simdjson::UNESCAPED_CHARS:
      return refuse("the body is not valid JSON: a string holds a raw line break or other control character");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return refuse("the body is not valid JSON: it is cut short, or something follows its last }");
    default:
      return refuse(fmt::format("the body is not valid JSON: {}", simdjson::error_message(error)));
  }
}

std::string_view without_leading_whitespace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(whitespace), text.size()));
}

std::string_view without_trailing_whitespace(std::string_view text) {
  return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

bool is_integer(std::string_view token) {
  if (token.starts_with('-')) token.remove_prefix(1);
  const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
  return !token.empty() && std::ranges::all_of(token, is_digit) && (token.size() == 1 || token[0] != '0');
}

simdjson::simdjson_result<ondemand::document> iterate(ondemand::parser& parser, std::string_view body) {
  return parser.iterate(body.data(), body.size(), body.size() + http::body_padding);
}

// One pass over one body. It stops at the first thing that is not a key, so it never descends.
class BodyParser {
 public:
  BodyParser(std::string_view body, ParsedKeys& batch)
      : body_(body), batch_(batch), has_escapes_(body.find('\\') != body.npos) {}

  Result<void> read(ondemand::parser& parser) {
    if (const auto error = iterate(parser, body_).get(document_)) return refuse(error);
    if (const auto text = without_leading_whitespace(body_); !text.starts_with('{')) {
      return refuse(fmt::format("the body is not a JSON object: it begins {}", http::excerpt(text)));
    }
    ondemand::object object;
    if (const auto error = document_.get_object().get(object)) return refuse(error);

    bool found = false;
    for (auto field : object) {
      std::string_view name;
      ondemand::value value;
      if (field.unescaped_key().get(name) != simdjson::SUCCESS) return refuse_syntax();
      if (name == "create") {
        if (const auto error = field.value().get(value)) return refuse(error);
        if (auto taken = take_settings(value); !taken) return taken;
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
      batch_.single = name == "key";
      if (auto taken = batch_.single ? take_any(value) : take_array(value); !taken) return taken;
    }
    if (document_.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      return refuse("the body is not valid JSON: something follows the object");
    }
    if (!found) return refuse("the body has no field keys or key");
    return {};
  }

 private:
  // Only finds their extent. Whoever uses them checks them.
  Result<void> take_settings(ondemand::value& value) {
    if (!batch_.create.empty()) return refuse("the body gives create twice");
    const char* const begin = value.raw_json_token().data();
    ondemand::object settings;
    if (value.get_object().get(settings) != simdjson::SUCCESS) return refuse("create is not an object");
    // The text that raw_json() gives runs on past the object, so its end is found by the token that follows.
    const char* end = nullptr;
    if (const auto error = settings.raw_json().error()) return refuse(error);
    if (document_.current_location().get(end) != simdjson::SUCCESS) return refuse_syntax();
    batch_.create = {begin, end};
    return {};
  }

  Result<void> take_array(ondemand::value& value) {
    ondemand::array array;
    if (value.get_array().get(array) != simdjson::SUCCESS) return refuse("keys is not an array");
    for (auto element : array) {
      ondemand::value key;
      if (std::move(element).get(key) != simdjson::SUCCESS) return refuse_syntax();
      if (batch_.keys.size() == limits::request_keys) return fail(too_many_keys());
      if (take_plain(key)) [[likely]] {
        continue;
      }
      if (auto taken = take_any(key); !taken) return taken;
    }
    return {};
  }

  // A token runs up to the next one, so one that ends in a quote is a whole string with no space after it.
  bool take_plain(ondemand::value& value) {
    const std::string_view token = value.raw_json_token();
    if (token.back() != '"' || (has_escapes_ && token.find('\\') != token.npos)) return false;
    if (value.get_raw_json_string().error() != simdjson::SUCCESS) return false;
    batch_.keys.emplace_back(token.data() + 1, token.size() - 2);
    return true;
  }

  [[gnu::noinline]] Result<void> take_any(ondemand::value& value) {
    const std::string_view token = without_trailing_whitespace(value.raw_json_token());
    if (token.starts_with('"')) return take_string(value, token);
    if (!is_integer(token)) return refuse_key(token);
    batch_.keys.push_back(token);
    return {};
  }

  Result<void> take_string(ondemand::value& value, std::string_view token) {
    if (token.find('\\') == token.npos) {
      if (const auto error = value.get_raw_json_string().error()) return refuse(error);
      batch_.keys.push_back(token.substr(1, token.size() - 2));
      return {};
    }
    std::string_view key;
    if (value.get_string().get(key) != simdjson::SUCCESS) {
      return fail(
          ErrorCode::invalid_request,
          "{} has a bad escape or half a surrogate pair; send binary keys with ?encoding=hex or base64",
          key_label(batch_, batch_.keys.size()));
    }
    // No key is longer than its spelling, so the string never moves.
    std::string& unescaped = batch_.unescaped;
    if (unescaped.empty()) unescaped.reserve(body_.size());
    batch_.keys.emplace_back(unescaped.data() + unescaped.size(), key.size());
    unescaped.append(key);
    return {};
  }

  [[nodiscard]] Result<void> refuse_syntax() const {
    const std::string where =
        batch_.keys.empty() ? "before the first key" : "after " + key_label(batch_, batch_.keys.size() - 1);
    return refuse(fmt::format(
        "the body is not valid JSON: a comma, colon, quote or bracket is missing or misplaced {}", where));
  }

  [[nodiscard]] Result<void> refuse_key(std::string_view token) const {
    if (token.find_first_of("]},:") == 0) {
      return refuse(fmt::format("the body is not valid JSON: {} is missing, or a comma is one too many",
                                key_label(batch_, batch_.keys.size())));
    }
    const std::string found = token == "[" ? "an array" : token == "{" ? "an object" : http::excerpt(token);
    return fail(ErrorCode::invalid_request, "{} is {}; a key is a JSON string, or an integer in plain digits",
                key_label(batch_, batch_.keys.size()), found);
  }

  std::string_view body_;
  ParsedKeys& batch_;
  bool has_escapes_;
  ondemand::document document_;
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
