bloomery_test(bench_test SOURCES bench_test.cpp parts_test.cpp
              LIBRARIES bloomery_bench_client bloomery_http bloomery_test_support nlohmann_json::nlohmann_json)
add_dependencies(bench_test bloomery bloomery-bench)
bloomery_fuzz(bench_replies LIBRARIES bloomery_bench_client)
