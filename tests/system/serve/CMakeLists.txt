bloomery_test(service_test SOURCES layer_merge_test.cpp rebuild_test.cpp service_test.cpp types_test.cpp
              LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(service_test PRIVATE
                           BLOOMERY_GUAVA_FILE="${PROJECT_SOURCE_DIR}/tests/fuzz/corpus/guava_file/alice_and_bob")
add_dependencies(service_test bloomery)

add_library(bloomery_test_history STATIC history.cpp)
target_compile_options(bloomery_test_history PRIVATE -Og)
target_link_libraries(bloomery_test_history PUBLIC bloomery_test_support)

bloomery_test(memory_test SOURCES memory_test.cpp repeat_test.cpp table_test.cpp LIBRARIES bloomery_test_history)
add_dependencies(memory_test bloomery)

bloomery_test(claims_test SOURCES claims_test.cpp LIBRARIES bloomery_test_support)
add_dependencies(claims_test bloomery)

bloomery_test(batches_test SOURCES hashed_test.cpp many_test.cpp prefix_test.cpp usage_test.cpp
              LIBRARIES bloomery_filter bloomery_protocol bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(batches_test PRIVATE BLOOMERY_HASHED_DOC="${PROJECT_SOURCE_DIR}/docs/hashed-batches.md")
add_dependencies(batches_test bloomery)
