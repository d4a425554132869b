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
// `", "`. That is right if no two of those share a quote, and there is no other quote and no backslash.
template <class Masks, bool Spaced>
bool split_strings(std::string_view text, ParsedKeys* batch) {
  constexpr std::uint32_t separator_bytes = Spaced ? 4 : 3;
  std::size_t quotes = 0;
  std::uint64_t backslashes = 0;
  std::uint64_t unprintable = 0;
  NextByte after_quote;
  NextByte after_comma;
  NextByte after_space;
  const auto separator_ends = [&](const char* block, std::uint64_t inside) {
    const std::uint64_t quote = Masks::equal(block, '"') & inside;
    quotes += static_cast<std::size_t>(std::popcount(quote));
    backslashes |= Masks::equal(block, '\\') & inside;
    unprintable |= Masks::unprintable(block) & inside;
    std::uint64_t next = after_comma(after_quote(quote) & Masks::equal(block, ','));
    if constexpr (Spaced) next = after_space(next & Masks::equal(block, ' '));
    return next & quote;
  };

  std::uint32_t start = 0;
  const auto take = [&](std::span<const std::uint32_t> ends) {
    std::string_view* key = batch->extend(ends.size());
    std::uint32_t sizes = 0;
#pragma GCC unroll 4
    for (const std::uint32_t end : ends) {
      const std::uint32_t size = end + 1 - separator_bytes - start;
      *key++ = {text.data() + std::exchange(start, end + 1), size};
      sizes |= size;
    }
    const bool shares_quote = static_cast<std::int32_t>(sizes) < 0;
    return !shares_quote && backslashes == 0 && batch->keys.size() < limits::request_keys;
  };

  if (!visit_marks<Masks>(text, separator_ends, take) || quotes != 2 * batch->keys.size()) return false;
  batch->keys.push_back(text.substr(start));
  return unprintable == 0 || needs_no_escapes(text);
}

template <bool Spaced>
bool read_strings(std::string_view text, ParsedKeys& batch) {
  return filter::dispatch<split_strings<PortableMasks, Spaced>, split_strings<Avx2Masks, Spaced>,
                          split_strings<Avx512Masks, Spaced>>(text, &batch);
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
