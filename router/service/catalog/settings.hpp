#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/filter/core/sizing.hpp"
#include "common/wire/version.hpp"

namespace bloomery {

// What a user asked for, already within common/base/limits.hpp. Templates store it: add at the end.
struct Settings {
  filter::Goal goal{.capacity = 100'000, .error_rate = 0.01};
  std::optional<std::uint64_t> seed;
  std::optional<std::chrono::seconds> ttl;
  std::optional<std::string> like;  // a filter whose settings and seed take the place of all these but `ttl`

  // Which of these the user left out, so that `goal` has only their defaults.
  bool any_layout = false;
  bool default_grow = false;

  std::uint32_t idle_seconds = 0;  // 0: none, or that of `like`

  // They are only for a name that no template fits.
  bool yields_to_template = false;

  // What they mean for `kind`, if it is of their type and they leave the layout open. Else they are
  // unchanged.
  [[nodiscard]] Settings for_kind(const filter::FilterKind& kind) const;

  // With a layout that a cluster of this version has, if they leave it open and fit one (R21).
  [[nodiscard]] Settings for_version(ProtocolVersion version) const;
};

// The size of the filter that `settings` would make, or why there can be none.
[[nodiscard]] Result<filter::Plan> plan_filter(const Settings& settings);

}  // namespace bloomery
