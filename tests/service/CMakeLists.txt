bloomery_test(service_test SOURCES service_test.cpp types_test.cpp
              LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
add_dependencies(service_test bloomery)
