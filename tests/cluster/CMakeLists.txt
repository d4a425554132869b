bloomery_test(cluster_test SOURCES cluster_test.cpp replication_test.cpp LIBRARIES bloomery_simulation)
bloomery_test(etcd_format_test SOURCES etcd_format_test.cpp LIBRARIES bloomery_etcd bloomery_net nlohmann_json::nlohmann_json)
target_compile_definitions(etcd_format_test PRIVATE BLOOMERY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
bloomery_test(etcd_store_test SOURCES etcd_store_test.cpp etcd_loss_test.cpp etcd_marks_test.cpp etcd_admission_test.cpp
              LIBRARIES bloomery_etcd bloomery_test_support)
bloomery_test(health_test SOURCES health_test.cpp LIBRARIES bloomery_test_support)
add_dependencies(health_test bloomery)
bloomery_fuzz(etcd LIBRARIES bloomery_etcd)
bloomery_test(epoch_history_test SOURCES epoch_history_test.cpp LIBRARIES bloomery_shard)
