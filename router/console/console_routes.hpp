#pragma once

#include "router/http/call.hpp"

namespace bloomery::api {

// Files that are built into the program. They say nothing about a service's data, so anyone may read them.
Started show_console(Call& call);
Started show_console_file(Call& call);
Started show_openapi(Call& call);

// The memory and error rate of a planned filter as it fills, from the sizing that a real one would get.
Started show_forecast(Call& call);

}  // namespace bloomery::api
