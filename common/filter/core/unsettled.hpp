#pragma once

#include <cstring>
#include <span>

#include "common/filter/core/answer.hpp"

namespace bloomery::filter {

[[nodiscard]] inline bool has_unsettled(std::span<const Answer> answers) {
  return !answers.empty() &&
         std::memchr(answers.data(), static_cast<int>(Answer::unsettled), answers.size()) != nullptr;
}

}  // namespace bloomery::filter
