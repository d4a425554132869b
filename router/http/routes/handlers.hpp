#pragma once

#include "router/http/call.hpp"

namespace bloomery::api {

// filter_routes.cpp
Started create_filter(Call& call);
Started describe_filter(Call& call);
Started list_filters(Call& call);
Started drop_filter(Call& call);
Started put_expiry(Call& call);
Started delete_expiry(Call& call);
Started show_plan(Call& call);
[[nodiscard]] http::Response render_description(const Description& description);
[[nodiscard]] http::Response render_import(const Description& description, std::chrono::milliseconds aged);

// key_routes.cpp
Started add_keys(Call& call);
Started remove_keys(Call& call);
Started check_keys(Call& call);
Started check_key_in_query(Call& call);

// operation_routes.cpp
Started show_health(Call& call);
Started show_readiness(Call& call);
Started show_metrics(Call& call);
Started show_cluster(Call& call);

}  // namespace bloomery::api
