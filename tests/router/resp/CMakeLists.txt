bloomery_test(resp_test SOURCES clients_test.cpp commands_test.cpp connection_test.cpp cuckoo_test.cpp
                                io_uring_test.cpp
              LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(resp_test PRIVATE RESP_TESTS="${CMAKE_CURRENT_SOURCE_DIR}"
                                             BENCH_BINARY="$<TARGET_FILE:bloomery-bench>")
add_dependencies(resp_test bloomery bloomery-bench)

bloomery_fuzz(resp LIBRARIES bloomery_router_resp)
