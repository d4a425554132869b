find_package(benchmark CONFIG REQUIRED)

add_executable(filter_bench filter_bench.cpp)
bloomery_source(filter_bench)
target_link_libraries(filter_bench PRIVATE bloomery_filter benchmark::benchmark)
