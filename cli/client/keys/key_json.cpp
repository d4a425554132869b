#include "cli/client/keys/key_json.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

namespace bloomery {
namespace {

constexpr auto needs_escape = [] {
  std::array<unsigned char, 256> table{};
  std::fill_n(table.begin(), ' ', 1);
  table['"'] = table['\\'] = 1;
  return table;
}();

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  unsigned escapes = 0;
  for (const char letter : text) escapes |= needs_escape[static_cast<unsigned char>(letter)];
  out += '"';
  if (escapes == 0) {
    out += text;
  } else {
    for (const char letter : text) {
      if (const auto byte = static_cast<unsigned char>(letter); byte < ' ') {
        out += fmt::format("\\u{:04x}", byte);
      } else {
        if (needs_escape[byte] != 0) out += '\\';
        out += letter;
      }
    }
  }
  out += '"';
}

std::string keys_body(std::span<const std::string_view> keys) {
  std::string body = R"({"keys":[)";
  for (const std::string_view key : keys) {
    append_json_string(body, key);
    body += ',';
  }
  if (!keys.empty()) body.pop_back();
  body += "]}";
  return body;
}

std::optional<std::vector<KeyAnswer>> answers_in(std::string reply, std::string_view field,
                                                 std::size_t count) {
  const std::size_t size = reply.size();
  reply.resize(size + simdjson::SIMDJSON_PADDING);
  thread_local simdjson::dom::parser parser;
  simdjson::dom::array array;
  if (parser.parse(reply.data(), size, false)[field].get(array) != simdjson::SUCCESS) return std::nullopt;
  std::vector<KeyAnswer> answers;
  answers.reserve(count);
  for (const simdjson::dom::element answer : array) {
    bool yes = false;
    std::uint64_t number = 0;
    if (answer.get(yes) == simdjson::SUCCESS) {
      answers.emplace_back(yes ? 1 : 0);
    } else if (answer.get(number) == simdjson::SUCCESS && number <= UINT32_MAX) {
      answers.emplace_back(static_cast<std::uint32_t>(number));
    } else if (answer.is_null()) {
      answers.emplace_back();
    } else {
      return std::nullopt;
    }
  }
  if (answers.size() != count) return std::nullopt;
  return answers;
}

std::optional<std::vector<KeyAnswer>> answers_in_bits(std::string_view reply, std::size_t count) {
  if (reply.size() != (count + 7) / 8) return std::nullopt;
  std::vector<KeyAnswer> answers(count);
  for (std::size_t key = 0; key < count; ++key)
    answers[key] = (std::uint32_t{static_cast<unsigned char>(reply[key / 8])} >> (key % 8)) & 1U;
  return answers;
}

}  // namespace bloomery
