bloomery_test(transfer_test SOURCES backup_test.cpp bulk_test.cpp splits_test.cpp transfer_test.cpp
              LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(transfer_test PRIVATE BACKUPS="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(transfer_test bloomery)
bloomery_fuzz(manifest LIBRARIES bloomery_commands nlohmann_json::nlohmann_json)
bloomery_fuzz(filter_stream LIBRARIES bloomery_router_http nlohmann_json::nlohmann_json)

bloomery_test(edges_test SOURCES edges_test.cpp
              LIBRARIES bloomery::filter bloomery_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(edges_test PRIVATE KEPT_EXPORTS="${PROJECT_SOURCE_DIR}/tests/common/filter/exports")
add_dependencies(edges_test bloomery)

bloomery_test(dump_test SOURCES dump_test.cpp LIBRARIES bloomery_protocol bloomery_test_support)
target_compile_definitions(dump_test PRIVATE PEER_DUMP="${CMAKE_CURRENT_SOURCE_DIR}/redisbloom-dump")
add_dependencies(dump_test bloomery)
bloomery_fuzz(own_chunk LIBRARIES bloomery_router PkgConfig::xxhash)
bloomery_fuzz(coverage LIBRARIES bloomery_protocol)
