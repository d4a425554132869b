bloomery_library(bloomery_flags flag_table.cpp flag_values.cpp flags.cpp machine.cpp)
target_compile_definitions(bloomery_flags PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_flags PUBLIC bloomery_net PRIVATE Boost::url CLI11::CLI11 simdjson::simdjson)

bloomery_library(bloomery_cluster_command cluster_command.cpp router_client.cpp)
target_link_libraries(bloomery_cluster_command PUBLIC bloomery_flags PRIVATE Boost::url nlohmann_json::nlohmann_json)

add_executable(bloomery main.cpp run_node.cpp run_router.cpp run_serve.cpp runtime.cpp)
bloomery_source(bloomery)
set_target_properties(bloomery PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(bloomery PRIVATE bloomery_cluster_command bloomery_etcd bloomery_flags bloomery_frame_transport
                                       bloomery_node bloomery_router_server)
