#pragma once

#include "router/http/call.hpp"
#include "router/http/json/json_response.hpp"

// What the route table in front.cpp points to.
namespace bloomery::api {

// filter_routes.cpp
Started create_filter(Call& call);
Started describe_filter(Call& call);
Started list_partitions(Call& call);
Started list_filters(Call& call);
Started change_filter(Call& call);
Started drop_filter(Call& call);
Started drop_filters(Call& call);
Started put_expiry(Call& call);
Started delete_expiry(Call& call);
Started show_plan(Call& call);
[[nodiscard]] Json description_json(const Description& description);
[[nodiscard]] http::Response render_description(const Description& description);
[[nodiscard]] http::Response render_import(const Description& description, std::chrono::milliseconds aged);

// template_routes.cpp
Started put_template(Call& call);
Started show_template(Call& call);
Started list_templates(Call& call);
Started delete_template(Call& call);

// token_routes.cpp
Started create_token(Call& call);
Started change_token(Call& call);
Started revoke_token(Call& call);
Started list_tokens(Call& call);
Started show_own_token(Call& call);

// usage_routes.cpp
Started show_usage(Call& call);
Started rank_filters(Call& call, std::string_view sort, std::size_t limit);

// transfer_routes.cpp
Started export_filter(Call& call);
Started import_filter(Call& call);
Started replace_filter(Call& call);
Started merge_filter(Call& call);

// bulk_routes.cpp
Started export_filters(Call& call);
Started import_filters(Call& call);

// rebuild_routes.cpp
Started begin_rebuild(Call& call);
Started commit_rebuild(Call& call);
Started abandon_rebuild(Call& call);

// cluster_routes.cpp
Started show_moves(Call& call);
Started drain_node(Call& call);
Started undrain_node(Call& call);
Started remove_node(Call& call);
Started verify_cluster(Call& call);
Started recover_cluster(Call& call);

// router/console. Its files are built into the program and say nothing about the data, so anyone may read
// them.
Started show_console(Call& call);
Started show_console_file(Call& call);
Started show_openapi(Call& call);
Started show_forecast(Call& call);  // of a planned filter's memory and error rate, as it fills

// status_routes.cpp
Started show_health(Call& call);
Started show_readiness(Call& call);
Started show_metrics(Call& call);
Started show_cluster(Call& call);

}  // namespace bloomery::api
