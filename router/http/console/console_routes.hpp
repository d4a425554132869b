#pragma once

#include "router/http/call.hpp"

// Files that are built into the program. They say nothing about a service's data, so anyone may read them.
namespace bloomery::api {

Started show_console(Call& call);
Started show_console_file(Call& call);
Started show_openapi(Call& call);

}  // namespace bloomery::api
