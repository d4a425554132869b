bloomery_test(service_test SOURCES service_test.cpp types_test.cpp
              LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
set_source_files_properties(types_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            BLOOMERY_GUAVA_FILE="${PROJECT_SOURCE_DIR}/tests/fuzz/corpus/guava_file/alice_and_bob")
add_dependencies(service_test bloomery)

bloomery_test(memory_test SOURCES memory_test.cpp LIBRARIES bloomery_test_support)
add_dependencies(memory_test bloomery)
bloomery_test(repeat_test SOURCES repeat_test.cpp LIBRARIES bloomery_test_support)
add_dependencies(repeat_test bloomery)
