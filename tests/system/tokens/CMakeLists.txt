bloomery_test(tokens_test SOURCES audit_test.cpp life_cycle_test.cpp quota_test.cpp rights_test.cpp
              LIBRARIES bloomery_router_http bloomery_router_resp bloomery_test_support nlohmann_json::nlohmann_json)
add_dependencies(tokens_test bloomery)
