bloomery_test(security_test SOURCES credential_files_test.cpp flood_test.cpp security_test.cpp
              LIBRARIES bloomery_flags bloomery_test_support nlohmann_json::nlohmann_json)
add_dependencies(security_test bloomery)
