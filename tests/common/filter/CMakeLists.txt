bloomery_test(filter_test SOURCES accuracy_test.cpp bloom_test.cpp counters_test.cpp export_test.cpp filter_test.cpp
                                  sizing_test.cpp types_test.cpp
              LIBRARIES bloomery_filter)
set_source_files_properties(accuracy_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(export_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            EXPORT_FIXTURE="${PROJECT_SOURCE_DIR}/tests/fuzz/corpus/export_file/v1")
bloomery_fuzz(export_file LIBRARIES bloomery_filter PkgConfig::xxhash)
bloomery_fuzz(guava_file LIBRARIES bloomery_filter)
bloomery_fuzz(redisbloom_dump LIBRARIES bloomery_filter)
bloomery_test(redisbloom_test SOURCES redisbloom_test.cpp LIBRARIES bloomery_filter)
target_compile_definitions(redisbloom_test PRIVATE PEER_DUMPS="${CMAKE_CURRENT_SOURCE_DIR}/redisbloom")
bloomery_fuzz(table_run LIBRARIES bloomery_filter)
bloomery_test(hash_test SOURCES hash_test.cpp LIBRARIES bloomery_filter)
bloomery_test(hash_table_test SOURCES hash_table_test.cpp LIBRARIES bloomery_filter)
bloomery_test(every_kind_split_test SOURCES every_kind_split_test.cpp split_file_test.cpp LIBRARIES bloomery_filter)
target_compile_definitions(every_kind_split_test PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
bloomery_test(layer_span_test SOURCES layer_span_test.cpp LIBRARIES bloomery_filter)
bloomery_test(fullness_test SOURCES fullness_test.cpp transition_test.cpp LIBRARIES bloomery_filter)
bloomery_test(every_kind_test SOURCES every_kind_test.cpp unknown_type_test.cpp
              LIBRARIES bloomery_filter bloomery_test_storage)
target_compile_definitions(every_kind_test PRIVATE CONSOLE_FOLDER="${PROJECT_SOURCE_DIR}/router/console")
bloomery_test(filter_file_test SOURCES filter_file_test.cpp
              LIBRARIES bloomery_filter bloomery_test_support PkgConfig::xxhash)
target_compile_definitions(filter_file_test PRIVATE KEPT_EXPORTS="${CMAKE_CURRENT_SOURCE_DIR}/exports")
