bloomery_test(console_test SOURCES console_test.cpp LIBRARIES bloomery_router_http bloomery_test_support)
target_compile_definitions(console_test PRIVATE CONSOLE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}"
                                                PROJECT_VERSION="${PROJECT_VERSION}")
add_dependencies(console_test bloomery)
