#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// Covers the hello, the framing and every message that frames carry.
constexpr std::uint32_t protocol_version = 1;

// The most that a peer can make us hold before it is welcome.
constexpr std::size_t hello_bytes = 1024;

// The first frame each way, the dialler's first. It starts with the magic and the version, which never
// move; a later version may change the rest, or add rounds to prove a secret.
struct Hello {
  ClusterId cluster = 0;
  NodeId node = 0;      // the one that listens; from a dialler, 0 means any
  std::string refusal;  // empty unless the listener is about to close

  bool operator==(const Hello&) const = default;
};

std::string encode_hello(const Hello& hello);
Result<Hello> decode_hello(std::string_view frame);

// What the listener `self` answers to a dialler's first frame. Without a cluster it refuses all.
Hello answer_hello(const Hello& self, std::string_view frame);

}  // namespace bloomery
