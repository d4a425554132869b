#include <simdjson.h>

#include <algorithm>

#include "common/base/count_bytes.hpp"
#include "router/http/keys/byte_scan.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {
namespace {

bool skip(std::string_view prefix, std::string_view& text) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool needs_no_escapes(std::string_view text) {
  return count_bytes(text, [](char byte) { return static_cast<unsigned char>(byte) < ' '; }) == 0 &&
         simdjson::validate_utf8(text);
}

// `text` lies between the first quote of an array and its last. It is cut at each `","`, or if `Spaced` at
// each
// `", "`. That is right if it has no other quote and no backslash, and no two of those share a quote, as they
// could if a comma followed one.
template <class Masks, bool Spaced>
bool split_strings(std::string_view text, std::vector<std::string_view>* keys) {
  std::size_t quotes = 0;
  std::uint64_t doubts = 0;
  std::uint64_t unprintable = 0;
  NextByte after_quote;
  NextByte after_comma;
  NextByte after_space;
  NextByte after_separator;
  const auto separator_ends = [&](const char* block, std::uint64_t inside) {
    const std::uint64_t quote = Masks::equal(block, '"') & inside;
    const std::uint64_t comma = Masks::equal(block, ',');
    std::uint64_t ends = after_comma(after_quote(quote) & comma);
    if constexpr (Spaced) ends = after_space(ends & Masks::equal(block, ' '));
    ends &= quote;
    quotes += static_cast<std::size_t>(std::popcount(quote));
    doubts |= (Masks::equal(block, '\\') | (after_separator(ends) & comma)) & inside;
    unprintable |= Masks::unprintable(block) & inside;
    return ends;
  };
  const auto goes_on = [&] { return doubts == 0 && keys->size() <= limits::request_keys; };
  return cut_at_separators<Masks, Spaced ? 4 : 3>(text, *keys, separator_ends, goes_on) &&
         quotes == 2 * (keys->size() - 1) && (unprintable == 0 || needs_no_escapes(text));
}

template <bool Spaced>
bool read_strings(std::string_view text, ParsedKeys& batch) {
  return filter::dispatch<split_strings<PortableMasks, Spaced>, split_strings<Avx2Masks, Spaced>,
                          split_strings<Avx512Masks, Spaced>>(text, &batch.keys);
}

}  // namespace

bool read_compact_json(std::string_view body, ParsedKeys& batch) {
  constexpr std::string_view end = R"("]})";
  if (body.ends_with('\n')) body.remove_suffix(1);
  if (!skip(R"({"keys":)", body) || !(skip("[\"", body) || skip(" [\"", body)) || !body.ends_with(end))
    return false;
  const bool spaced = body.substr(body.find('"')).starts_with(R"(", ")");
  body.remove_suffix(end.size());
  if (spaced ? read_strings<true>(body, batch) : read_strings<false>(body, batch)) return true;
  batch.keys.clear();
  return false;
}

}  // namespace bloomery::api
