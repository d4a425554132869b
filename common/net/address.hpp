#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace bloomery {

struct Address {
  std::string host;  // a name or an IP address, without brackets
  std::uint16_t port = 0;

  bool operator==(const Address&) const = default;
};

// Takes `HOST:PORT`, with an IPv6 host in brackets. Looks no name up.
Result<Address> parse_address(std::string_view text);

// What parse_address takes.
std::string to_string(const Address& address);

// True for 0.0.0.0 and [::], which can be listened on but not dialled.
bool is_wildcard(const Address& address);

// True for 127.0.0.0/8, [::1] and localhost, which only this machine can reach. Looks no name up.
bool is_loopback(const Address& address);

}  // namespace bloomery
