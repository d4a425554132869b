#include "common/net/hello.hpp"

#include <optional>
#include <utility>

#include "common/wire/versioned.hpp"

namespace bloomery {
namespace {

constexpr std::string_view magic = "BLOOMERY";
constexpr std::size_t preamble_bytes = magic.size() + sizeof(ProtocolVersion);

}  // namespace

std::string encode_hello(const Hello& hello, ProtocolVersion version) {
  return std::string{magic} + codec::raw(version) + wire::encode(version, wire::Layout::hello, hello).value();
}

ProtocolVersion version_of_hello(std::string_view frame) {
  return codec::from_raw<ProtocolVersion>(frame.substr(magic.size(), sizeof(ProtocolVersion))).value();
}

Result<Hello> decode_hello(std::string_view frame) {
  if (frame.size() < preamble_bytes || !frame.starts_with(magic)) {
    return fail(ErrorCode::incompatible, "the first frame is not a Bloomery hello");
  }
  const ProtocolVersion version = version_of_hello(frame);
  if (version > newest_version) {
    return fail(ErrorCode::incompatible,
                "protocol version {} is newer than version {}; upgrade the older process", version,
                newest_version);
  }
  std::optional<Hello> hello =
      wire::decode<Hello>(version, wire::Layout::hello, frame.substr(preamble_bytes));
  if (version < oldest_version || !hello) return fail(ErrorCode::incompatible, "the hello is malformed");
  return std::move(*hello);
}

}  // namespace bloomery
