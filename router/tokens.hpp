#pragma once

#include <openssl/crypto.h>

#include <cstdint>
#include <string>
#include <string_view>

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
    const auto is = [given](const std::string& token) {
      return !token.empty() && token.size() == given.size() &&
             CRYPTO_memcmp(token.data(), given.data(), given.size()) == 0;
    };
    if (anonymous() || is(full)) return Access::write;
    return is(read) ? Access::read : Access::open;
  }
};

}  // namespace bloomery
