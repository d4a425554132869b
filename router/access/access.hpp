#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/net/secret.hpp"

namespace bloomery {

// What an operation needs, and what a client has. Each includes those before it.
enum class Access : std::uint8_t { open, read, write };

// `unauthorized` for a client with no valid token, and `forbidden` for one whose token allows too little.
[[nodiscard]] inline Result<void> authorize(Access granted, Access needed) {
  if (granted >= needed) return {};
  if (granted == Access::open) return fail(ErrorCode::unauthorized, "the token is wrong");
  return fail(ErrorCode::forbidden, "this token may only read; changes need the one given as --token");
}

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
