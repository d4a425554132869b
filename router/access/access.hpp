#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace bloomery {

// A set of rights: those that a token has, or those of which a request needs one. Tokens store it.
enum class Rights : std::uint8_t {
  none = 0,
  check = 1,
  write = 2,
  exports = 4,
  metrics = 8,
  admin = 16,
  any = 31,
};

// As users spell them, by their bits.
inline constexpr std::array<std::string_view, 5> right_names{"check", "write", "export", "metrics", "admin"};

// NOLINTBEGIN(*EnumCastOutOfRange): every union of rights is a value
[[nodiscard]] constexpr Rights right_at(std::size_t bit) { return static_cast<Rights>(1U << bit); }
[[nodiscard]] constexpr Rights operator|(Rights one, Rights other) {
  return static_cast<Rights>(static_cast<unsigned>(one) | static_cast<unsigned>(other));
}
[[nodiscard]] constexpr Rights operator&(Rights one, Rights other) {
  return static_cast<Rights>(static_cast<unsigned>(one) & static_cast<unsigned>(other));
}
// NOLINTEND(*EnumCastOutOfRange)

constexpr Rights reading_rights = Rights::check | Rights::exports | Rights::metrics;

[[nodiscard]] std::vector<std::string_view> names_of(Rights rights);

class Quota;

// What a token stands for, beside its rights.
struct Grant {
  std::string name;  // empty where no token is asked for
  std::uint64_t id = 0;
  std::vector<std::string> prefixes{""};  // ascending, and none starts with another
  std::shared_ptr<Quota> quota;
};

// Who asks, and what they may do. The default is nobody, who may do nothing.
class Access {
 public:
  Access() = default;
  Access(std::shared_ptr<const Grant> grant, Rights rights);

  // Of the router's own work, and of every client of a server without tokens.
  [[nodiscard]] static Access full();
  [[nodiscard]] static Access of_token_flag();
  [[nodiscard]] static Access of_read_token_flag();

  [[nodiscard]] Access limited_to(Rights most) const { return {grant_, rights_ & most}; }

  [[nodiscard]] bool is_nobody() const { return grant_ == nullptr; }
  [[nodiscard]] Rights rights() const { return rights_; }
  [[nodiscard]] const Grant& grant() const;
  [[nodiscard]] std::uint64_t id() const { return grant_ ? grant_->id : 0; }  // equal for equal tokens
  [[nodiscard]] Quota* quota() const { return grant_ ? grant_->quota.get() : nullptr; }

  [[nodiscard]] bool can(Rights needed) const {
    return needed == Rights::none || (rights_ & needed) != Rights::none;
  }

  // Of a prefix, it tells whether all names that start so are the token's.
  [[nodiscard]] bool sees(std::string_view name) const;
  [[nodiscard]] bool sees_all() const { return sees(""); }

  // The prefixes of just those names that start with `prefix` and are the token's, in ascending order.
  [[nodiscard]] std::vector<std::string> within(std::string_view prefix) const;

  // `unauthorized` for nobody, and `forbidden` for a token that allows too little.
  [[nodiscard]] Result<void> allow(Rights needed) const;
  [[nodiscard]] Result<void> allow_name(std::string_view name) const;

 private:
  std::shared_ptr<const Grant> grant_;
  Rights rights_ = Rights::none;
};

// The same names, as a Grant's `prefixes`. None stands for every name.
[[nodiscard]] std::vector<std::string> disjoint_prefixes(std::vector<std::string> prefixes);

}  // namespace bloomery
