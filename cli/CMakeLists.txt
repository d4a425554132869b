bloomery_library(bloomery_flags about.cpp client_flags.cpp flag_values.cpp flags.cpp logging.cpp machine.cpp
                                security_flags.cpp server_flags.cpp)
target_compile_definitions(bloomery_flags PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_flags PUBLIC bloomery_net
                                     PRIVATE bloomery_filter Boost::url CLI11::CLI11 simdjson::simdjson)

add_subdirectory(client)

add_executable(bloomery history_files.cpp main.cpp memory_plan.cpp run_node.cpp run_repair.cpp run_router.cpp run_serve.cpp runtime.cpp)
bloomery_source(bloomery)
set_target_properties(bloomery PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(bloomery PRIVATE bloomery_commands bloomery_etcd bloomery_flags bloomery_frame_transport
                                       bloomery_node bloomery_repair bloomery_router_server)
