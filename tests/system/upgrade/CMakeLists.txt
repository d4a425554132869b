bloomery_test(stored_test SOURCES stored_test.cpp LIBRARIES bloomery_test_workload nlohmann_json::nlohmann_json)
target_compile_definitions(stored_test PRIVATE UPGRADE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(stored_test bloomery)

# scripts/test-upgrade runs it, since it needs the binary of the last release.
add_executable(upgrade_test upgrade_test.cpp)
target_compile_options(upgrade_test PRIVATE -O0)
target_link_libraries(upgrade_test PRIVATE bloomery_test_workload GTest::gmock GTest::gtest_main)
add_dependencies(upgrade_test bloomery)
