#pragma once

#include <string>
#include <string_view>

namespace bloomery {

// Any bytes, in double quotes and escaped, for a message of one line. Use it in place of fmt's own quoting.
[[nodiscard]] std::string quote(std::string_view bytes);

}  // namespace bloomery
