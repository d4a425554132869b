#pragma once

#include "router/http/call.hpp"

namespace bloomery::api {

Started show_moves(Call& call);
Started drain_node(Call& call);
Started undrain_node(Call& call);
Started remove_node(Call& call);
Started verify_cluster(Call& call);
Started recover_cluster(Call& call);

}  // namespace bloomery::api
