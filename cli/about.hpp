#pragma once

#include <string>

namespace bloomery {

// What --version prints, without its last newline: the release, then what must match between two
// installations.
[[nodiscard]] std::string version_text();

}  // namespace bloomery
