bloomery_test(faults_test SOURCES disk_test.cpp failover_test.cpp operator_test.cpp workload.cpp
              LIBRARIES bloomery_test_support)
target_compile_options(faults_test PRIVATE -O0)
add_dependencies(faults_test bloomery)
