#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/answer.hpp"
#include "common/protocol/lease.hpp"

namespace bloomery::api {

// Ends the JSON object that `body` has begun with the field `"name":[true,false,null]`, `"name":[2,0]` or
// `"name":["held",null]`, or for a `single` answer `"name":true`.
void end_with_answers(std::string& body, std::string_view name, std::span<const filter::Answer> answers,
                      bool single);
void end_with_answers(std::string& body, std::string_view name, std::span<const std::uint32_t> answers,
                      bool single);
void end_with_answers(std::string& body, std::string_view name, std::span<const ClaimAnswer> answers,
                      bool single);

// For the metrics, where a number is `yes` unless it is 0.
struct Tally {
  std::uint64_t yes = 0;
  std::uint64_t no = 0;
};
[[nodiscard]] Tally tally(std::span<const filter::Answer> answers);
[[nodiscard]] Tally tally(std::span<const std::uint32_t> answers);

}  // namespace bloomery::api
