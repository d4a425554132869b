#pragma once

#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "common/net/http/errors.hpp"
#include "common/net/http/message.hpp"
#include "router/http/keys/parsed_keys.hpp"

// What the parsers of JSON bodies with keys have in common.
namespace bloomery::api {

namespace ondemand = simdjson::ondemand;

static_assert(http::body_padding >= simdjson::SIMDJSON_PADDING);

// simdjson holds some six bytes for each of the longest body that it has read.
constexpr std::size_t large_body_bytes = 512 * limits::kib;
constexpr std::string_view json_whitespace = " \t\r\n";

[[nodiscard]] inline std::string_view without_leading_whitespace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(json_whitespace), text.size()));
}

[[nodiscard]] inline std::string_view without_trailing_whitespace(std::string_view text) {
  return text.substr(0, text.find_last_not_of(json_whitespace) + 1);
}

[[nodiscard]] inline bool is_integer(std::string_view token) {
  if (token.starts_with('-')) token.remove_prefix(1);
  const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
  return !token.empty() && std::ranges::all_of(token, is_digit) && (token.size() == 1 || token[0] != '0');
}

[[nodiscard]] inline simdjson::simdjson_result<ondemand::document> iterate(ondemand::parser& parser,
                                                                           std::string_view body) {
  return parser.iterate(body.data(), body.size(), body.size() + http::body_padding);
}

// One pass over one body. It stops at the first value that is not a key, so it never descends.
class JsonBody {
 protected:
  // `usage` ends each refusal.
  JsonBody(std::string_view body, ParsedKeys& batch, std::string_view usage)
      : batch_(batch), body_(body), usage_(usage), has_escapes_(body.find('\\') != body.npos) {}

  Result<void> open(ondemand::parser& parser, ondemand::object& object) {
    if (const auto error = iterate(parser, body_).get(document_)) return refuse(error);
    if (const auto text = without_leading_whitespace(body_); !text.starts_with('{')) {
      return refuse(fmt::format("the body is not a JSON object: it begins {}", http::excerpt(text)));
    }
    if (const auto error = document_.get_object().get(object)) return refuse(error);
    return {};
  }

  Result<void> close() {
    if (document_.current_location().error() == simdjson::OUT_OF_BOUNDS) return {};
    return refuse("the body is not valid JSON: something follows the object");
  }

  // Messages count the keys from here.
  void begin_batch() { first_ = batch_.keys.size(); }

  Result<void> take_keys(ondemand::value& value, bool single) {
    batch_.single = single;
    return single ? take_any(value) : take_array(value);
  }

  // False unless it is a valid string.
  bool take_text(ondemand::value& value, std::string_view& text) {
    if (!value.raw_json_token().starts_with('"') || !(take_plain(value) || take_any(value))) return false;
    text = batch_.keys.back();
    batch_.keys.pop_back();
    return true;
  }

  // Only finds their extent. Whoever uses them checks them.
  Result<void> take_settings(ondemand::value& value, std::string_view& text) {
    if (!text.empty()) return refuse("create is given twice");
    const char* const begin = value.raw_json_token().data();
    ondemand::object settings;
    if (value.get_object().get(settings) != simdjson::SUCCESS) return refuse("create is not an object");
    // The text that raw_json() gives runs on past the object, so its end is found by the token that follows.
    const char* end = nullptr;
    if (const auto error = settings.raw_json().error()) return refuse(error);
    if (document_.current_location().get(end) != simdjson::SUCCESS) return refuse_syntax();
    text = {begin, end};
    return {};
  }

  [[nodiscard]] tl::unexpected<Error> refuse(std::string_view cause) const {
    return fail(ErrorCode::invalid_request, "{}; {}", cause, usage_);
  }

  [[nodiscard]] tl::unexpected<Error> refuse(simdjson::error_code error) const {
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
        return refuse(
            "the body is not valid JSON: a string holds a raw line break or other control character");
      case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
        return refuse("the body is not valid JSON: it is cut short, or something follows its last }");
      default:
        return refuse(fmt::format("the body is not valid JSON: {}", simdjson::error_message(error)));
    }
  }

  [[nodiscard]] Result<void> refuse_syntax() const {
    const std::string where = batch_.keys.size() == first_
                                  ? "before the first key"
                                  : "after " + key_label(batch_, batch_.keys.size() - first_ - 1);
    return refuse(fmt::format(
        "the body is not valid JSON: a comma, colon, quote or bracket is missing or misplaced {}", where));
  }

  ParsedKeys& batch_;

 private:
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
          next_label());
    }
    // No key is longer than its spelling, so the string never moves.
    std::string& unescaped = batch_.unescaped;
    if (unescaped.empty()) unescaped.reserve(body_.size());
    batch_.keys.emplace_back(unescaped.data() + unescaped.size(), key.size());
    unescaped.append(key);
    return {};
  }

  [[nodiscard]] Result<void> refuse_key(std::string_view token) const {
    if (token.find_first_of("]},:") == 0) {
      return refuse(
          fmt::format("the body is not valid JSON: {} is missing, or a comma is one too many", next_label()));
    }
    const std::string found = token == "[" ? "an array" : token == "{" ? "an object" : http::excerpt(token);
    return fail(ErrorCode::invalid_request, "{} is {}; a key is a JSON string, or an integer in plain digits",
                next_label(), found);
  }

  [[nodiscard]] std::string next_label() const { return key_label(batch_, batch_.keys.size() - first_); }

  std::string_view body_;
  std::string_view usage_;
  bool has_escapes_;
  std::size_t first_ = 0;
  ondemand::document document_;
};

}  // namespace bloomery::api
