#include "common/net/hello.hpp"

#include <optional>
#include <utility>

#include "common/base/codec.hpp"

namespace bloomery {
namespace {

constexpr std::string_view magic = "BLOOMERY";

}  // namespace

std::string encode_hello(const Hello& hello) {
  std::string frame{magic};
  codec::append(frame, protocol_version);
  codec::append(frame, hello);
  return frame;
}

Result<Hello> decode_hello(std::string_view frame) {
  constexpr std::size_t preamble_bytes = magic.size() + sizeof protocol_version;
  if (frame.size() < preamble_bytes || !frame.starts_with(magic)) {
    return fail(ErrorCode::incompatible, "the first frame is not a Bloomery hello");
  }
  const auto version = codec::decode<std::uint32_t>(frame.substr(magic.size(), sizeof protocol_version));
  if (version > protocol_version) {
    return fail(ErrorCode::incompatible,
                "protocol version {} is newer than version {}; upgrade the older process",
                version.value_or(0), protocol_version);
  }
  std::optional<Hello> hello = codec::decode<Hello>(frame.substr(preamble_bytes));
  if (version != protocol_version || !hello) return fail(ErrorCode::incompatible, "the hello is malformed");
  return std::move(*hello);
}

}  // namespace bloomery
