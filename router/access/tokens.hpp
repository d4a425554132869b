#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/net/secret.hpp"

namespace bloomery {

// What an operation needs, and what a client has. Each includes those before it.
enum class Access : std::uint8_t { open, read, write };

// Who may do what, for every front. An empty token is one that is not set; with neither, all may do all.
struct Tokens {
  std::string full;
  std::string read;

  [[nodiscard]] bool anonymous() const { return full.empty() && read.empty(); }

  // The time taken does not depend on how much of a token is right.
  [[nodiscard]] Access access_of(std::string_view given) const {
    if (anonymous() || matches_secret(given, full)) return Access::write;
    return matches_secret(given, read) ? Access::read : Access::open;
  }
};

}  // namespace bloomery
