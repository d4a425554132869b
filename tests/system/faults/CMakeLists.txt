add_library(bloomery_test_workload STATIC workload.cpp)
target_compile_options(bloomery_test_workload PRIVATE -O0)
target_link_libraries(bloomery_test_workload PUBLIC bloomery_test_support GTest::gmock)

bloomery_test(faults_test SOURCES disk_test.cpp failover_test.cpp operator_test.cpp
              LIBRARIES bloomery_test_history bloomery_test_workload)
add_dependencies(faults_test bloomery)

bloomery_test(restore_test SOURCES accepted_loss_test.cpp health_test.cpp older_copy_test.cpp
              LIBRARIES bloomery_test_workload bloomery_protocol)
add_dependencies(restore_test bloomery)

bloomery_test(split_test SOURCES split_test.cpp LIBRARIES bloomery_test_workload nlohmann_json::nlohmann_json)
add_dependencies(split_test bloomery)

bloomery_test(jobs_test SOURCES jobs_test.cpp LIBRARIES bloomery_test_workload nlohmann_json::nlohmann_json)
add_dependencies(jobs_test bloomery)
