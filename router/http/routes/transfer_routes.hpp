#pragma once

#include "router/http/call.hpp"

namespace bloomery::api {

Started export_filter(Call& call);
Started import_filter(Call& call);
Started replace_filter(Call& call);
Started merge_filter(Call& call);

}  // namespace bloomery::api
