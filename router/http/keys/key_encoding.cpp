#include "router/http/keys/key_encoding.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/beast/core/detail/base64.hpp>

#include "common/net/http/errors.hpp"

namespace bloomery::api {
namespace {

// Writes at most `text.size()` bytes, and says how many are the key.
using Decode = std::optional<std::size_t> (*)(std::string_view text, char* out);

std::optional<std::size_t> decode_hex(std::string_view text, char* out) {
  try {
    return static_cast<std::size_t>(boost::algorithm::unhex(text.begin(), text.end(), out) - out);
  } catch (const boost::algorithm::hex_decode_error&) {
    return std::nullopt;
  }
}

// Either alphabet of RFC 4648, padded or not.
std::optional<std::size_t> decode_base64(std::string_view text, char* out) {
  const std::size_t digits = text.find_last_not_of('=') + 1;
  const std::size_t padding = text.size() - digits;
  if (digits % 4 == 1 || (padding != 0 && padding != (4 - digits % 4) % 4)) return std::nullopt;
  std::ranges::transform(text, out, [](char digit) {
    return digit == '-' ? '+' : digit == '_' ? '/' : digit;
  });
  const auto [written, read] = boost::beast::detail::base64::decode(out, out, digits);
  return read == digits ? std::optional{written} : std::nullopt;
}

struct Codec {
  KeyEncoding encoding;
  std::string_view name;
  Decode decode;
  std::string_view expected;
};

constexpr std::array codecs{
    Codec{KeyEncoding::hex, "hex", decode_hex, "pairs of hex digits"},
    Codec{KeyEncoding::base64, "base64", decode_base64, "base64 (in a URL, write + as %2B)"},
};

}  // namespace

Result<KeyEncoding> parse_key_encoding(std::optional<std::string_view> name) {
  if (!name) return KeyEncoding::none;
  for (const Codec& codec : codecs) {
    if (http::equal_ignoring_case(codec.name, *name)) return codec.encoding;
  }
  return fail(ErrorCode::invalid_request, "encoding is {}; use hex or base64, or leave it out for text",
              http::excerpt(*name));
}

Result<void> decode_keys(KeyEncoding encoding, ParsedKeys& batch) {
  if (encoding == KeyEncoding::none) return {};
  const Codec& codec = *std::ranges::find(codecs, encoding, &Codec::encoding);
  std::size_t text_bytes = 0;
  for (const std::string_view text : batch.keys) text_bytes += text.size();
  batch.decoded.resize(text_bytes);

  char* out = batch.decoded.data();
  for (std::size_t index = 0; std::string_view & key : batch.keys) {
    const auto bytes = codec.decode(key, out);
    if (!bytes) {
      return fail(ErrorCode::invalid_request, "{} is {}; with encoding={} a key is {}",
                  key_label(batch, index), http::excerpt(key), codec.name, codec.expected);
    }
    key = {out, *bytes};
    out += *bytes;
    ++index;
  }
  return {};
}

}  // namespace bloomery::api
