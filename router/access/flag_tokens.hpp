#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/secret.hpp"
#include "router/access/access.hpp"

namespace bloomery {

// --token and --read-token. With neither, all may do all.
struct FlagTokens {
  Secret full;
  Secret read;

  [[nodiscard]] bool anonymous() const { return full.empty() && read.empty(); }

  // A server that has only --read-token changes nothing, for any token.
  [[nodiscard]] Rights most_rights() const {
    return full.empty() && !read.empty() ? reading_rights : Rights::any;
  }
};

// Tells them apart for one thread, with no lock until they are reloaded.
class FlagTokenMatcher {
 public:
  explicit FlagTokenMatcher(const FlagTokens& tokens) : full_{tokens.full}, read_{tokens.read} {}

  // Nobody for any other. The time taken does not depend on how much of a token is right.
  [[nodiscard]] Access access_of(std::string_view given) {
    if (full_.matches(given)) return Access::of_token_flag();
    return read_.matches(given) ? Access::of_read_token_flag() : Access{};
  }

 private:
  struct Copy {
    Secret secret;
    std::uint64_t version = 0;
    std::vector<std::string> values;

    [[nodiscard]] bool matches(std::string_view given) {
      if (const std::uint64_t latest = secret.version(); latest != version) {
        values = secret.values();
        version = latest;
      }
      bool found = false;
      for (const std::string& value : values) found |= matches_secret(given, value);
      return found;
    }
  };

  Copy full_;
  Copy read_;
};

}  // namespace bloomery
