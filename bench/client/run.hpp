#pragma once

#include <functional>

#include "bench/client/report.hpp"

namespace bloomery::bench {

// Makes the filter, preloads it, runs the load, checks every added or removed key, and drops what it made. It
// fails only if the load never started. `interruptions` counts the user's requests to stop: the first ends
// the load, and another the last check.
Result<Report> run(const Options& options, const std::function<int()>& interruptions);

}  // namespace bloomery::bench
