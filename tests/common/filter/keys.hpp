#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/filter/core/layered_state.hpp"

namespace bloomery::test {

// `count` decimal numbers from `first`, as a batch.
struct Keys {
  Keys(std::uint64_t first, std::uint64_t count) {
    for (std::uint64_t key = first; key < first + count; ++key) texts.push_back(std::to_string(key));
    views.assign(texts.begin(), texts.end());
  }
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  operator std::span<const std::string_view>() const { return views; }

  std::vector<std::string> texts;
  std::vector<std::string_view> views;
};

inline std::span<const std::byte> page_of(const filter::AnyState& state, filter::PageId id) {
  return dynamic_cast<const filter::LayeredState&>(*state).page(id);
}

}  // namespace bloomery::test
