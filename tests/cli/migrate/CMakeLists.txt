bloomery_test(migrate_test SOURCES migrate_test.cpp LIBRARIES bloomery_migrate bloomery_test_support)
target_compile_definitions(migrate_test PRIVATE DUMPS="${CMAKE_CURRENT_SOURCE_DIR}/dumps/")
add_dependencies(migrate_test bloomery)
bloomery_fuzz(source_replies LIBRARIES bloomery_migrate)
