#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/protocol/ids.hpp"
#include "common/wire/version.hpp"

namespace bloomery {

// The most that a peer can make us hold before its handshake is accepted.
constexpr std::size_t hello_bytes = 1024;

// The frames of a handshake; Handshake has their order. Each starts with the magic and the version, which
// never move; a later version may change the rest.
struct Hello {
  ClusterId cluster = 0;
  NodeId node = 0;      // the one that listens; from a dialler, 0 means any
  std::string refusal;  // empty unless the listener is about to close
  std::string challenge;
  std::string proof;

  bool operator==(const Hello&) const = default;
};

std::string encode_hello(const Hello& hello, ProtocolVersion version = oldest_version);
Result<Hello> decode_hello(std::string_view frame);

// Of a hello that decodes.
ProtocolVersion version_of_hello(std::string_view frame);

}  // namespace bloomery
