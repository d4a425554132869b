#pragma once

#include "cli/client/outcome.hpp"

namespace bloomery {

// What `bloomery cluster recover` makes of the router's answer. It fails while a loss is not accepted.
[[nodiscard]] Outcome report_recovery(const Json& recovery);

}  // namespace bloomery
