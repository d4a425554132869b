#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The JSON that grows with the keys, and so is written and read without a tree.
namespace bloomery {

// `text` is UTF-8.
void append_json_string(std::string& out, std::string_view text);

// The body of a request. As text/plain, a batch that began with a byte-order mark or was one line of JSON
// would be read otherwise.
[[nodiscard]] std::string keys_body(std::span<const std::string_view> keys);

// A number, or 1 for true and 0 for false. Empty if the key is unsettled.
using KeyAnswer = std::optional<std::uint32_t>;

// The array `field` of a reply or a refusal. Empty unless it has `count` answers.
[[nodiscard]] std::optional<std::vector<KeyAnswer>> answers_in(std::string reply, std::string_view field,
                                                               std::size_t count);

// Likewise of the reply to a hashed batch, which has a bit for each.
[[nodiscard]] std::optional<std::vector<KeyAnswer>> answers_in_bits(std::string_view reply,
                                                                    std::size_t count);

}  // namespace bloomery
