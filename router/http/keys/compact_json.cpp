#include <simdjson.h>

#include <algorithm>
#include <array>

#include "router/http/keys/byte_scan.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {
namespace {

bool skip(std::string_view prefix, std::string_view& text) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// In lanes, for the compiler to make vectors of.
bool has_control_byte(std::string_view text) {
  std::array<unsigned char, scan_bytes> least{};
  least.fill(' ');
  for (; text.size() >= least.size(); text.remove_prefix(least.size())) {
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < least.size(); ++lane)
      least[lane] = std::min(least[lane], static_cast<unsigned char>(text[lane]));
  }
  const auto control = [](unsigned char byte) { return byte < ' '; };
  return std::ranges::any_of(least, control) || std::ranges::any_of(text, control);
}

// `strings` begins and ends with a quote.
bool split_strings(std::string_view strings, ParsedKeys& batch) {
  const char* const text = strings.data();
  std::uint32_t last_quote = 0;
  const auto take = [&](std::span<const std::uint32_t> quotes) {
    if (quotes.size() % 2 != 0) return false;
    std::string_view* key = batch.extend(quotes.size() / 2);
    for (std::size_t at = 0; at < quotes.size(); at += 2) {
      const std::string_view between{text + last_quote + 1, quotes[at] - last_quote - 1};
      if (quotes[at] != 0 && between != "," && between != ", ") return false;
      last_quote = quotes[at + 1];
      *key++ = {text + quotes[at] + 1, last_quote - quotes[at] - 1};
    }
    return batch.keys.size() <= limits::request_keys;
  };
  return visit_offsets('"', strings, take);
}

}  // namespace

bool read_compact_json(std::string_view body, ParsedKeys& batch) {
  if (body.ends_with('\n')) body.remove_suffix(1);
  if (!skip(R"({"keys":)", body) || !(skip("[", body) || skip(" [", body))) return false;
  if (!body.starts_with('"') || !body.ends_with(R"("]})")) return false;
  body.remove_suffix(2);
  if (body.size() < 2) return false;
  for (const std::string_view separator : {R"(",")", R"(", ")"}) {
    if (read_even_keys(body.substr(1, body.size() - 2), separator, batch)) return true;
  }
  if (body.find('\\') != body.npos || has_control_byte(body) || !simdjson::validate_utf8(body)) return false;
  if (split_strings(body, batch)) return true;
  batch.keys.clear();
  return false;
}

}  // namespace bloomery::api
