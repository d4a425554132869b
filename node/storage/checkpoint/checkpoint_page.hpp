#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// A page of bits as it is stored. Most of millions of filters are far below their capacity, so a page that is
// nearly all zeros is stored as its other bytes: for each, in order, a 16-bit offset and the byte. That is
// shorter than the page, which tells the two forms apart.
namespace bloomery::node::checkpoint {

[[nodiscard]] std::string pack_page(std::span<const std::byte> bits);

// Gives `stored` itself, or a view of `buffer`. Empty unless it is a page of `size` bytes, in either form.
[[nodiscard]] std::optional<std::string_view> unpack_page(std::string_view stored, std::size_t size,
                                                          std::string& buffer);

}  // namespace bloomery::node::checkpoint
