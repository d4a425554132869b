bloomery_test(http_front_test SOURCES access_policy_test.cpp bodies_test.cpp front_test.cpp ../service/scripted_cluster.cpp
              LIBRARIES bloomery_router_http bloomery_shard)
bloomery_fuzz(http_keys LIBRARIES bloomery_router_http nlohmann_json::nlohmann_json)
bloomery_fuzz(hashed_batch LIBRARIES bloomery_router_http)
bloomery_fuzz(http_requests LIBRARIES bloomery_router_http nlohmann_json::nlohmann_json)
bloomery_fuzz(http_settings LIBRARIES bloomery_router_http)
bloomery_fuzz(http_target LIBRARIES bloomery_router_http)

bloomery_test(http_api_test SOURCES access_test.cpp api_test.cpp metrics_test.cpp
              LIBRARIES bloomery_router_http bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(http_api_test PRIVATE BLOOMERY_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(http_api_test bloomery)

bloomery_test(http_conditions_test SOURCES conditions_test.cpp export_time_test.cpp
              LIBRARIES bloomery_router_http bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(http_conditions_test PRIVATE BLOOMERY_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(http_conditions_test bloomery)
