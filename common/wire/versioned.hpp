#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/wire/codec.hpp"
#include "common/wire/v1/translate.hpp"
#include "common/wire/version.hpp"

// Values as a given version has them.
namespace bloomery::wire {

using v1::Layout;

// Empty if that version cannot say it.
template <class T>
[[nodiscard]] std::optional<std::string> encode(ProtocolVersion version, Layout layout, const T& value) {
  std::string bytes = codec::encode(value);
  if (version == oldest_version) return v1::downgrade(layout, bytes);
  return bytes;
}

template <class T>
[[nodiscard]] std::optional<T> decode(ProtocolVersion version, Layout layout, std::string_view bytes) {
  if (version != oldest_version) return codec::decode<T>(bytes);
  const std::optional<std::string> tagged = v1::upgrade(layout, bytes);
  return tagged ? codec::decode<T>(*tagged) : std::nullopt;
}

// A frame tells its own version, so a connection outlasts a rise. No tag is as low as version 1's first
// bytes.
[[nodiscard]] inline ProtocolVersion version_of_frame(std::string_view bytes) {
  constexpr unsigned char lowest_tag = 8;
  return bytes.empty() || static_cast<unsigned char>(bytes.front()) < lowest_tag ? oldest_version
                                                                                 : newest_version;
}

// `Frame` is CallFrame or NodeFrame.
template <class Frame>
[[nodiscard]] std::optional<std::string> encode_frame(ProtocolVersion version, const Frame& frame) {
  return encode(version, Layout::frame, frame);
}

template <class Frame>
[[nodiscard]] std::optional<Frame> decode_frame(std::string_view bytes) {
  return decode<Frame>(version_of_frame(bytes), Layout::frame, bytes);
}

}  // namespace bloomery::wire
