bloomery_library(bloomery_bench_client client/*.cpp)
set_source_files_properties(client/options.cpp PROPERTIES COMPILE_DEFINITIONS BLOOMERY_VERSION="${PROJECT_VERSION}")
target_compile_definitions(bloomery_bench_client PRIVATE BOOST_DISABLE_ASSERTS) # as in bloomery_http
target_link_libraries(bloomery_bench_client
  PUBLIC bloomery_net
  PRIVATE bloomery_filter bloomery_flags CLI11::CLI11 nlohmann_json::nlohmann_json simdjson::simdjson)

add_executable(bloomery-bench main.cpp)
bloomery_source(bloomery-bench)
set_target_properties(bloomery-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(bloomery-bench PRIVATE bloomery_bench_client bloomery_flags)

if(BLOOMERY_TESTS)
  add_executable(filter_bench filter_bench.cpp)
  bloomery_source(filter_bench)
  target_link_libraries(filter_bench PRIVATE bloomery_filter benchmark::benchmark)

  # scripts/bench-failover compiles its own, since its --bin may name any folder.
  add_library(slow_sync OBJECT slow_sync.cpp)
  bloomery_source(slow_sync)

  add_executable(placement placement.cpp)
  bloomery_source(placement)
  target_link_libraries(placement PRIVATE bloomery_cluster)
endif()
