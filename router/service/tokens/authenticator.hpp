#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "router/access/flag_tokens.hpp"
#include "router/service/tokens/tokens.hpp"

namespace bloomery {

// Tells a front whose token it was shown: a flag's, one made at run time, or nobody's.
class Authenticator {
 public:
  Authenticator(const FlagTokens& flags, Tokens& tokens)
      : anonymous_(flags.anonymous()), most_(flags.most_rights()), flags_(flags), tokens_(tokens) {}

  // Empty if only find() can tell.
  [[nodiscard]] std::optional<Access> known(std::string_view token) {
    if (anonymous_) return Access::full();
    if (Access access = flags_.access_of(token); !access.is_nobody()) return access;
    const std::optional<Access> made = tokens_.known(token);
    return made ? std::optional{made->limited_to(most_)} : std::nullopt;
  }

  void find(std::string_view token, const Done<Access>& done) {
    if (std::optional<Access> access = known(token)) return done(*std::move(access));
    tokens_.find(std::string{token}, [most = most_, done](const Result<Access>& found) {
      done(found.map([most](const Access& access) { return access.limited_to(most); }));
    });
  }

 private:
  bool anonymous_;
  Rights most_;
  FlagTokenMatcher flags_;
  Tokens& tokens_;
};

}  // namespace bloomery
