#pragma once

#include "cli/flags/client_options.hpp"

namespace bloomery {

// As the other client commands. It exits with 0 only if Bloomery has every key that each of the source's
// filters had when it was read, and it knows of no filter that it has not seen.
int run(const MigrateCommand& command);

}  // namespace bloomery
