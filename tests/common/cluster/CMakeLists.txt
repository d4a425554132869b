bloomery_test(etcd_format_test SOURCES absence_test.cpp etcd_format_test.cpp
              LIBRARIES GTest::gmock bloomery_etcd bloomery_net nlohmann_json::nlohmann_json)
target_compile_definitions(etcd_format_test PRIVATE BLOOMERY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
bloomery_test(etcd_store_test SOURCES etcd_store_test.cpp etcd_loss_test.cpp etcd_marks_test.cpp etcd_admission_test.cpp
              LIBRARIES bloomery_etcd bloomery_test_support)
bloomery_fuzz(etcd LIBRARIES bloomery_etcd)
