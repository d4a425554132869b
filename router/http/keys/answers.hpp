#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/answer.hpp"

namespace bloomery::api {

// Ends the JSON object that `body` has begun with the field `"name":[true,false,null]`, or for a `single`
// answer `"name":true`.
void end_with_answers(std::string& body, std::string_view name, std::span<const filter::Answer> answers,
                      bool single);

[[nodiscard]] std::uint64_t count_answers(std::span<const filter::Answer> answers, filter::Answer wanted);

}  // namespace bloomery::api
