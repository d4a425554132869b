bloomery_library(bloomery_router access/*.cpp service/*.cpp service/*/*.cpp cluster/*.cpp)
target_link_libraries(bloomery_router PUBLIC bloomery_client bloomery_filter bloomery_metrics PRIVATE bloomery_cluster bloomery_net OpenSSL::Crypto PkgConfig::xxhash simdjson::simdjson)

add_subdirectory(http)
add_subdirectory(console)
add_subdirectory(resp)

bloomery_library(bloomery_router_server router_server.cpp)
target_link_libraries(bloomery_router_server PUBLIC bloomery_router bloomery_http
                      PRIVATE bloomery_router_http bloomery_router_resp)
