bloomery_test(transfer_test SOURCES backup_test.cpp splits_test.cpp transfer_test.cpp LIBRARIES bloomery_test_support)
target_compile_definitions(transfer_test PRIVATE BACKUPS="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(transfer_test bloomery)
bloomery_fuzz(manifest LIBRARIES bloomery_commands)
