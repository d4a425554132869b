bloomery_library(bloomery_router catalog_requests.cpp directory.cpp filter_service.cpp guarded_calls.cpp key_requests.cpp
                 key_splitter.cpp imports.cpp listing.cpp names.cpp piecewise_export.cpp piecewise_merge.cpp router.cpp
                 cluster/cluster_requests.cpp cluster/loss_recovery.cpp cluster/lost_shards.cpp
                 cluster/recovery.cpp
                 cluster/health_monitor.cpp cluster/verifier.cpp precondition.cpp)
target_link_libraries(bloomery_router PUBLIC bloomery_client bloomery_filter PRIVATE bloomery_cluster PkgConfig::xxhash simdjson::simdjson)

add_subdirectory(http)
add_subdirectory(resp)

bloomery_library(bloomery_router_server router_server.cpp)
target_link_libraries(bloomery_router_server PUBLIC bloomery_router bloomery_http
                      PRIVATE bloomery_router_http bloomery_router_resp)
