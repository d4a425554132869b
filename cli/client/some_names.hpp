#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/client/outcome.hpp"

namespace bloomery {

// Of each list in an outcome.
constexpr std::size_t most_named = 10'000;

// Counts all, and keeps the first.
struct SomeNames {
  std::vector<std::string> first;
  std::uint64_t count = 0;

  // Whether it is kept.
  bool add(const std::string& name) {
    if (++count <= most_named) first.push_back(name);
    return count <= most_named;
  }
  [[nodiscard]] std::string text() const { return names_text(first, count); }
};

}  // namespace bloomery
