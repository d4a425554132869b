add_library(bloomery_test_storage STATIC history.cpp plain_replica.cpp)
target_compile_options(bloomery_test_storage PRIVATE -O1)
bloomery_unity(bloomery_test_storage)
target_link_libraries(bloomery_test_storage PUBLIC bloomery_storage GTest::gtest)

bloomery_test(storage_test SOURCES journal_damage_test.cpp log_store_test.cpp salvage_test.cpp
              storage_test.cpp
              LIBRARIES bloomery_test_storage)

bloomery_test(scrub_test SOURCES scrub_test.cpp
              LIBRARIES bloomery_disk bloomery_state_machine bloomery_test_storage bloomery_test_support)

bloomery_test(format_test SOURCES format_test.cpp wire_test.cpp LIBRARIES bloomery_serving bloomery_test_storage)
target_compile_definitions(format_test PRIVATE BLOOMERY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

bloomery_test(disk_test SOURCES crc_test.cpp data_directory_test.cpp faulty_file_system.cpp gathering_test.cpp
              keeping_test.cpp power_cut_test.cpp repair_plan_test.cpp repair_test.cpp
              LIBRARIES bloomery_repair bloomery_test_storage bloomery_test_support RocksDB::rocksdb-shared)
add_dependencies(disk_test bloomery)

bloomery_fuzz(checkpoint LIBRARIES bloomery_storage)
bloomery_fuzz(journal LIBRARIES bloomery_storage)
bloomery_fuzz(log LIBRARIES bloomery_storage)
bloomery_fuzz(table_file LIBRARIES bloomery_storage)

