bloomery_library(bloomery_flags flags/*.cpp process/*.cpp)
target_compile_definitions(bloomery_flags PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_flags PUBLIC bloomery_net_client PRIVATE bloomery_filter Boost::url CLI11::CLI11 simdjson::simdjson)

bloomery_library(bloomery_key_text client/keys/*.cpp)
target_link_libraries(bloomery_key_text PUBLIC bloomery_base PRIVATE simdjson::simdjson)

bloomery_library(bloomery_commands client/*.cpp)
target_link_libraries(bloomery_commands
                      PUBLIC bloomery_flags bloomery_key_text
                      PRIVATE bloomery_filter bloomery_router_http nlohmann_json::nlohmann_json PkgConfig::xxhash)

bloomery_library(bloomery_migrate migrate/*.cpp migrate/redis/*.cpp)
target_link_libraries(bloomery_migrate
                      PUBLIC bloomery_commands
                      PRIVATE bloomery_filter bloomery_router_http nlohmann_json::nlohmann_json PkgConfig::hiredis)

file(GLOB servers CONFIGURE_DEPENDS server/*.cpp)
add_executable(bloomery main.cpp ${servers})
bloomery_source(bloomery)
set_target_properties(bloomery PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(bloomery PRIVATE bloomery_commands bloomery_etcd bloomery_flags bloomery_frame_transport
                                       bloomery_migrate bloomery_node bloomery_repair bloomery_router_server)
